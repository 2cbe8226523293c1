"""A version's late labels in memory, and what they say about its coverage."""

import threading
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import numpy as np
import orjson
import sqlalchemy as sa

from coverset.arrays import Bools, Ints
from coverset.conformal import alarm
from coverset.conformal.metrics import exact_interval
from coverset.registry import history
from coverset.registry.blobs import Blobs
from coverset.registry.packing import Arrays, LabelledRows
from coverset.registry.records import CalibrationRecord
from coverset.tables.schema import Label, spell

_MINUTE, _HOUR, _DAY = 60, 3600, 86400
_PERIODS = (_MINUTE, 10 * _MINUTE, _HOUR, 6 * _HOUR, _DAY, 7 * _DAY, 28 * _DAY, 364 * _DAY)
_MOST_PERIODS = 100
# In the order of `history.changed_labels`. A level is a position among the alphas that were used.
_COLUMNS = {
    "position": np.int64,
    "served_at": np.float64,
    "level": np.int32,
    "label": np.int64,
    "covered": np.bool_,
}


@dataclass(frozen=True)
class Coverage:
    n: int
    coverage: float
    coverage_interval: tuple[float, float]


@dataclass(frozen=True)
class LabelCoverage(Coverage):
    label: Label


@dataclass(frozen=True)
class PeriodCoverage(Coverage):
    start: datetime


@dataclass(frozen=True)
class Alarm:
    statistic: float = 0.0
    threshold: float = alarm.THRESHOLD
    # When the last row was served at which the statistic stood at the threshold or above.
    last_raised_at: datetime | None = None


@dataclass(frozen=True)
class Findings:
    overall: Coverage | None = None
    target: float | None = None
    by_label: list[LabelCoverage] = field(default_factory=list)
    over_time: list[PeriodCoverage] = field(default_factory=list)
    alarm: Alarm = Alarm()
    # The share of labels around which rows seem to have been picked by their class.
    uneven_share: float = 0.0


def _coverages(covered: Bools, strata: Ints) -> dict[int, tuple[int, float, tuple[float, float]]]:
    counts = np.bincount(strata)
    present = np.flatnonzero(counts)
    n, hits = counts[present], np.bincount(strata, covered)[present]
    intervals = zip(*(bound.tolist() for bound in exact_interval(hits, n)), strict=True)
    figures = zip(n.tolist(), (hits / n).tolist(), intervals, strict=True)
    return dict(zip(present.tolist(), figures, strict=True))


class LabelLog:
    """Columns in the order of serving. Each look reads only what changed since the last."""

    def __init__(self, blobs: Blobs, calibration: CalibrationRecord, classes: tuple[Label, ...]):
        self._blobs, self._calibration = blobs, calibration
        self._labels = list(classes)
        self._n_classes = len(classes)
        self._codes = {spell(label): code for code, label in enumerate(classes)}
        self._class_counts: Ints | None = None
        self._levels: dict[float, int] = {}
        self._miss_rates = np.empty(0)
        self._columns: Arrays = {name: np.empty(0, dtype) for name, dtype in _COLUMNS.items()}
        self._stamp = 0
        self._findings: Findings | None = None
        self.lock = threading.Lock()

    def catch_up(
        self, connection: sa.Connection, ledger: sa.Row[*tuple[Any, ...]], first_kept: int
    ) -> None:
        if ledger.stamp > self._stamp:
            changes = history.changed_labels(connection, ledger, self._stamp)
            if pieces := [self._encode(*zip(*rows, strict=True)) for rows in changes]:
                self._merge(pieces)
            self._stamp = ledger.stamp
        if expired := int(np.searchsorted(self._columns["position"], first_kept)):
            self._columns = {name: cells[expired:] for name, cells in self._columns.items()}
            self._findings = None

    def _encode(self, *columns: tuple[Any, ...]) -> Arrays:
        positions, times, alphas, labels, covered = columns
        for alpha in set(alphas):
            self._levels.setdefault(alpha, len(self._levels))
        codes = {text: self._code(orjson.loads(text)) for text in sorted(set(labels))}
        cells = positions, times, map(self._levels.get, alphas), map(codes.get, labels), covered
        return {
            name: np.fromiter(each, dtype, len(positions))
            for (name, dtype), each in zip(_COLUMNS.items(), cells, strict=True)
        }

    def _code(self, label: Label) -> int:
        code = self._codes.setdefault(spell(label), len(self._labels))
        if code == len(self._labels):
            self._labels.append(label)
        return code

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
        positions, times, levels, labels, covered = self._columns.values()
        alphas = np.array(list(self._levels))
        unrated = alphas[len(self._miss_rates) :]
        rates = alarm.healthy_miss_rates(unrated, self._calibration.n)
        self._miss_rates = np.concatenate([self._miss_rates, rates])
        allowances = alarm.allowances(positions, labels, self._calibration_counts())
        path = alarm.statistics(covered, self._miss_rates[levels] * allowances)
        raised = times[path >= alarm.THRESHOLD]

        span = times[-1] - times[0]
        period = next((each for each in _PERIODS if span < each * _MOST_PERIODS), _PERIODS[-1])
        origin = times[0] // period * period
        periods = ((times - origin) / period).astype(np.int64)
        return Findings(
            overall=Coverage(*_coverages(covered, np.zeros(len(covered), np.int64))[0]),
            target=round(1 - float(alphas[levels].mean()), 12),
            by_label=[
                LabelCoverage(*figures, self._labels[code])
                for code, figures in _coverages(covered, labels).items()
            ],
            over_time=[
                PeriodCoverage(*figures, datetime.fromtimestamp(origin + at * period, UTC))
                for at, figures in _coverages(covered, periods).items()
            ],
            alarm=Alarm(
                float(path[-1]),
                last_raised_at=datetime.fromtimestamp(raised[-1], UTC) if len(raised) else None,
            ),
            uneven_share=float((allowances > 1).mean()),
        )

    def _calibration_counts(self) -> Ints:
        if self._class_counts is None:
            rows = LabelledRows.unpack(self._blobs.read(self._calibration.rows_blob))
            self._class_counts = np.bincount(rows.labels, minlength=self._n_classes)
        return self._class_counts
