"""The late labels of all that `live` answered, as if one version had."""

from dataclasses import replace
from typing import Any

import numpy as np
import sqlalchemy as sa

from coverset.arrays import Floats, Ints
from coverset.conformal.diagnostics import picking
from coverset.monitoring import ledger_queries
from coverset.monitoring.label_log import LabelLog
from coverset.monitoring.ledger_queries import Totals
from coverset.monitoring.recorder import column_spans
from coverset.monitoring.sampling import picking_evidence
from coverset.registry import queries
from coverset.registry.records import Version
from coverset.storage.packing import Arrays
from coverset.storage.tables import late_labels, served

_Row = sa.Row[*tuple[Any, ...]]
_SUMS = ("sizes", "expected_sizes", "unseen", "bounded", "decided")
_FIELDS = ("served_at", "ledger", "position", "pinned", "audited", *_SUMS)
_TIME, _LEDGER, _POSITION, _PINNED, _AUDITED, _FIRST_SUM = range(6)
# Bounds a look at the latest rows, where few have labels.
_MOST_ROWS_A_LABEL = 50


def _answers(connection: sa.Connection, ledger: _Row, since: float, limit: int | None) -> Floats:
    """`_FIELDS` of the rows that it answered as `live`, with each one's own share of the sums."""
    query = sa.select(*served.c[_FIELDS]).where(served.c.ledger == ledger.number)
    query = query.order_by(served.c.position.desc()).limit(limit)
    pieces = [np.empty((0, len(_FIELDS)))]
    with connection.execute(query) as result:
        for piece in result.partitions(2000):
            pieces.append(np.array(list(map(tuple, piece)), np.float64))
            if piece[-1].served_at < since:
                break
    rows = np.concatenate(pieces)[::-1]
    ends = [[getattr(ledger, name) for name in _SUMS]]
    rows[:, _FIRST_SUM:] = np.diff(rows[:, _FIRST_SUM:], axis=0, append=ends)
    own: Floats = rows[(rows[:, _PINNED] == 0) & (rows[:, _TIME] >= since)]
    return own


class PooledLog(LabelLog):
    """Read once. A row's position is its place among all these rows, in the order of serving."""

    def read(self, connection: sa.Connection, live: Version, latest: int | None) -> None:
        """With `latest`, that many labels, of the versions that share `live`'s root."""
        ledgers, since = ledger_queries.ledgers_of(connection, live.model), 0.0
        if latest:
            since = ledger_queries.start_of_newest(connection, ledgers, latest)
        parts, room = [], latest and latest * _MOST_ROWS_A_LABEL
        for ledger in (each for each in ledgers if each.served_at >= since):
            version = queries.get_by_uid(connection, ledger.version, pruned_too=True)
            if latest and version.root != live.root:
                continue
            if len(own := _answers(connection, ledger, since, room)):
                parts.append((ledger, version, own))
                room = room and room - len(own)
        rows = np.concatenate([np.empty((0, len(_FIELDS))), *(own for *_, own in parts)])
        order = np.lexsort((rows[:, _POSITION], rows[:, _LEDGER], rows[:, _TIME]))
        self._rows, places = rows[order], np.argsort(order)
        decided = self._rows[:, -1].astype(np.int64)
        self._audits.positions = np.flatnonzero(self._rows[:, _AUDITED] == 1)
        self._audits.decided = decided[self._audits.positions] > 0

        pieces, evidence, audit_evidence, start = [], [], [], 0
        decided_before = decided.cumsum() - decided
        for ledger, version, own in parts:
            positions = own[:, _POSITION].astype(np.int64)
            own_places, start = places[start : start + len(own)], start + len(own)
            if (labels := self._labels_of(connection, ledger, version, positions)) is None:
                continue
            labelled, audits = labels["position"], positions[own[:, _AUDITED] == 1]
            audited = labelled[labels["audited"] == 1]
            evidence.append(picking_evidence(connection, ledger.number, labelled, positions))
            audit_evidence.append(picking_evidence(connection, ledger.number, audited, audits))
            at = own_places[positions.searchsorted(labelled)]
            pieces.append(labels | {"position": at, "decided_before": decided_before[at]})
        self._picked, self._audits_picked = map(picking.shows_picking, (evidence, audit_evidence))
        if pieces:
            self._merge(pieces)
            # A version with more rows may have had more strata.
            last = len(self._calibration.difficulty_edges)
            self._columns["difficulty"] = np.minimum(self._columns["difficulty"], last)

    def _labels_of(
        self, connection: sa.Connection, ledger: _Row, version: Version, positions: Ints
    ) -> Arrays | None:
        first_stamp = connection.scalar(
            sa.select(sa.func.min(late_labels.c.stamp + 0)).where(
                late_labels.c.ledger == ledger.number, late_labels.c.position >= int(positions[0])
            )
        )
        if first_stamp is None:
            return None
        schema, column = version.record.schema, self._calibration.options.group_by
        spans = column_spans(schema, column) if column and column in schema.positions else ()
        # Each version packs the column of groups in its own way.
        self._calibration = replace(self._calibration, schema=schema)
        changes = ledger_queries.changed_labels(connection, ledger, first_stamp - 1, spans)
        pieces = [self._encode(*zip(*rows, strict=True)) for rows in changes]
        labels = {name: np.concatenate([each[name] for each in pieces]) for name in pieces[0]}
        if column and not spans:
            labels["group"][:] = self._groups.setdefault(None, len(self._groups))
        order = np.argsort(labels["position"])
        order = order[np.isin(labels["position"][order], positions)]
        return {name: cells[order] for name, cells in labels.items()}

    def totals(self, newest: int = 0) -> Totals:
        rows = self._rows[-newest:, _FIRST_SUM:]
        sizes, expected_sizes, *counts = rows.sum(axis=0).tolist()
        return Totals(len(rows), int(sizes), expected_sizes, *map(int, counts))
