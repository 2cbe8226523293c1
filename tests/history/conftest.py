import pytest

from tests.history.receiver import ADMIN, OTHER_ADMIN, READER, Receiver
from tests.scale.backends import *  # noqa: F403
from tests.servers import Server


@pytest.fixture(scope="module")
def receiver():
    with Receiver() as running:
        yield running


@pytest.fixture(scope="module", params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def team(request, tmp_path_factory, receiver):
    """A server with keys and a webhook. On PostgreSQL, it has two workers."""
    folder = tmp_path_factory.mktemp("history") / "models"
    settings = {"admin_keys": f"{ADMIN},{OTHER_ADMIN}", "predict_keys": READER, **receiver.settings}
    if request.param == "postgres":
        url = request.getfixturevalue("postgres").new_database()
        settings |= {"workers": 2, "database_url": url, "blob_url": (folder / "blobs").as_uri()}
    with Server(folder, key=ADMIN, max_model_bytes=100_000, **settings) as running:
        yield running
