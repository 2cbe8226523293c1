"""How a version is doing in production."""

import time
from dataclasses import dataclass
from typing import Literal

from coverset.conformal import guarantees
from coverset.conformal.options import Scope
from coverset.errors import NotCalibrated, ResultWarning
from coverset.monitoring import ledger_queries
from coverset.monitoring.coverage import (
    Alarm,
    Findings,
    GroupCoverage,
    LabelCoverage,
    LabelLog,
    PeriodCoverage,
)
from coverset.monitoring.ledger_queries import Totals
from coverset.registry.records import Version
from coverset.registry.registry import Registry

Status = Literal["no_labels", "ok", "unverified", "undercovering"]

_RECENT_ROWS = 1000
# Well above the share that chance alone marks as uneven.
_UNEVEN_SHARE = 0.1


@dataclass(frozen=True)
class Traffic:
    """What served rows show with no labels."""

    served: int
    mean_size: float | None
    # At the alphas that these rows were served with.
    calibration_mean_size: float
    unseen_category_share: float | None


@dataclass(frozen=True)
class MonitorReport(Traffic):
    model: str
    version: int
    status: Status
    labelled: int
    labelled_share: float | None
    # The mean of 1 − α over the labelled rows.
    target: float
    coverage: float | None
    coverage_interval: tuple[float, float] | None
    by_label: list[LabelCoverage]
    by_group: list[GroupCoverage]
    over_time: list[PeriodCoverage]
    recent: Traffic
    calibration_age_seconds: float
    alarm: Alarm
    warnings: list[ResultWarning]


class Monitor:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._logs: dict[str, LabelLog] = {}

    def report(self, version: Version) -> MonitorReport:
        if (calibration := version.record.calibration) is None:
            raise NotCalibrated(f"There is nothing to monitor: {version} is not calibrated.")
        fresh = LabelLog(self._registry.blobs, calibration, version.record.box.classes)
        log = self._logs.setdefault(version.uid, fresh)
        kept = recent = Totals()
        with log.lock:
            with self._registry.database.read() as connection:
                if ledger := ledger_queries.ledger_of(connection, version.uid):
                    kept = ledger_queries.totals(connection, ledger)
                    recent = ledger_queries.totals(connection, ledger, ledger.served - _RECENT_ROWS)
                    log.catch_up(connection, ledger, ledger.served - kept.rows)
            found = log.findings()

        overall, usual_size = found.overall, calibration.profile.mean_size
        labelled = overall.n if overall else 0
        scope = calibration.options.scope
        return MonitorReport(
            **vars(_traffic(kept, usual_size)),
            model=version.model,
            version=version.number,
            status=_status(found, scope),
            labelled=labelled,
            labelled_share=labelled / kept.rows if kept.rows else None,
            target=found.target or guarantees.target_coverage(calibration.options.alpha),
            coverage=overall.coverage if overall else None,
            coverage_interval=overall.coverage_interval if overall else None,
            by_label=found.by_label,
            by_group=found.by_group,
            over_time=found.over_time,
            recent=_traffic(recent, usual_size),
            calibration_age_seconds=max(time.time() - version.created_at, 0),
            alarm=found.alarm,
            warnings=_warnings(found, labelled, kept.rows),
        )

    def forget_deleted(self) -> None:
        with self._registry.database.read() as connection:
            alive = ledger_queries.ledger_numbers(connection)
        for uid in set(self._logs).difference(alive):
            del self._logs[uid]


def _traffic(totals: Totals, usual_size: float) -> Traffic:
    if not (n := totals.rows):
        return Traffic(0, None, usual_size, None)
    return Traffic(n, totals.sizes / n, round(totals.expected_sizes / n, 6), totals.unseen / n)


def _status(found: Findings, scope: Scope) -> Status:
    # The alarm has allowed for any picking that was found, so it stands.
    if found.alarm.statistic >= found.alarm.threshold:
        return "undercovering"
    if found.overall is None:
        return "no_labels"
    # A promise for each label can be checked under any mix that has all the classes.
    mix_matters = found.lacks_a_class or scope not in ("label", "label_max")
    uneven = found.uneven_share > _UNEVEN_SHARE and mix_matters
    return "unverified" if found.picked_by_size or found.excused or uneven else "ok"


def _warnings(found: Findings, labelled: int, served: int) -> list[ResultWarning]:
    warnings = []
    if found.picked_by_size:
        message = (
            "The labelled rows have sets of other sizes than the rows served around them, so they "
            "were picked, and their coverage says little of the rest. Label the other rows too."
        )
        warnings.append(ResultWarning("picked_labels", message))
    if 0 < labelled < served:
        message = (
            f"{labelled:,} of {served:,} served rows have a label. Their coverage speaks for all "
            "the rows only if they are a random sample."
        )
        warnings.append(ResultWarning("partly_labelled", message))
    if found.uneven_share > _UNEVEN_SHARE or found.excused:
        message = (
            "The labelled rows have another mix of classes than the calibration had. They may "
            "have been picked by class, so the alarm allows them more misses. Label the other "
            "rows to tell that from a real shift."
        )
        warnings.append(ResultWarning("uneven_labels", message))
    return warnings
