"""Checks a version's alarm once it has new labels, and records each change, once."""

import time
from contextlib import suppress

import sqlalchemy as sa

from coverset.errors import NotFound
from coverset.monitoring.report import Monitor, MonitorReport
from coverset.registry import history, queries
from coverset.registry.records import Version
from coverset.registry.registry import Registry
from coverset.storage.tables import alarms, ledgers, versions

# After this long, another process takes over a check that never ended.
_LEASE_SECONDS = 20
# Checks share a process with requests, so each is followed by a rest of this many times its cost.
_REST_FACTOR = 9
_LONGEST_REST_SECONDS = 5
# An alarm also ends with no new label, when the labels that raised it expire.
_RECHECK_SECONDS = 3600


def _live_of_run(connection: sa.Connection, version: Version) -> Version | None:
    """`live`, if a policy recalibrated it in the same run. Such a run has one alarm."""
    if queries.alias_target(connection, version.model, queries.LIVE) is None:
        return None
    live = queries.get_version(connection, version.model, queries.LIVE)
    return live if live.record.recalibration and live.root == version.root else None


def _hand_over(connection: sa.Connection, live: Version) -> bool:
    """Take the run's alarm off whichever version holds it, and say whether one did."""
    raised = sa.select(alarms.c.version).join(versions).where(alarms.c.raised)
    holders = [
        uid
        for uid in connection.scalars(raised.where(versions.c.model == live.model)).all()
        if queries.get_by_uid(connection, uid, pruned_too=True).root == live.root
    ]
    connection.execute(alarms.update().where(alarms.c.version.in_(holders)).values(raised=False))
    return bool(holders)


class AlarmCheck:
    def __init__(self, registry: Registry, monitor: Monitor) -> None:
        self._database = registry.database
        self._monitor = monitor
        self._warm = False

    def run(self) -> None:
        with self._database.read() as connection:
            uids = connection.scalars(self._due()).all()
        for uid in uids:
            # The version may be deleted at any moment.
            with suppress(NotFound):
                self._check(uid)

    def _due(self) -> sa.Select[str, int]:
        now = self._database.now()
        changed = ledgers.c.stamp > sa.func.coalesce(alarms.c.stamp, 0)
        standing = alarms.c.raised & (alarms.c.free_at < now - _RECHECK_SECONDS)
        return (
            sa.select(ledgers.c.version, ledgers.c.stamp)
            .outerjoin(alarms, alarms.c.version == ledgers.c.version)
            .where(ledgers.c.version.is_not(None), changed | standing)
            .where(sa.func.coalesce(alarms.c.free_at, 0) <= now)
        )

    def _check(self, uid: str) -> None:
        with self._database.write() as connection:
            if not (due := connection.execute(self._due().where(ledgers.c.version == uid)).first()):
                return
            version = queries.get_by_uid(connection, uid, pruned_too=True)
            live = _live_of_run(connection, version)
            lease = {"free_at": self._database.now() + _LEASE_SECONDS}
            new = self._database.insert(alarms).values(version=uid, raised=False, stamp=0, **lease)
            connection.execute(new.on_conflict_do_update(index_elements=["version"], set_=lease))
        started = time.thread_time()
        report = None
        if live:
            report = self._monitor.watch(live, with_drift=False)
        elif version.record.recalibration is None:
            report = self._monitor.report(version, with_drift=False)
        # The first check loads libraries, so its cost says nothing of the next one's.
        cost, self._warm = time.thread_time() - started if self._warm else 0, True
        rest = min(cost * _REST_FACTOR, _LONGEST_REST_SECONDS)
        raised = bool(report and report.alarm.causes)
        # A check that outlasted its lease must not undo one that saw later labels.
        mine = (alarms.c.version == uid) & (alarms.c.stamp <= due.stamp)
        with self._database.write() as connection:
            was_raised = connection.scalar(sa.select(alarms.c.raised).where(mine))
            if live and was_raised is not None:
                was_raised = _hand_over(connection, live)
            state = {"raised": raised, "stamp": due.stamp, "free_at": self._database.now() + rest}
            connection.execute(alarms.update().where(mine).values(state))
            if report and was_raised not in (None, raised):
                with history.acting(history.POLICY):
                    self._record(connection, live or version, report)

    def _record(self, connection: sa.Connection, version: Version, report: MonitorReport) -> None:
        # Not the strata: a group's name is a cell of a row.
        history.record(
            connection,
            version.model,
            "alarm_raised" if report.alarm.causes else "alarm_cleared",
            version=version.number,
            live=queries.alias_target(connection, version.model, queries.LIVE) == version.number,
            causes=report.alarm.causes,
            statistic=float(report.alarm.statistic),
            coverage=None if report.coverage is None else float(report.coverage),
            target=float(report.target),
            labelled=report.labelled,
        )
