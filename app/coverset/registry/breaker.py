"""Keeps threads from piling up in front of a server that is down."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Breaker:
    """After a ConnectionError, one thread at a time tries again. The others fail at once."""

    def __init__(self) -> None:
        self._outage: str | None = None
        self._trial = threading.Lock()

    @contextmanager
    def attempt(self) -> Iterator[None]:
        outage = self._outage
        if outage is not None and not self._trial.acquire(blocking=False):
            raise ConnectionError(outage)
        try:
            yield
            self._outage = None
        except OSError as error:
            self._outage = str(error) if isinstance(error, ConnectionError) else None
            raise
        finally:
            if outage is not None:
                self._trial.release()
