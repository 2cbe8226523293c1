"""The examples in the README and in docs/. pages.py says which blocks run."""

import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest

from coverset_client.cli.examples import write_examples
from tests.conftest import ROOT
from tests.docs.pages import Block, Reader, blocks_of
from tests.servers import Server, ok

PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*/*.md"))] if blocks_of(page)
]


@pytest.fixture(scope="module")
def as_new(tmp_path_factory):
    """Gives a server as `make run` starts it: the same one, unless a page changed a demo model."""
    running = ExitStack()
    server = demos = None

    def models():
        return {model["name"]: model for model in ok(server.http.get("/models"))["models"]}

    def as_new():
        nonlocal server, demos
        if server:
            for name in models().keys() - demos.keys():
                ok(server.http.delete(f"/models/{name}"), 204)
        if not server or models() != demos:
            running.close()
            folder = tmp_path_factory.mktemp("docs") / "models"
            shutil.copytree(ROOT / "models", folder, ignore=shutil.ignore_patterns(".*"))
            server = running.enter_context(Server(folder))
            demos = models()
        return server

    with running:
        yield as_new


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, as_new, tmp_path, monkeypatch):
    server = as_new()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COVERSET_URL", server.url)
    write_examples(Path("examples"))
    reader = Reader(server)
    for block in blocks_of(page):
        reader.follow(block)


@pytest.fixture
def follow(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Other tests' jobs are on this server too, and some are meant to fail.
    monkeypatch.setattr(Reader, "_jobs", lambda _: server.is_ready() and [])
    reader = Reader(server)
    return lambda kind, code: reader.follow(Block(kind, code, "page.md:1"))


@pytest.mark.parametrize(
    ("kind", "code"),
    [
        ("bash", "curl -s localhost:8000/models/nothing"),
        ("bash", "false | cat"),
        ("bash", "echo https://example.invalid"),
        ("bash fails", "curl -s localhost:8000/livez"),
        ("python", "assert 1 == 2"),
        ("output", "never printed"),
    ],
)
def test_a_wrong_example_is_caught(follow, kind, code):
    with pytest.raises(AssertionError):
        follow(kind, code)


def test_blocks_share_variables(follow):
    follow("bash", "ANSWER=$(curl -s http://localhost:8000/livez)")
    follow("bash", "echo $ANSWER")
    follow("output", '{"status":"ok"}')
