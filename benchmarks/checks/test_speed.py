import re
import subprocess
import sys

import pytest

from benchmarks.markdown import ROOT
from benchmarks.speed import page, scale
from benchmarks.speed.__main__ import ON_SHARED_STORAGE, SECTIONS
from tests.scale.programs import program

BLOCK = re.compile(r"<!-- (\w+) -->(.*?)<!-- end -->", re.DOTALL)


def blocks(path):
    return dict(BLOCK.findall(path.read_text(encoding="utf-8")))


def test_the_page_has_a_place_for_each_section_in_order():
    assert list(blocks(page.PAGE)) == ["machine", *SECTIONS]


def test_a_section_says_how_its_setup_differs_from_the_pages(tmp_path):
    path = tmp_path / "page.md"
    path.write_text("<!-- machine --><!-- end -->")
    page.fill(path, "machine", page.table(["Measured with", ""], page.setup("Digits").items()))
    assert page.differences(path, page.setup("Digits")) == ""
    assert page.differences(path, page.setup("Iris")) == "\n\nMeasured apart. Data: Iris."


@pytest.mark.slow
@pytest.mark.parametrize("shared", [False, True], ids=["embedded", "shared storage"])
def test_a_quick_run_renews_only_its_own_tables_in_copies_of_the_pages(tmp_path, shared):
    for name in ("wrk", *(scale.PROGRAMS if shared else ())):
        program(name)
    chosen = [name for name in SECTIONS if (name in ON_SHARED_STORAGE) == shared]
    published = {path: path.read_text(encoding="utf-8") for path in (page.PAGE, page.README)}
    command = [sys.executable, "-m", "benchmarks.speed", "--quick", f"--out={tmp_path}"]
    subprocess.run([*command, "--only", *chosen], cwd=ROOT, check=True)

    for path, text in published.items():
        assert path.read_text(encoding="utf-8") == text
        copy = tmp_path / path.name
        old, new = blocks(path), blocks(copy)
        assert {name for name in old if new[name] != old[name]} == old.keys() & chosen
        assert all("| --- |" in content for content in new.values())
        assert BLOCK.sub("", copy.read_text(encoding="utf-8")) == BLOCK.sub("", text)
    if "peer" in chosen:
        assert (tmp_path / "images" / "speed.png").read_bytes().startswith(b"\x89PNG")
