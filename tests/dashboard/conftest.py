import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from coverset_client.cli.examples import write_examples
from tests.dashboard.visitor import PATIENCE_MILLISECONDS, Visitor
from tests.needs import require

QUIET_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


# Per module, as Playwright keeps an event loop running, which other tests' `asyncio.run` refuses.
@pytest.fixture(scope="module")
def browser():
    program = require(shutil.which("chromium"), "chromium")
    expect.set_options(timeout=PATIENCE_MILLISECONDS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET_FLAGS)


@pytest.fixture
def visitor(browser, server):
    """A new visitor to the module's server. Any test fails if the page misbehaves during it."""
    with browser.new_context(viewport={"width": 1200, "height": 800}) as context:
        visitor = Visitor(context.new_page(), server.url)
        yield visitor
        assert visitor.faults == []


@pytest.fixture
def page(visitor):
    return visitor.page


@pytest.fixture(scope="session")
def examples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    write_examples(folder)
    return folder
