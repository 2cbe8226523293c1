"""How a version is doing in production."""

import time
from dataclasses import dataclass, replace
from typing import Literal

from coverset.conformal import guarantees
from coverset.conformal.options import Scope
from coverset.errors import NotCalibrated, ResultWarning
from coverset.monitoring import ledger_queries
from coverset.monitoring.drift import Drift, DriftWatch
from coverset.monitoring.findings import (
    Alarm,
    Basis,
    DifficultyCoverage,
    Findings,
    GroupCoverage,
    LabelCoverage,
    PeriodCoverage,
)
from coverset.monitoring.label_log import LabelLog
from coverset.monitoring.ledger_queries import Totals
from coverset.monitoring.pooled_log import PooledLog
from coverset.registry import queries
from coverset.registry.records import CalibrationRecord, Version
from coverset.registry.registry import Registry
from coverset.serving.version_cache import VersionCache

Status = Literal["no_labels", "ok", "unverified", "undercovering"]

_RECENT_ROWS = 1000
# Far more than the alarm needs to rise or to clear.
_WATCHED_LABELS = 2000
# Well above the share that chance alone marks as uneven.
_UNEVEN_SHARE = 0.1
# With more of the audits left out than this, the rest are no longer taken for a random sample.
_MOST_AUDITS_MISSING = 0.2
_ONE_OF_MANY = ResultWarning(
    "replaced_often",
    "A policy made this version, and may replace it before its labels come. Set `all_versions` to "
    "see how `live` is doing.",
)
_UNEVEN = ResultWarning(
    "uneven_labels",
    "The labelled rows have another mix of classes than the calibration had. They may have been "
    "picked by class, so the alarm allows them more misses. Label the other rows to tell that from "
    "a real shift.",
)


@dataclass(frozen=True)
class Traffic:
    """What served rows show with no labels."""

    served: int
    mean_size: float | None
    # At the alphas that these rows were served with.
    calibration_mean_size: float
    unseen_category_share: float | None
    # Of the rows that were served under a `max_error`.
    decided_rate: float | None


@dataclass(frozen=True)
class MonitorReport(Traffic):
    model: str
    version: int
    status: Status
    labelled: int
    labelled_share: float | None
    audited: int
    audited_unlabelled: int
    # Which labelled rows the figures below rest on, and how many those are.
    basis: Basis
    basis_rows: int
    # The mean of 1 − α over them.
    target: float
    coverage: float | None
    coverage_interval: tuple[float, float] | None
    # The mean bound of the decided ones, or the version's own.
    max_error: float | None
    decided_error: float | None
    decided_error_interval: tuple[float, float] | None
    singleton_error: float | None
    by_label: list[LabelCoverage]
    by_group: list[GroupCoverage]
    by_difficulty: list[DifficultyCoverage]
    over_time: list[PeriodCoverage]
    recent: Traffic
    drift: Drift
    calibration_age_seconds: float
    alarm: Alarm
    warnings: list[ResultWarning]


class Monitor:
    def __init__(self, registry: Registry, cache: VersionCache) -> None:
        self._registry, self._cache = registry, cache
        self._watches: dict[str, DriftWatch] = {}
        self._logs: dict[str, LabelLog] = {}

    def report(self, version: Version, *, with_drift: bool = True) -> MonitorReport:
        calibration = _calibration(version)
        fresh = LabelLog(self._registry.blobs, calibration, version.record.box.classes)
        log = self._logs.setdefault(version.uid, fresh)
        kept = recent = Totals()
        with log.lock:
            with self._registry.database.read() as connection:
                if ledger := ledger_queries.ledger_of(connection, version.uid):
                    kept = ledger_queries.totals(connection, ledger)
                    recent = ledger_queries.totals(connection, ledger, ledger.served - _RECENT_ROWS)
                    log.catch_up(connection, ledger, ledger.served - kept.rows)
            report = self._report(version, log, kept, recent)
        if version.record.recalibration:
            report.warnings.append(_ONE_OF_MANY)
        return self._with_drift(report, version) if with_drift else report

    def report_on_all(
        self, live: Version, *, latest: bool = False, with_drift: bool = True
    ) -> MonitorReport:
        """On all that `live` answered, or on the latest rows of this run of recalibrations."""
        log = PooledLog(self._registry.blobs, _calibration(live), live.record.box.classes)
        with self._registry.database.read() as connection:
            log.read(connection, live, _WATCHED_LABELS if latest else None)
        report = self._report(live, log, log.totals(), log.totals(_RECENT_ROWS))
        return self._with_drift(report, live) if with_drift else report

    def _with_drift(self, report: MonitorReport, version: Version) -> MonitorReport:
        with self._registry.database.read() as connection:
            ledger = ledger_queries.ledger_of(connection, version.uid)
            kept = ledger_queries.totals(connection, ledger).rows if ledger else 0
        watch = DriftWatch(self._registry, self._cache, version, _calibration(version))
        drift = self._watches.setdefault(version.uid, watch).look(ledger, kept)
        return replace(report, drift=drift, warnings=[*report.warnings, *drift.warnings()])

    def watch(self, live: Version, *, with_drift: bool = True) -> MonitorReport:
        """What to raise alarms by. A policy replaces a version before most of its labels come."""
        if live.record.recalibration is None:
            return self.report(live, with_drift=with_drift)
        return self.report_on_all(live, latest=True, with_drift=with_drift)

    def _report(
        self, version: Version, log: LabelLog, kept: Totals, recent: Totals
    ) -> MonitorReport:
        calibration, found, labelled = _calibration(version), log.findings(), log.n_labelled
        audited, audits_due, audits_labelled = log.audit_counts()
        overall, usual_size = found.overall, calibration.profile.mean_size
        errors, singletons = found.decided_errors, found.singleton_errors
        skipped = 1 - audits_labelled / audits_due if audits_due else 0
        doubts = _doubts(found, calibration.options.scope, kept, skipped)
        warnings = [
            *doubts,
            *_sample_warnings(found, labelled, kept.rows),
            *_audit_warnings(audited, audits_labelled),
        ]
        return MonitorReport(
            **vars(_traffic(kept, usual_size)),
            model=version.model,
            version=version.number,
            status=_status(found, doubts),
            labelled=labelled,
            labelled_share=labelled / kept.rows if kept.rows else None,
            audited=audited,
            audited_unlabelled=audited - audits_labelled,
            basis=found.basis,
            basis_rows=overall.n if overall else 0,
            target=found.target or guarantees.target_coverage(calibration.options.alpha),
            coverage=overall.coverage if overall else None,
            coverage_interval=overall.coverage_interval if overall else None,
            max_error=found.max_error or calibration.options.max_error,
            decided_error=errors.coverage if errors else None,
            decided_error_interval=errors.coverage_interval if errors else None,
            singleton_error=singletons.coverage if singletons else None,
            by_label=found.by_label,
            by_group=found.by_group,
            by_difficulty=found.by_difficulty,
            over_time=found.over_time,
            recent=_traffic(recent, usual_size),
            drift=Drift(),
            calibration_age_seconds=max(time.time() - version.created_at, 0),
            alarm=found.alarm,
            warnings=list(dict.fromkeys(warnings)),
        )

    def forget_deleted(self) -> None:
        with self._registry.database.read() as connection:
            alive = queries.kept_uids(connection)
        for uid in {*self._logs, *self._watches}.difference(alive):
            self._logs.pop(uid, None)
            self._watches.pop(uid, None)


def _calibration(version: Version) -> CalibrationRecord:
    if (calibration := version.record.calibration) is None:
        raise NotCalibrated(f"There is nothing to monitor: {version} is not calibrated.")
    return calibration


def _traffic(totals: Totals, usual_size: float) -> Traffic:
    if not (n := totals.rows):
        return Traffic(0, None, usual_size, None, None)
    sizes = totals.sizes / n, round(totals.expected_sizes / n, 6)
    decided_rate = totals.decided / totals.bounded if totals.bounded else None
    return Traffic(n, *sizes, totals.unseen / n, decided_rate)


def _status(found: Findings, doubts: list[ResultWarning]) -> Status:
    # The alarm has allowed for any picking that was found, so it stands.
    if found.alarm.causes:
        return "undercovering"
    if found.overall is None:
        return "no_labels"
    return "unverified" if doubts else "ok"


def _doubts(found: Findings, scope: Scope, kept: Totals, skipped: float) -> list[ResultWarning]:
    """Why the rows that the figures rest on cannot speak for the rest."""
    doubts = []
    audited = found.basis == "audited"
    remedy = (
        "Label every audited row."
        if audited
        else "Label the other rows too, or set an `audit_rate` and label the audited ones."
    )
    if found.picked:
        message = (
            "The labelled rows have other set sizes or decisions than the "
            f"{'audited rows' if audited else 'rows served'} around them, so they were picked, and "
            f"say little of the rest. {remedy}"
        )
        doubts.append(ResultWarning("picked_labels", message))
    if found.undecided_only and kept.decided:
        message = f"No decided row has a label to check the bound on their error by. {remedy}"
        doubts.append(ResultWarning("decisions_unchecked", message))
    elif found.doubtful_decisions:
        message = (
            "The decided rows that have a label are wrong more often than the bound allows, but "
            f"they may have been labelled for that reason. {remedy}"
        )
        doubts.append(ResultWarning("decisions_unchecked", message))
    if audited and skipped > _MOST_AUDITS_MISSING:
        message = (
            f"{skipped:.0%} of the audited rows lack a label, though later rows have one. The rest "
            f"may be no random sample. {remedy}"
        )
        doubts.append(ResultWarning("audits_skipped", message))
    # A promise for each label can be checked under any mix that has all the classes.
    mix_matters = found.lacks_a_class or scope not in ("label", "label_max")
    if found.excused or (found.uneven_share > _UNEVEN_SHARE and mix_matters):
        doubts.append(_UNEVEN)
    return doubts


def _sample_warnings(found: Findings, labelled: int, served: int) -> list[ResultWarning]:
    warnings = []
    if found.basis == "audited" and found.overall and found.overall.n < labelled:
        message = (
            f"Of {labelled:,} labelled rows, only the {found.overall.n:,} audited ones are a "
            "random sample, so the figures and the alarm rest on those."
        )
        warnings.append(ResultWarning("audited_rows_only", message))
    elif found.basis == "labelled" and 0 < labelled < served:
        message = (
            f"{labelled:,} of {served:,} served rows have a label. Their coverage speaks for all "
            "the rows only if they are a random sample."
        )
        warnings.append(ResultWarning("partly_labelled", message))
    return [*warnings, _UNEVEN] if found.uneven_share > _UNEVEN_SHARE else warnings


def _audit_warnings(audited: int, labelled: int) -> list[ResultWarning]:
    if labelled == audited:
        return []
    message = (
        f"{audited - labelled:,} of {audited:,} audited rows have no label yet. If the hard ones "
        "are left, the figures look too good. The model's /audit lists them."
    )
    return [ResultWarning("audits_unlabelled", message)]
