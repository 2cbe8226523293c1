"""What a sample of labelled rows says about a version's coverage and its decisions."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from heapq import nlargest
from typing import Any, Literal

import numpy as np

from coverset.arrays import Bools, Floats, Ints
from coverset.conformal.diagnostics import alarm
from coverset.conformal.diagnostics.metrics import Coverage, coverage_by_stratum
from coverset.conformal.strata import ByDifficulty
from coverset.registry.records import CalibrationRecord
from coverset.storage.packing import Arrays
from coverset.tables.schema import Label

_MINUTE, _HOUR, _DAY = 60, 3600, 86400
_PERIODS = (_MINUTE, 10 * _MINUTE, _HOUR, 6 * _HOUR, _DAY, 7 * _DAY, 28 * _DAY, 364 * _DAY)
_MOST_PERIODS = 100
_DUE_LABELS = 20
# Served rows may bring any number of groups that the calibration lacked.
_MOST_NEW_GROUPS = 1000

Basis = Literal["labelled", "audited"]
Cause = Literal["coverage", "decided_error"]


@dataclass(frozen=True)
class LabelCoverage(Coverage):
    label: Label


@dataclass(frozen=True)
class GroupCoverage(Coverage):
    group: str | None


@dataclass(frozen=True)
class DifficultyCoverage(Coverage):
    difficulty: str


@dataclass(frozen=True)
class PeriodCoverage(Coverage):
    start: datetime


@dataclass(frozen=True)
class Alarm:
    # The highest of all: for coverage and for decisions, overall and in each stratum.
    statistic: float = 0.0
    threshold: float = alarm.THRESHOLD
    # When the last row was served at which the statistic stood at the threshold or above.
    last_raised_at: datetime | None = None
    # The labels or groups whose own statistic stands at the threshold or above.
    strata: list[Label | None] = field(default_factory=list)
    # The promises for which it stands raised.
    causes: list[Cause] = field(default_factory=list)

    def __or__(self, other: "Alarm") -> "Alarm":
        times = [each.last_raised_at for each in (self, other) if each.last_raised_at]
        return Alarm(
            max(self.statistic, other.statistic),
            last_raised_at=max(times, default=None),
            strata=self.strata + [each for each in other.strata if each not in self.strata],
            causes=sorted({*self.causes, *other.causes}),
        )


@dataclass(frozen=True)
class Sample:
    """Labelled rows, out of all that were served or of all that were audited."""

    basis: Basis
    # As in `label_log.COLUMNS`.
    rows: Arrays
    # Each row's place among those that it is a sample of, and among the decided ones of those.
    places: Ints
    decided_places: Ints
    # Whether their answers show that they were picked.
    picked: bool


@dataclass(frozen=True)
class Findings:
    basis: Basis = "labelled"
    overall: Coverage | None = None
    target: float | None = None
    by_label: list[LabelCoverage] = field(default_factory=list)
    by_group: list[GroupCoverage] = field(default_factory=list)
    by_difficulty: list[DifficultyCoverage] = field(default_factory=list)
    over_time: list[PeriodCoverage] = field(default_factory=list)
    # How often a decision, and a set of one label, was wrong.
    decided_errors: Coverage | None = None
    singleton_errors: Coverage | None = None
    # The mean of the decided rows' bounds.
    max_error: float | None = None
    alarm: Alarm = field(default_factory=Alarm)
    # The share of labels around which rows seem to have been picked by their class.
    uneven_share: float = 0.0
    # Whether only the allowance for that keeps the alarm quiet.
    excused: bool = False
    # Whether it is quiet only because decisions without a label count as right.
    doubtful_decisions: bool = False
    # Whether a class has no label, though the calibration's mix would have given it many.
    lacks_a_class: bool = False
    picked: bool = False
    # Whether rows that were sent to a person have labels, and none that was decided.
    undecided_only: bool = False


@dataclass(frozen=True)
class Examiner:
    """Studies samples of one version's rows, given what their codes stand for."""

    watch: alarm.Watch
    alphas: Floats
    labels: list[Label]
    class_counts: Ints
    # None unless each group has a promise. The calibration's come first.
    groups: list[str | None] | None
    calibration: CalibrationRecord

    @property
    def _difficulties(self) -> list[Any] | None:
        if self.calibration.options.scope != "difficulty":
            return None
        return list(ByDifficulty.at(self.calibration.difficulty_edges).names)

    def study(self, sample: Sample) -> Findings:
        rows, usual = sample.rows, self.class_counts
        labels, covered, decided = rows["label"], rows["covered"], ~np.isnan(rows["wrong"])
        allowances = alarm.allowances(sample.places, labels, usual)
        uneven = bool((allowances > 1).any())
        absent = np.bincount(labels, minlength=len(usual))[: len(usual)] == 0
        if sample.picked:
            found = self.alarm_however_picked(sample)
        elif sample.basis == "audited":
            # Audits are asked for, so one without a label may have been passed over for its result.
            found = self._coverage_alarm(rows, allowances)
            found |= self._decision_alarm(rows, places=sample.decided_places)
        else:
            found = self._coverage_alarm(rows, allowances) | self._decision_alarm(rows, allowances)
        quiet = not found.causes
        return Findings(
            basis=sample.basis,
            overall=_share(covered),
            target=round(1 - float(self.alphas[rows["level"]].mean()), 12),
            by_label=[
                LabelCoverage(**vars(figures), label=self.labels[code])
                for code, figures in coverage_by_stratum(covered, labels).items()
            ],
            by_group=self._by_group(rows),
            by_difficulty=self._by_difficulty(rows),
            over_time=_over_time(rows["served_at"], covered),
            decided_errors=_share(rows["wrong"][decided] == 1),
            singleton_errors=_share(~covered[rows["size"] == 1]),
            max_error=round(float(rows["bound"][decided].mean()), 12) if decided.any() else None,
            alarm=found,
            uneven_share=float((allowances > 1).mean()),
            excused=quiet and uneven and bool(self._coverage_alarm(rows).causes),
            doubtful_decisions=quiet and bool(self._decision_alarm(rows).causes),
            lacks_a_class=bool((usual[absent] / usual.sum() * len(labels) > _DUE_LABELS).any()),
            picked=sample.picked,
            undecided_only=not decided.any() and not np.isnan(rows["bound"]).all(),
        )

    def alarm_however_picked(self, sample: Sample) -> Alarm:
        """Every row without a label counts as covered, and as rightly decided."""
        coverage = self._coverage_alarm(sample.rows, places=sample.places)
        return coverage | self._decision_alarm(sample.rows, places=sample.decided_places)

    def _coverage_alarm(
        self, rows: Arrays, allowances: Floats | float = 1.0, places: Ints | None = None
    ) -> Alarm:
        within = allowances
        names: Sequence[Any]
        if self.groups is not None:
            strata, names = rows["group"].astype(np.int64), self.groups
        elif (difficulties := self._difficulties) is not None:
            strata, names = rows["difficulty"].astype(np.int64), difficulties
        else:
            strata, names = rows["label"], self.labels
            # Picking by class does not bias a class's coverage. A pooled one is allowed every miss.
            within = np.where(np.isin(strata, self.calibration.pooled), np.inf, 1.0)
        seen = self.watch.look(
            rows["covered"], self.alphas, rows["level"], strata, (allowances, within), places
        )
        return self._alarm("coverage", seen, rows["served_at"], names)

    def _decision_alarm(
        self, rows: Arrays, allowances: Floats | float = 1.0, places: Ints | None = None
    ) -> Alarm:
        if not (decided := ~np.isnan(rows["wrong"])).any():
            return Alarm()
        seen = alarm.look_at_decisions(
            rows["wrong"][decided] == 0,
            (rows["bound"] * allowances)[decided],
            None if self.groups is None else rows["group"][decided].astype(np.int64),
            None if places is None else places[decided],
        )
        return self._alarm("decided_error", seen, rows["served_at"][decided], self.groups or ())

    def _alarm(self, cause: Cause, seen: alarm.Look, times: Floats, names: Sequence[Any]) -> Alarm:
        raised_at = times[seen.raised]
        return Alarm(
            seen.statistic,
            last_raised_at=datetime.fromtimestamp(raised_at[-1], UTC) if len(raised_at) else None,
            strata=[names[at] for at in seen.failing.tolist()],
            causes=[cause] if seen.statistic >= alarm.THRESHOLD else [],
        )

    def _by_difficulty(self, rows: Arrays) -> list[DifficultyCoverage]:
        if (names := self._difficulties) is None:
            return []
        found = coverage_by_stratum(rows["covered"], rows["difficulty"])
        return [DifficultyCoverage(**vars(own), difficulty=names[at]) for at, own in found.items()]

    def _by_group(self, rows: Arrays) -> list[GroupCoverage]:
        if (names := self.groups) is None:
            return []
        found = coverage_by_stratum(rows["covered"], rows["group"])
        n_known = len(self.calibration.group_names)
        # By name first, since each process meets new groups in an order of its own.
        new = sorted((code for code in found if code >= n_known), key=lambda at: names[at] or "")
        listed = [code for code in found if code < n_known]
        listed += nlargest(_MOST_NEW_GROUPS, new, key=lambda code: found[code].n)
        return [GroupCoverage(**vars(found[code]), group=names[code]) for code in listed]


def _share(flags: Bools) -> Coverage | None:
    return coverage_by_stratum(flags, np.zeros(len(flags), np.int64)).get(0)


def _over_time(times: Floats, covered: Bools) -> list[PeriodCoverage]:
    span = times[-1] - times[0]
    period = next((each for each in _PERIODS if span < each * _MOST_PERIODS), _PERIODS[-1])
    origin = times[0] // period * period
    periods = ((times - origin) / period).astype(np.int64)
    return [
        PeriodCoverage(**vars(figures), start=datetime.fromtimestamp(origin + at * period, UTC))
        for at, figures in coverage_by_stratum(covered, periods).items()
    ]
