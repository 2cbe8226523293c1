from contextlib import closing

import pytest

from coverset.storage.database import Database
from tests.scale.backends import *  # noqa: F403
from tests.servers import Server


@pytest.fixture(scope="module")
def postgres_url(postgres):
    return postgres.new_database()


@pytest.fixture(scope="module")
def postgres_server(tmp_path_factory, postgres_url):
    folder = tmp_path_factory.mktemp("monitoring") / "models"
    blob_url = (folder / "blobs").as_uri()
    with Server(folder, workers=2, database_url=postgres_url, blob_url=blob_url) as running:
        yield running


@pytest.fixture(params=["server", pytest.param("postgres_server", marks=pytest.mark.slow)])
def service(request):
    """A server on each database."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def database(request, service):
    """The database of `service`."""
    file = service.folder / ".state/registry.db"
    url = f"sqlite:///{file}" if file.exists() else request.getfixturevalue("postgres_url")
    with closing(Database(url)) as opened:
        yield opened
