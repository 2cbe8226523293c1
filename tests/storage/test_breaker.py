import time
from contextlib import ExitStack

import pytest

from coverset.storage.breaker import Breaker


@pytest.fixture
def breaker(monkeypatch):
    """One whose server went down a second ago."""
    breaker = Breaker()
    monkeypatch.setattr(time, "monotonic", lambda: 0)
    with pytest.raises(ConnectionError), breaker.attempt():
        raise ConnectionError("refused")
    assert callers_let_through(breaker) == 0
    monkeypatch.setattr(time, "monotonic", lambda: 1)
    return breaker


def callers_let_through(breaker):
    """Of three at once, all of whom would find the server up."""
    with ExitStack() as stack:
        for count in range(3):
            try:
                stack.enter_context(breaker.attempt())
            except ConnectionError as error:
                assert str(error) == "refused"
                return count
    return 3


def test_only_one_caller_tries_a_server_that_was_down(breaker):
    assert [callers_let_through(breaker) for _ in range(2)] == [1, 3]


def test_any_answer_ends_the_outage(breaker):
    with pytest.raises(FileNotFoundError), breaker.attempt():
        raise FileNotFoundError
    assert callers_let_through(breaker) == 3
