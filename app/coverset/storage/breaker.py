"""Keeps threads from piling up in front of a server that is down."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

# Long enough for a queue of callers behind one thread to drain.
_REST_SECONDS = 0.25


class Breaker:
    """After a ConnectionError, one thread at a time tries again. The others fail at once."""

    def __init__(self) -> None:
        self._outage: str | None = None
        self._next_trial_at = 0.0
        self._trial = threading.Lock()

    @contextmanager
    def attempt(self) -> Iterator[None]:
        outage = self._outage
        if outage is not None and (
            time.monotonic() < self._next_trial_at or not self._trial.acquire(blocking=False)
        ):
            raise ConnectionError(outage)
        try:
            yield
            self._outage = None
        except OSError as error:
            self._next_trial_at = time.monotonic() + _REST_SECONDS
            self._outage = str(error) if isinstance(error, ConnectionError) else None
            raise
        finally:
            if outage is not None:
                self._trial.release()
