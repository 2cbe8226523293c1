"""Keeping the rows that were predicted with ids, until their labels come."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from itertools import accumulate, pairwise

import numpy as np
import orjson

from coverset.arrays import Bools
from coverset.errors import InvalidInput, ResultWarning, quote, quote_some
from coverset.monitoring import served_rows
from coverset.monitoring.served_rows import MEMBER, Batch, Kept, ServedRow
from coverset.registry.policy import StoredPolicy
from coverset.registry.records import Version
from coverset.serving.predictor import Prediction
from coverset.serving.scoring import feature_hashes
from coverset.settings import Settings
from coverset.storage.database import Database
from coverset.storage.group_commit import ROWS_AT_ONCE, GroupCommit, Writer
from coverset.tables.schema import Schema
from coverset.tables.source import where
from coverset.tables.table import Table

LONGEST_ID = 255

_CELL = np.dtype("<f8")
_CELLS_AT_ONCE = 2**19
_DAY_SECONDS = 86400


def pack_cells(table: Table) -> list[bytes]:
    """Each row's numbers, then as JSON any strings of its own that the schema does not list."""
    packed = [row.tobytes() for row in table.values.astype(_CELL, copy=False)]
    strings: dict[int, list[tuple[int, str]]] = {}
    for position, texts in table.unseen.items():
        codes = table.values[:, position] - len(table.schema.columns[position].categories)
        for row in np.flatnonzero(codes >= 0).tolist():
            strings.setdefault(row, []).append((position, texts[int(codes[row])]))
    for row, own in strings.items():
        packed[row] += orjson.dumps(own)
    return packed


def unpack_cells(schema: Schema, packed: Sequence[bytes]) -> Table:
    size = len(schema.columns) * _CELL.itemsize
    numbers = np.frombuffer(b"".join(row[:size] for row in packed), _CELL)
    values = numbers.reshape(len(packed), -1).astype(np.float64)
    unseen: dict[int, dict[str, int]] = {}
    for row, cells in enumerate(packed):
        for position, text in orjson.loads(cells[size:]) if len(cells) > size else ():
            codes = unseen.setdefault(position, {})
            listed = len(schema.columns[position].categories)
            values[row, position] = listed + codes.setdefault(text, len(codes))
    return Table(schema, values, {position: tuple(codes) for position, codes in unseen.items()})


def column_spans(schema: Schema, name: str) -> tuple[slice, slice]:
    """Where a packed row has one column's number, and where its strings."""
    start = schema.positions[name] * _CELL.itemsize
    return slice(start, start + _CELL.itemsize), slice(len(schema.columns) * _CELL.itemsize, None)


def unpack_column(
    schema: Schema, name: str, numbers: Sequence[bytes], strings: Sequence[bytes | None]
) -> Table:
    """A table of one column, from the bytes of its `column_spans`."""
    position, packed = schema.positions[name], list(numbers)
    for row, own in enumerate(strings):
        if own:
            texts = [(0, text) for at, text in orjson.loads(own) if at == position]
            packed[row] += orjson.dumps(texts)
    return unpack_cells(Schema((schema.columns[position],)), packed)


def _has_unseen(table: Table) -> Bools:
    unseen = np.zeros(len(table), np.bool_)
    for column, cells in zip(table.schema.columns, table.values.T, strict=True):
        if column.kind == "category":
            unseen |= cells >= len(column.categories)
        elif column.kind == "number" and column.categories:
            unseen |= ~np.isin(cells, column.categories) & ~np.isnan(cells)
    return unseen


def _batch(
    version: Version,
    policy: StoredPolicy,
    prediction: Prediction,
    pinned: bool,
    rows: slice,
    first_member: int,
) -> Batch:
    reading, calibration = prediction.reading, version.record.calibration
    assert reading.ids is not None
    assert calibration is not None
    table, profile = reading.table.take(rows), calibration.profile
    edges = list(accumulate(prediction.sets.sizes[rows].tolist(), initial=0))
    members = prediction.sets.members[first_member : first_member + edges[-1]].astype(MEMBER)
    any_unseen = any(warning.code == "unseen_category" for warning in reading.warnings)
    ids, decisions = reading.ids[rows], prediction.decisions
    nothing = [None] * len(ids)
    strata = prediction.strata if calibration.options.scope == "difficulty" else None
    fields = (
        ids,
        feature_hashes(table).view(np.int64).tolist(),
        [members[start:stop].tobytes() for start, stop in pairwise(edges)],
        pack_cells(table),
        _has_unseen(table).tolist() if any_unseen else [False] * len(table),
        nothing if decisions is None else decisions.labels[rows].tolist(),
        policy.audits(ids) if policy.policy.audit_rate else nothing,
        nothing if strata is None else strata[rows].tolist(),
        prediction.sets.padded[rows].tolist(),
    )
    expected_size = profile.size_at(prediction.alpha)
    max_error = None if decisions is None else decisions.guarantee.max_error
    served = list(map(ServedRow, *fields))
    return Batch(version, prediction.alpha, expected_size, served, max_error, pinned)


def complete(prediction: Prediction, policy: StoredPolicy, kept: Kept) -> None:
    """Add to a prediction what only the record of its ids can tell."""
    prediction.warnings += reuse_warnings(kept.reused)
    # A retry keeps its audit even after the policy has gone.
    if policy.policy.audit_rate is not None or any(kept.audited):
        prediction.audit = kept.audited


def reuse_warnings(ids: list[str]) -> list[ResultWarning]:
    if not ids:
        return []
    message = (
        f"The ids {quote_some(list(dict.fromkeys(ids)))} were given to different rows, so they "
        "take no labels. Give each row an id of its own."
    )
    return [ResultWarning("ids_reused", message)]


class Recorder:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self.retention_days = settings.retention_days
        self.writer = Writer(database)
        self._commits = GroupCommit(self.writer, served_rows.keep)

    def submit(
        self, version: Version, policy: StoredPolicy, prediction: Prediction, pinned: bool
    ) -> Future[Kept]:
        """Keep up to `ROWS_AT_ONCE` rows without waiting."""
        return self._commits.submit(_batch(version, policy, prediction, pinned, slice(None), 0))

    def keep(
        self, version: Version, policy: StoredPolicy, prediction: Prediction, pinned: bool
    ) -> Kept:
        """Keep any number of rows, a transaction at a time."""
        ids, table = prediction.reading.ids or [], prediction.reading.table
        if len(longest := max(ids, key=len)) > LONGEST_ID:
            place = prediction.reading.locate(ids.index(longest))
            problem = f"the id {quote(longest)} is too long. Use at most {LONGEST_ID} characters."
            raise InvalidInput(f"{place}: {problem}", **where(place))
        step = min(ROWS_AT_ONCE, _CELLS_AT_ONCE // len(table.schema.columns) + 1)
        kept, first_member = Kept([], []), 0
        for start in range(0, len(ids), step):
            rows = slice(start, start + step)
            batch = _batch(version, policy, prediction, pinned, rows, first_member)
            reused, audited = self._commits.submit(batch).result()
            kept.reused.extend(reused)
            kept.audited.extend(audited)
            first_member += int(prediction.sets.sizes[rows].sum())
        return kept

    def expire(self, should_stop: Callable[[], bool]) -> None:
        """Delete the rows that are past retention, and those of deleted versions."""
        cutoff = time.time() - self.retention_days * _DAY_SECONDS
        while not should_stop():
            with self._database.read() as connection:
                ledger = served_rows.overdue_ledger(connection, cutoff)
            if ledger is None:
                return
            self.writer.run(partial(served_rows.delete_oldest, ledger=ledger, cutoff=cutoff))
