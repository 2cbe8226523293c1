"""A policy's step on the queue. It takes its labels in the transaction that acts on them."""

import time
from datetime import UTC, datetime

import sqlalchemy as sa

from coverset.errors import CoversetError, RowsSeenInTraining, TooFewRows, Unavailable
from coverset.jobs.queue import Job
from coverset.monitoring import new_labels
from coverset.registry import queries
from coverset.registry.policy import Outcome, Policy, change_state, read_state
from coverset.registry.queries import LIVE
from coverset.registry.records import Version
from coverset.service.context import Service
from coverset.service.policy.recalibration import recalibrated
from coverset.service.policy.refitting import episode_now, refit_if_ready
from coverset.service.policy.status import due
from coverset.storage.blobs import Draft

_DAY_SECONDS = 86400


class Scheduler:
    """What is due follows from the stored labels, so no crash can lose a step."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._revision = -1
        self._policies: dict[str, Policy] = {}
        # By model, the stamps at which nothing was due. It only saves work.
        self._quiet_at: dict[str, int] = {}

    def queue_due_steps(self) -> None:
        with self._service.registry.database.read() as connection:
            if (revision := queries.current_revision(connection)) != self._revision:
                stored = queries.read_policies(connection).items()
                self._policies = {name: each.policy for name, each in stored if each.policy.acts}
                self._revision, self._quiet_at = revision, {}
            names = [name for name in self._policies if self._is_due(connection, name)]
        for name in names:
            self._service.queue.submit_step(name)

    def _is_due(self, connection: sa.Connection, name: str) -> bool:
        stamps = new_labels.stamps(connection, name)
        if stamps != self._quiet_at.get(name) and due(connection, name, self._policies[name]):
            return True
        self._quiet_at[name] = stamps
        return False


def run_step(service: Service, job: Job) -> None:
    with service.registry.database.read() as connection:
        policy = queries.get_policy(connection, job.model)
        cursors = due(connection, job.model, policy)
    action = "refit"
    try:
        # First, so that the alarm is judged by the versions that served the rows.
        if "checked" in cursors:
            _check_alarm(service, job, policy)
        action = "recalibrate"
        if "counted" in cursors and _recalibrate(service, job, policy):
            return
    except Exception as error:
        if not (isinstance(error, Unavailable) and error.passing):
            reason = error.detail if isinstance(error, CoversetError) else type(error).__name__
            with service.registry.database.write() as connection:
                failed = _outcome(action=action, status="failed", reason=reason, job=job.id)
                change_state(connection, job.model, last=failed)
        raise
    service.queue.discard(job)


def _outcome(**fields: object) -> Outcome:
    return Outcome.model_validate({"action": "recalibrate", "at": datetime.now(UTC), **fields})


def _unchanged(connection: sa.Connection, live: Version, policy: Policy) -> bool:
    """Otherwise the labels stay new, and the next step starts from what is there now."""
    name = live.model
    return (
        queries.get_version(connection, name, LIVE).uid == live.uid
        and queries.get_policy(connection, name) == policy
        and not read_state(connection, name).paused
    )


def _check_alarm(service: Service, job: Job, policy: Policy) -> None:
    database, name = service.registry.database, job.model
    with database.read() as connection:
        live, state = queries.get_version(connection, name, LIVE), read_state(connection, name)
        ledgers = new_labels.behind(connection, name, "checked")
    changes: dict[str, object] = {"episode": None}
    if episode := episode_now(service, live, state):
        changes = refit_if_ready(service, live, policy, state, episode)
    with database.write() as connection:
        service.queue.require_owner(connection, job)
        new_labels.take(connection, name, "checked", ledgers)
        change_state(connection, name, **changes)


def _recalibrate(service: Service, job: Job, policy: Policy) -> bool:
    """Whether it made a version, and so ended the job."""
    assert policy.recalibrate is not None
    registry, name, draft = service.registry, job.model, Draft()
    with registry.database.read() as connection:
        live = queries.get_version(connection, name, LIVE)
        ledgers = new_labels.behind(connection, name, "counted")
    try:
        record = recalibrated(service, live, policy, ledgers, draft)
    except (TooFewRows, RowsSeenInTraining) as error:
        with registry.database.write() as connection:
            service.queue.require_owner(connection, job)
            if _unchanged(connection, live, policy):
                new_labels.take(connection, name, "counted", ledgers)
                change_state(connection, name, last=_outcome(status="skipped", reason=error.detail))
        return False
    with registry.blobs.storing(draft) as connection:
        if not _unchanged(connection, live, policy):
            return False
        new_labels.take(connection, name, "counted", ledgers)
        version = registry.add_version(connection, name, record, activate=True)
        expired = time.time() - service.settings.retention_days * _DAY_SECONDS
        registry.prune(connection, name, policy.recalibrate.keep, expired)
        outcome = _outcome(status="live", version=version.number, job=job.id)
        change_state(connection, name, last=outcome)
        service.queue.succeed(connection, job, version.number, True, record.warnings)
    return True
