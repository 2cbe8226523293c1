import pytest

from coverset import Client
from tests.client.relay import Relay


@pytest.fixture
def client(server):
    with Client(server.url) as client:
        yield client


@pytest.fixture
def relay(server):
    with Relay(server) as relay:
        yield relay


@pytest.fixture
def relayed(relay, monkeypatch):
    """A client that goes through the relay, and does not pause between retries."""
    monkeypatch.setattr("coverset_client.transport._LONGEST_PAUSE_SECONDS", 0)
    with Client(relay.url) as client:
        yield client
