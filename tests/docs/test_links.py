"""Relative links in the Markdown files, and the pages that other files name."""

import re

from tests.conftest import ROOT

FOLDERS = ("app", "benchmarks", "deploy", "docs", "models", "tests")
PAGES = [*ROOT.glob("*.md"), *(page for name in FOLDERS for page in (ROOT / name).rglob("*.md"))]


def prose(page):
    text = page.read_text(encoding="utf-8")
    return re.sub(r"^ *```.*?^ *```$", "", text, flags=re.MULTILINE | re.DOTALL)


def links(page):
    targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    return [target for target in targets if not re.match(r"\w+:", target)]


def anchors(page):
    """As GitHub makes them: a repeated heading gets a number."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    slugs = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
    return {f"{slug}-{n}" if n else slug for slug in slugs for n in range(slugs.count(slug))}


def broken_links(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    return [link for link in links(page) if not resolves(link)]


def test_every_link_and_anchor_resolves():
    assert {page: broken for page in PAGES if (broken := broken_links(page))} == {}


def test_a_broken_link_is_caught(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A `b`, c\n```\n# Code\n```\n[1](#a-b-c) [2](page.md#code) [3](gone.md)")
    assert broken_links(page) == ["page.md#code", "gone.md"]


def test_the_readme_links_to_every_page():
    linked = {ROOT / link.partition("#")[0] for link in links(ROOT / "README.md")}
    assert {*(ROOT / "docs").rglob("*.md")} - linked == set()


def test_the_pages_that_code_names_exist():
    files = [ROOT / "Dockerfile", *ROOT.glob("*.yml"), *ROOT.glob("deploy/*")]
    files += [file for name in FOLDERS for file in (ROOT / name).rglob("*.py")]
    text = "\n".join(file.read_text(encoding="utf-8") for file in files)
    named = set(re.findall(r"\bdocs/[\w/-]+\.md", text))
    assert named
    assert [page for page in named if not (ROOT / page).exists()] == []
