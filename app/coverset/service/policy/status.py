"""Whether a policy has work to do, and what it did last."""

from datetime import UTC, datetime

import sqlalchemy as sa
from pydantic import Field

from coverset.jobs.queue import UNFINISHED
from coverset.monitoring import new_labels
from coverset.monitoring.new_labels import Cursor
from coverset.registry import queries
from coverset.registry.policy import Outcome, Policy, read_state
from coverset.service.context import Service
from coverset.storage.tables import jobs

_LABELS_BETWEEN_CHECKS = 25


class PolicyStatus(Policy):
    """A part that is not set is null."""

    pending: bool = Field(description="Whether labels have made work due that is not done yet.")
    paused: bool
    paused_reason: str | None
    last_outcome: Outcome | None = Field(description="Of a recalibration or a refit.")
    last_refit: Outcome | None


def due(connection: sa.Connection, name: str, policy: Policy) -> list[Cursor]:
    """The cursors that enough labels have passed."""
    if not policy.acts or read_state(connection, name).paused:
        return []
    needed: dict[Cursor, int | None] = {
        "counted": policy.recalibrate.every if policy.recalibrate else None,
        "checked": _LABELS_BETWEEN_CHECKS if policy.refits else None,
    }
    return [at for at, n in needed.items() if n and new_labels.at_least(connection, name, at, n)]


def with_its_job(connection: sa.Connection, refit: Outcome | None) -> Outcome | None:
    """A queued refit's outcome as it stands now."""
    if refit is None or refit.job is None:
        return refit
    job = connection.execute(jobs.select().where(jobs.c.id == refit.job)).first()
    if job is None or job.status in UNFINISHED:
        return refit
    status, reason = "failed", job.error or "It was cancelled."
    if job.activated:
        status, reason = "live", None
    elif job.version:
        status, reason = "held_back", f"GET /jobs/{job.id} says why it did not go live."
    at = datetime.fromtimestamp(job.finished_at, UTC)
    changes = {"status": status, "reason": reason, "version": job.version, "at": at}
    return refit.model_copy(update=changes)


def policy_status(service: Service, name: str) -> PolicyStatus:
    with service.registry.database.read() as connection:
        queries.require_model(connection, name)
        policy, state = queries.get_policy(connection, name), read_state(connection, name)
        refit = with_its_job(connection, state.last_refit)
        pending = bool(due(connection, name, policy))
    outcomes = [each for each in (state.last, refit) if each]
    return PolicyStatus(
        **vars(policy),
        pending=pending or (refit is not None and refit.status == "queued"),
        paused=state.paused is not None,
        paused_reason=state.paused,
        last_outcome=max(outcomes, key=lambda each: each.at, default=None),
        last_refit=refit,
    )
