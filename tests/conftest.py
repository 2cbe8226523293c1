import shutil
import uuid
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.servers")

from tests.servers import Server  # noqa: E402

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server with the example manifests, for all tests that keep to models of their own."""
    folder = tmp_path_factory.mktemp("shared") / "models"
    shutil.copytree(ROOT / "models", folder, ignore=shutil.ignore_patterns(".*"))
    with Server(folder) as running:
        yield running


@pytest.fixture
def name():
    """A model name that no other test uses."""
    return f"model-{uuid.uuid4().hex[:12]}"
