"""A version's late labels in memory, and what they say about its coverage."""

import threading
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from heapq import nlargest
from typing import Any

import numpy as np
import orjson
import sqlalchemy as sa

from coverset.arrays import Floats, Ints
from coverset.conformal.diagnostics import alarm, picking
from coverset.conformal.diagnostics.metrics import Coverage, coverage_by_stratum
from coverset.monitoring import ledger_queries
from coverset.monitoring.recorder import column_spans, unpack_column
from coverset.monitoring.sampling import picking_evidence
from coverset.registry.records import CalibrationRecord
from coverset.serving.scoring import groups_of
from coverset.storage.blobs import Blobs
from coverset.storage.packing import Arrays, LabelledRows, unpack
from coverset.tables.schema import Label, spell

_MINUTE, _HOUR, _DAY = 60, 3600, 86400
_PERIODS = (_MINUTE, 10 * _MINUTE, _HOUR, 6 * _HOUR, _DAY, 7 * _DAY, 28 * _DAY, 364 * _DAY)
_MOST_PERIODS = 100
_DUE_LABELS = 20
# Served rows may bring any number of groups that the calibration lacked.
_MOST_NEW_GROUPS = 1000
# In the order of `history.changed_labels`. A level is a position among the alphas that were used.
_COLUMNS = {
    "position": np.int64,
    "served_at": np.float64,
    "level": np.int32,
    "label": np.int64,
    "covered": np.bool_,
    "group": np.int32,
}


@dataclass(frozen=True)
class LabelCoverage(Coverage):
    label: Label


@dataclass(frozen=True)
class GroupCoverage(Coverage):
    group: str | None


@dataclass(frozen=True)
class PeriodCoverage(Coverage):
    start: datetime


@dataclass(frozen=True)
class Alarm:
    # The highest of the overall statistic and those of the strata.
    statistic: float = 0.0
    threshold: float = alarm.THRESHOLD
    # When the last row was served at which the statistic stood at the threshold or above.
    last_raised_at: datetime | None = None
    # The labels or groups whose own statistic stands at the threshold or above.
    strata: list[Label | None] = field(default_factory=list)


@dataclass(frozen=True)
class Findings:
    overall: Coverage | None = None
    target: float | None = None
    by_label: list[LabelCoverage] = field(default_factory=list)
    by_group: list[GroupCoverage] = field(default_factory=list)
    over_time: list[PeriodCoverage] = field(default_factory=list)
    alarm: Alarm = field(default_factory=Alarm)
    # The share of labels around which rows seem to have been picked by their class.
    uneven_share: float = 0.0
    # Whether only the allowance for that keeps the alarm quiet.
    excused: bool = False
    # Whether a class has no label, though the calibration's mix would have given it many.
    lacks_a_class: bool = False
    picked_by_size: bool = False


class LabelLog:
    """Columns in the order of serving. Each look reads only what changed since the last."""

    def __init__(self, blobs: Blobs, calibration: CalibrationRecord, classes: tuple[Label, ...]):
        self._blobs, self._calibration = blobs, calibration
        self._labels = list(classes)
        self._n_classes = len(classes)
        self._codes = {spell(label): code for code, label in enumerate(classes)}
        self._levels: dict[float, int] = {}
        self._groups = {name: code for code, name in enumerate(calibration.group_names)}
        self._picked_by_size = False
        self._columns: Arrays = {name: np.empty(0, dtype) for name, dtype in _COLUMNS.items()}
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
        if self._findings is None:
            evidence = picking_evidence(connection, ledger.number, self._columns["position"])
            self._picked_by_size = evidence >= picking.THRESHOLD

    def _encode(self, *columns: tuple[Any, ...]) -> Arrays:
        positions, times, alphas, labels, covered, *group_cells = columns
        for alpha in set(alphas):
            self._levels.setdefault(alpha, len(self._levels))
        codes = {text: self._code(orjson.loads(text)) for text in sorted(set(labels))}
        groups = self._group_codes(*group_cells) if group_cells else [0] * len(positions)
        levels = map(self._levels.get, alphas)
        cells = positions, times, levels, map(codes.get, labels), covered, groups
        return {
            name: np.fromiter(each, dtype, len(positions))
            for (name, dtype), each in zip(_COLUMNS.items(), cells, strict=True)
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

    def findings(self) -> Findings:
        if self._findings is None:
            self._findings = self._study() if len(self._columns["position"]) else Findings()
        return self._findings

    def _study(self) -> Findings:
        positions, times, levels, labels, covered, _ = self._columns.values()
        alphas = np.array(list(self._levels))
        usual = self._class_counts
        allowances = alarm.allowances(positions, labels, usual)
        absent = np.bincount(labels, minlength=len(usual))[: len(usual)] == 0
        found = self._alarm(1.0, positions) if self._picked_by_size else self._alarm(allowances)
        excused = (allowances > 1).any() and self._alarm(1.0).statistic >= alarm.THRESHOLD

        span = times[-1] - times[0]
        period = next((each for each in _PERIODS if span < each * _MOST_PERIODS), _PERIODS[-1])
        origin = times[0] // period * period
        periods = ((times - origin) / period).astype(np.int64)
        return Findings(
            overall=coverage_by_stratum(covered, np.zeros(len(covered), np.int64))[0],
            target=round(1 - float(alphas[levels].mean()), 12),
            by_label=[
                LabelCoverage(**vars(figures), label=self._labels[code])
                for code, figures in coverage_by_stratum(covered, labels).items()
            ],
            by_group=self._by_group(),
            over_time=[
                PeriodCoverage(
                    **vars(figures), start=datetime.fromtimestamp(origin + at * period, UTC)
                )
                for at, figures in coverage_by_stratum(covered, periods).items()
            ],
            alarm=found,
            uneven_share=float((allowances > 1).mean()),
            lacks_a_class=bool((usual[absent] / usual.sum() * len(labels) > _DUE_LABELS).any()),
            excused=bool(excused) and found.statistic < alarm.THRESHOLD,
            picked_by_size=self._picked_by_size,
        )

    def _by_group(self) -> list[GroupCoverage]:
        if self._calibration.options.group_by is None:
            return []
        names, n_known = list(self._groups), len(self._calibration.group_names)
        found = coverage_by_stratum(self._columns["covered"], self._columns["group"])
        # By name first, since each process meets new groups in an order of its own.
        new = sorted((code for code in found if code >= n_known), key=lambda at: names[at] or "")
        listed = [code for code in found if code < n_known]
        listed += nlargest(_MOST_NEW_GROUPS, new, key=lambda code: found[code].n)
        return [GroupCoverage(**vars(found[code]), group=names[code]) for code in listed]

    def _alarm(self, allowances: Floats | float, positions: Ints | None = None) -> Alarm:
        _, times, levels, labels, covered, groups = self._columns.values()
        by_group = self._calibration.options.group_by is not None
        names = list(self._groups) if by_group else self._labels
        # Picking by class does not bias the coverage of a class.
        strata, within = (groups.astype(np.int64), allowances) if by_group else (labels, 1.0)
        statistic, failing, raised = self._watch.look(
            covered, np.array(list(self._levels)), levels, strata, (allowances, within), positions
        )
        last = datetime.fromtimestamp(times[raised][-1], UTC) if raised.any() else None
        return Alarm(statistic, last_raised_at=last, strata=[names[at] for at in failing.tolist()])

    @cached_property
    def _watch(self) -> alarm.Watch:
        strata = unpack(self._blobs.read(self._calibration.scores_blob)).get("strata")
        return alarm.Watch(self._calibration.n, None if strata is None else np.bincount(strata))

    @cached_property
    def _class_counts(self) -> Ints:
        rows = LabelledRows.unpack(self._blobs.read(self._calibration.rows_blob))
        return np.bincount(rows.labels, minlength=self._n_classes)
