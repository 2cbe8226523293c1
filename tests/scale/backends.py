"""Fixtures for both back ends. A test that takes `settings` runs on each."""

from contextlib import ExitStack, closing

import pytest

from coverset.registry.registry import Registry
from coverset.settings import Settings
from tests.scale.programs import Postgres, Seaweed

__all__ = ["open_registry", "postgres", "registry", "s3", "settings", "shared_storage"]


_running = {}


def _once(config, kind):
    """Each folder that imports a fixture gets its own, but all can share the server."""
    if kind not in _running:
        _running[kind] = kind().__enter__()
        config.add_cleanup(_running[kind].__exit__)
    return _running[kind]


@pytest.fixture(scope="session")
def postgres(pytestconfig):
    return _once(pytestconfig, Postgres)


@pytest.fixture(scope="session")
def s3(pytestconfig):
    return _once(pytestconfig, Seaweed)


@pytest.fixture
def shared_storage(postgres, s3, monkeypatch):
    """The settings for an empty database and an empty prefix of a bucket."""
    for variable, value in s3.aws.items():
        monkeypatch.setenv(variable, value)
    return {"database_url": postgres.new_database(), "blob_url": s3.new_prefix()}


@pytest.fixture(params=["embedded", pytest.param("postgres+s3", marks=pytest.mark.slow)])
def settings(request, tmp_path):
    storage = {"database_url": None, "blob_url": None}
    if request.param != "embedded":
        storage = request.getfixturevalue("shared_storage")
    return Settings(models_dir=tmp_path / "models", **storage)


@pytest.fixture
def open_registry(settings):
    """Opens the registry once more, as another process would."""
    with ExitStack() as stack:
        yield lambda: stack.enter_context(closing(Registry(settings)))


@pytest.fixture
def registry(open_registry):
    return open_registry()
