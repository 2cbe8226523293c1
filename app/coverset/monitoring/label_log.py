"""A version's late labels in memory, and which of them speak for the rows that it served."""

import threading
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import orjson
import sqlalchemy as sa

from coverset.arrays import Ints
from coverset.conformal.diagnostics import alarm, picking
from coverset.conformal.weighting import Weighting
from coverset.monitoring import ledger_queries
from coverset.monitoring.audits import AuditedRows
from coverset.monitoring.findings import Examiner, Findings, Sample
from coverset.monitoring.recorder import column_spans, unpack_column
from coverset.monitoring.sampling import picking_evidence
from coverset.registry.records import CalibrationRecord
from coverset.serving.scoring import groups_of
from coverset.storage.blobs import Blobs
from coverset.storage.packing import Arrays, LabelledRows, unpack
from coverset.tables.schema import Label, spell

# In the order of `ledger_queries.changed_labels`. What may be null there is a float, and NaN here.
COLUMNS = {
    # A position among the alphas that were used.
    "level": np.int32,
    "label": np.int64,
    "position": np.int64,
    "served_at": np.float64,
    "covered": np.bool_,
    "size": np.int32,
    "audited": np.float32,
    "bound": np.float64,
    "wrong": np.float32,
    "decided_before": np.int64,
    "difficulty": np.int8,
    "group": np.int32,
}


class LabelLog:
    """Columns in the order of serving. Each look reads only what changed since the last."""

    def __init__(self, blobs: Blobs, calibration: CalibrationRecord, classes: tuple[Label, ...]):
        self._blobs, self._calibration = blobs, calibration
        self._labels = list(classes)
        self._n_classes = len(classes)
        self._codes = {spell(label): code for code, label in enumerate(classes)}
        self._levels: dict[float, int] = {}
        self._groups = {name: code for code, name in enumerate(calibration.group_names)}
        self._audits = AuditedRows()
        self._picked = self._audits_picked = False
        self._columns: Arrays = {name: np.empty(0, dtype) for name, dtype in COLUMNS.items()}
        self._stamp = 0
        self._findings: Findings | None = None
        self.lock = threading.Lock()

    def catch_up(
        self, connection: sa.Connection, ledger: sa.Row[*tuple[Any, ...]], first_kept: int
    ) -> None:
        if ledger.stamp > self._stamp:
            column = self._calibration.options.group_by
            spans = column_spans(self._calibration.schema, column) if column else ()
            changes = ledger_queries.changed_labels(connection, ledger, self._stamp, spans)
            if pieces := [self._encode(*zip(*rows, strict=True)) for rows in changes]:
                self._merge(pieces)
            self._stamp = ledger.stamp
        if expired := int(np.searchsorted(self._columns["position"], first_kept)):
            self._columns = {name: cells[expired:] for name, cells in self._columns.items()}
            self._findings = None
        self._audits.catch_up(connection, ledger, first_kept)
        if self._findings is None:
            labelled = self._columns["position"]
            audited = labelled[self._columns["audited"] == 1]
            self._picked, self._audits_picked = (
                picking_evidence(connection, ledger.number, *rows) >= picking.THRESHOLD
                for rows in ((labelled,), (audited, self._audits.positions))
            )

    def _encode(
        self, alphas: tuple[float, ...], labels: tuple[str, ...], *others: tuple[Any, ...]
    ) -> Arrays:
        plain, group_cells = others[: len(COLUMNS) - 3], others[len(COLUMNS) - 3 :]
        for alpha in set(alphas):
            self._levels.setdefault(alpha, len(self._levels))
        codes = {text: self._code(orjson.loads(text)) for text in sorted(set(labels))}
        groups = self._group_codes(*group_cells) if group_cells else [0] * len(labels)
        cells = map(self._levels.get, alphas), map(codes.get, labels), *plain, groups
        return {
            name: np.fromiter(each, dtype, len(labels))
            for (name, dtype), each in zip(COLUMNS.items(), cells, strict=True)
        }

    def _code(self, label: Label) -> int:
        code = self._codes.setdefault(spell(label), len(self._labels))
        if code == len(self._labels):
            self._labels.append(label)
        return code

    def _group_codes(self, numbers: tuple[bytes, ...], strings: tuple[bytes, ...]) -> list[int]:
        column = self._calibration.options.group_by
        assert column is not None
        table = unpack_column(self._calibration.schema, column, numbers, strings)
        names, rows = groups_of(table, column)
        codes = [self._groups.setdefault(name, len(self._groups)) for name in names]
        return [codes[at] for at in rows.tolist()]

    def _merge(self, pieces: list[Arrays]) -> None:
        joined = {
            name: np.concatenate([cells, *(piece[name] for piece in pieces)])
            for name, cells in self._columns.items()
        }
        order = np.argsort(joined["position"], kind="stable")
        # Of two labels for one row, the later is the correction.
        order = order[np.diff(joined["position"][order], append=-1) != 0]
        self._columns = {name: cells[order] for name, cells in joined.items()}
        self._findings = None

    @property
    def n_labelled(self) -> int:
        return len(self._columns["position"])

    def audit_counts(self) -> tuple[int, int, int]:
        """The audited rows, those from the first labelled row to the last, and the labelled."""
        audited, labelled = self._audits.positions, self._columns["position"]
        due = self._audits.between(labelled[0], labelled[-1]) if len(labelled) else 0
        return len(audited), due, int(np.count_nonzero(self._columns["audited"] == 1))

    def findings(self) -> Findings:
        if self._findings is None:
            self._findings = self._study() if self.n_labelled else Findings()
        return self._findings

    def _study(self) -> Findings:
        rows, calibration = self._columns, self._calibration
        examiner = Examiner(
            self._watch,
            np.array(list(self._levels)),
            self._labels,
            self._class_counts,
            None if calibration.options.group_by is None else list(self._groups),
            calibration,
        )
        everything = Sample(
            "labelled", rows, rows["position"], rows["decided_before"], self._picked
        )
        # Audits that have ended say nothing of the rows that were served since.
        if np.isnan(rows["audited"][-1]) or not (rows["audited"] == 1).any():
            return examiner.study(everything)
        if not self._picked and not self._audits_favoured():
            return examiner.study(everything)
        found = examiner.study(self._audited_sample())
        # The other labels may show a failure sooner, and cannot show one that is not there.
        return replace(found, alarm=found.alarm | examiner.alarm_however_picked(everything))

    def _audits_favoured(self) -> bool:
        """Whether audited rows get labels more often than the others, which are then picked."""
        flags = self._columns["audited"]
        first, last = self._columns["position"][~np.isnan(flags)][[0, -1]].tolist()
        n_audited = self._audits.between(first, last)
        n_labelled = int(np.count_nonzero(self._columns["position"] >= first))
        both = int(np.count_nonzero(flags == 1))
        return both == n_labelled or picking.favours(last + 1 - first, n_audited, n_labelled, both)

    def _audited_sample(self) -> Sample:
        audited, decided = self._columns["audited"] == 1, self._audits.decided
        rows = {name: cells[audited] for name, cells in self._columns.items()}
        places = self._audits.positions.searchsorted(rows["position"])
        decided_before = decided.cumsum() - decided
        return Sample("audited", rows, places, decided_before[places], self._audits_picked)

    @cached_property
    def _watch(self) -> alarm.Watch:
        stored = unpack(self._blobs.read(self._calibration.scores_blob))
        strata, weights = stored.get("strata"), stored.get("weights")
        sizes = None if strata is None else np.bincount(strata)
        if sizes is not None and weights is not None:
            sizes = Weighting(weights, sizes.cumsum() - sizes).effective_sizes
        return alarm.Watch(self._calibration.effective_n or self._calibration.n, sizes)

    @cached_property
    def _class_counts(self) -> Ints:
        if self._calibration.shift:
            return unpack(self._blobs.read(self._calibration.scores_blob))["class_counts"]
        rows = LabelledRows.unpack(self._blobs.read(self._calibration.rows_blob))
        return np.bincount(rows.labels, minlength=self._n_classes)
