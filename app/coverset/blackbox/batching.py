"""One call for many small requests, where a call costs far more than a row."""

import threading
from dataclasses import dataclass, field

import numpy as np

from coverset.arrays import Floats
from coverset.blackbox.base import BadRow, BlackBox
from coverset.tables.combine import concatenate
from coverset.tables.table import Table

_MOST_ROWS_TO_MERGE = 64


@dataclass(eq=False)
class _Call:
    table: Table
    # Set once there is an outcome, or this caller's turn to run the next batch has come.
    woken: threading.Event = field(default_factory=threading.Event)
    outcome: Floats | Exception | None = None


class Batching:
    """Calls that arrive while one runs wait, and then run as one. A lone call never waits."""

    seconds_per_row = None

    def __init__(self, box: BlackBox) -> None:
        self._box = box
        self.n_models = box.n_models
        self.nbytes = box.nbytes
        self._lock = threading.Lock()
        self._calls: list[_Call] = []

    def probabilities(self, table: Table) -> Floats:
        if len(table) > _MOST_ROWS_TO_MERGE:
            return self._box.probabilities(table)
        call = _Call(table)
        with self._lock:
            self._calls.append(call)
            first = len(self._calls) == 1
        if not first:
            call.woken.wait()
        if call.outcome is None:
            self._lead(call)
        if isinstance(call.outcome, Exception):
            raise call.outcome
        assert call.outcome is not None
        return call.outcome

    def _lead(self, leader: _Call) -> None:
        with self._lock:
            batch = [call for call in self._calls if call.table.schema is leader.table.schema]
        self._run(batch)
        with self._lock:
            self._calls = [call for call in self._calls if call.outcome is None]
            for call in batch + self._calls[:1]:
                call.woken.set()

    def _run(self, batch: list[_Call]) -> None:
        try:
            merged = self._box.probabilities(concatenate([call.table for call in batch]))
        except Exception as error:
            for call in batch:
                if isinstance(error, BadRow) and len(batch) > 1:
                    # One caller's row must not fail the others.
                    self._run([call])
                else:
                    call.outcome = error
            return
        ends = np.cumsum([len(call.table) for call in batch])
        for call, part in zip(batch, np.split(merged, ends[:-1], axis=1), strict=True):
            call.outcome = np.ascontiguousarray(part)
