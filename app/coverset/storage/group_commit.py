"""One thread for a process's frequent writes, which commits waiting requests together."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

import sqlalchemy as sa

from coverset.storage.database import Database

# Keeps transactions short, and statements within either database's count of parameters.
ROWS_AT_ONCE = 2000
# SQLite's waiting writers poll for the lock, and would never find it free without a pause.
_REST_SHARE, _LONGEST_REST_SECONDS = 0.25, 0.02

_Item = TypeVar("_Item", bound=Sized)
_Result = TypeVar("_Result")


class Writer:
    """Runs transactions in the order that they come, so a long upload takes turns with the rest."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._thread = ThreadPoolExecutor(1, "write")
        self._rested_at = 0.0

    def close(self) -> None:
        self._thread.shutdown()

    def run(self, work: Callable[[sa.Connection], _Result]) -> _Result:
        return self.schedule(lambda: self.transact(work)).result()

    def schedule(self, turn: Callable[[], _Result]) -> Future[_Result]:
        def after_rest() -> _Result:
            if (rest := self._rested_at - time.monotonic()) > 0:
                time.sleep(rest)
            return turn()

        return self._thread.submit(after_rest)

    def transact(self, work: Callable[[sa.Connection], _Result]) -> _Result:
        """Only for a turn that was scheduled."""
        with self._database.write(exclusive=False) as connection:
            started = time.monotonic()
            result = work(connection)
        if self._database.file:
            now = time.monotonic()
            self._rested_at = now + min(_REST_SHARE * (now - started), _LONGEST_REST_SECONDS)
        return result


class GroupCommit(Generic[_Item, _Result]):
    """Hands `work` all the items that are waiting. Each gets its result once that is durable."""

    def __init__(
        self, writer: Writer, work: Callable[[sa.Connection, list[_Item]], list[_Result]]
    ) -> None:
        self._writer, self._work = writer, work
        self._waiting: deque[tuple[_Item, Future[_Result]]] = deque()
        self._lock = threading.Lock()

    def submit(self, item: _Item) -> Future[_Result]:
        future: Future[_Result] = Future()
        # A sender who leaves cannot cancel it under the writer's hands.
        future.set_running_or_notify_cancel()
        with self._lock:
            if not self._waiting:
                self._writer.schedule(self._commit)
            self._waiting.append((item, future))
        return future

    def _commit(self) -> None:
        with self._lock:
            group = [self._waiting.popleft()]
            room = ROWS_AT_ONCE - len(group[0][0])
            while self._waiting and (room := room - len(self._waiting[0][0])) >= 0:
                group.append(self._waiting.popleft())
            if self._waiting:
                self._writer.schedule(self._commit)
        items = [item for item, _ in group]
        try:
            results = self._writer.transact(lambda connection: self._work(connection, items))
        except Exception as error:
            for _, future in group:
                future.set_exception(error)
        else:
            for (_, future), result in zip(group, results, strict=True):
                future.set_result(result)
