"""Jobs as leased rows in the registry's database."""

import time
import uuid
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import TypeAdapter

from coverset.errors import CoversetError, NotFound, Overloaded, ResultWarning, quote
from coverset.registry import history
from coverset.registry.idempotency import Receipt
from coverset.registry.queries import has_model
from coverset.registry.registry import Registry
from coverset.settings import Settings
from coverset.storage.blobs import Draft
from coverset.storage.tables import checkpoints, jobs

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
UNFINISHED = ("queued", "running")
# Each kind has workers of its own, so that a policy never waits for a refit.
Kind = Literal["refit", "policy"]

_MOST_CRASHES_IN_A_ROW = 3
_RETRY_STEP_SECONDS = 60
_WARNINGS_JSON = TypeAdapter(tuple[ResultWarning, ...])


@dataclass(frozen=True)
class Job:
    id: str
    model: str
    kind: Kind
    status: Status
    # What to do, which the queue does not read.
    plan: str
    # Rises with each claim, so that a former owner's writes can be told and refused.
    attempt: int
    crashes: int
    lease_ends_at: float | None
    done: int
    total: int
    version: int | None
    activated: bool | None
    error: str | None
    error_code: str | None
    warnings: tuple[ResultWarning, ...]
    created_at: float
    finished_at: float | None
    actor: str
    note: str | None


class Disowned(BaseException):
    """The job was cancelled, deleted, or given to another worker."""


def _job(row: sa.Row[*tuple[Any, ...]]) -> Job:
    return Job(**{**row._asdict(), "warnings": _WARNINGS_JSON.validate_json(row.warnings)})


def _get(connection: sa.Connection, job_id: str) -> Job:
    if row := connection.execute(jobs.select().where(jobs.c.id == job_id)).first():
        return _job(row)
    raise NotFound(f"There is no job {quote(job_id)}. GET /jobs lists them.")


def _add(
    connection: sa.Connection,
    model: str,
    kind: Kind,
    plan: str = "",
    total: int = 0,
    warnings: Sequence[ResultWarning] = (),
) -> str:
    job_id = uuid.uuid4().hex
    connection.execute(
        jobs.insert().values(
            id=job_id,
            model=model,
            kind=kind,
            status="queued",
            plan=plan,
            attempt=0,
            crashes=0,
            done=0,
            total=total,
            warnings=_WARNINGS_JSON.dump_json(tuple(warnings)).decode(),
            created_at=time.time(),
            **vars(history.author()),
        )
    )
    return job_id


# Built once, since idle workers ask many times a second.
_ANY_UNFINISHED = (
    sa.select(jobs.c.id)
    .where(jobs.c.kind == sa.bindparam("kind"))
    .where((jobs.c.status == "queued") | (jobs.c.status == "running"))
    .limit(1)
)


class Queue:
    def __init__(self, registry: Registry, settings: Settings) -> None:
        self._registry = registry
        self._database = registry.database
        self._settings = settings

    def submit(
        self,
        model: str,
        plan: str,
        draft: Draft,
        *,
        needs: Collection[str],
        total: int,
        warnings: Sequence[ResultWarning],
        receipt: Receipt | None,
    ) -> Job:
        """Queue a job durably. It holds its draft's blobs, and those it `needs`, until it ends."""
        with self._registry.blobs.storing(draft) as connection:
            if receipt and (job_id := receipt.outcome(connection)):
                return _get(connection, job_id)
            self._require_room(connection)
            self._registry.ensure_model(connection, model)
            job_id = _add(connection, model, "refit", plan, total, warnings)
            self._registry.blobs.hold(connection, job_id, {*draft, *needs})
            if receipt:
                receipt.keep(connection, job_id)
            return _get(connection, job_id)

    def submit_step(self, model: str) -> None:
        """Queue a step of its policy, unless one is under way or has just failed."""
        steps = (jobs.c.model == model) & (jobs.c.kind == "policy")
        failed = jobs.c.status.in_(("failed", "cancelled"))
        lately = jobs.c.finished_at > time.time() - _RETRY_STEP_SECONDS
        hindered = sa.select(
            sa.exists().where(steps, jobs.c.status.in_(UNFINISHED) | (failed & lately))
        )
        with self._database.read() as connection:
            if connection.scalar(hindered):
                return
        with self._database.write() as connection:
            if has_model(connection, model) and not connection.scalar(hindered):
                connection.execute(jobs.delete().where(steps, failed))
                with history.acting(history.POLICY):
                    _add(connection, model, "policy")

    def discard(self, job: Job) -> None:
        """Forget a step that made nothing."""
        with self._database.write() as connection:
            self._fenced(connection, job)
            connection.execute(jobs.delete().where(jobs.c.id == job.id))

    def require_owner(self, connection: sa.Connection, job: Job) -> None:
        self._fenced(connection, job)

    def require_room(self) -> None:
        with self._database.read() as connection:
            self._require_room(connection)

    def _require_room(self, connection: sa.Connection) -> None:
        waiting = sa.select(sa.func.count()).where(
            jobs.c.status.in_(UNFINISHED), jobs.c.kind == "refit"
        )
        if connection.execute(waiting).scalar_one() >= self._settings.max_queued_jobs:
            raise Overloaded(f"The job queue is full. {self._settings.describe('max_queued_jobs')}")

    def get(self, job_id: str) -> Job:
        with self._database.read() as connection:
            return _get(connection, job_id)

    def newest(self, model: str | None, status: Status | None, limit: int) -> list[Job]:
        query = jobs.select().order_by(jobs.c.created_at.desc()).limit(limit)
        if model is not None:
            query = query.where(jobs.c.model == model)
        if status is not None:
            query = query.where(jobs.c.status == status)
        with self._database.read() as connection:
            return [_job(row) for row in connection.execute(query)]

    def counts(self) -> dict[str, int]:
        by_status = sa.select(jobs.c.status, sa.func.count()).group_by(jobs.c.status)
        with self._database.read() as connection:
            return dict(connection.execute(by_status).all())

    def cancel(self, job_id: str) -> Job:
        """A job that has ended stays as it is."""
        with self._database.write() as connection:
            if _get(connection, job_id).status in UNFINISHED:
                self._end(connection, job_id, "cancelled")
            job = _get(connection, job_id)
        self._registry.blobs.sweep()
        return job

    def claim(self, kind: Kind = "refit") -> Job | None:
        """Take the oldest job that can run. A model's jobs of one kind run one at a time."""
        with self._database.read() as connection:
            if connection.scalar(_ANY_UNFINISHED, {"kind": kind}) is None:
                return None
        running = jobs.alias()
        busy = sa.select(running.c.model).where(
            running.c.status == "running", running.c.kind == kind
        )
        ready = jobs.select().where(
            jobs.c.kind == kind, jobs.c.status == "queued", jobs.c.model.not_in(busy)
        )
        abandoned = jobs.select().where(
            jobs.c.kind == kind,
            jobs.c.status == "running",
            jobs.c.lease_ends_at < self._database.now(),
        )
        with self._database.read() as connection:
            if not connection.scalar(sa.select(ready.exists() | abandoned.exists())):
                return None
        with self._database.write() as connection:
            # An owner that was paused while it renewed its lease still has the row locked.
            for row in connection.execute(abandoned.with_for_update(skip_locked=True)).all():
                self._note_crash(connection, _job(row), "it was killed or stopped answering")
            oldest = connection.execute(ready.order_by(jobs.c.created_at).limit(1)).first()
            if oldest is None:
                return None
            taken = {"status": "running", "attempt": oldest.attempt + 1, **self._lease()}
            connection.execute(jobs.update().where(jobs.c.id == oldest.id).values(taken))
            return _get(connection, oldest.id)

    def _lease(self) -> dict[str, sa.ColumnElement[float]]:
        return {"lease_ends_at": self._database.now() + self._settings.lease_seconds}

    def _fenced(self, connection: sa.Connection, job: Job, **changes: Any) -> Job:
        """Change the job and renew its lease, if this attempt still owns it."""
        mine = (jobs.c.id == job.id) & (jobs.c.attempt == job.attempt)
        update = jobs.update().where(mine, jobs.c.status == "running").returning(jobs)
        if row := connection.execute(update.values(**self._lease(), **changes)).first():
            return _job(row)
        raise Disowned

    def renew(self, job: Job) -> None:
        with self._database.write(exclusive=False) as connection:
            self._fenced(connection, job)

    def replan(self, job: Job, plan: str, needs: Collection[str]) -> None:
        """Change what the job does, and forget what it has done."""
        with self._database.write() as connection:
            self._fenced(connection, job, plan=plan, done=0)
            self._registry.blobs.hold(connection, job.id, needs)
            connection.execute(checkpoints.delete().where(checkpoints.c.job == job.id))

    def checkpoints(self, job: Job) -> dict[str, str]:
        with self._database.read() as connection:
            rows = connection.execute(checkpoints.select().where(checkpoints.c.job == job.id))
            return {row.step: row.outcome for row in rows}

    def save_step(
        self, job: Job, step: str, outcome: str, draft: Draft, done: int, total: int
    ) -> None:
        """Keep a finished step for any later attempt."""
        with self._registry.blobs.storing(draft) as connection:
            self._fenced(connection, job, done=done, total=total, crashes=0)
            self._registry.blobs.hold(connection, job.id, draft)
            connection.execute(checkpoints.insert().values(job=job.id, step=step, outcome=outcome))

    def succeed(
        self,
        connection: sa.Connection,
        job: Job,
        version: int,
        activated: bool,
        warnings: Sequence[ResultWarning],
    ) -> None:
        """End the job in the transaction that publishes its version, or undo that."""
        text = _WARNINGS_JSON.dump_json(tuple(warnings)).decode()
        self._fenced(connection, job, version=version, activated=activated, warnings=text)
        self._end(connection, job.id, "succeeded")

    def fail(self, job: Job, error: CoversetError) -> None:
        # A library's message may quote a row, and PostgreSQL's text cannot hold every string.
        detail = error.detail.encode(errors="replace").decode().replace("\0", "?")
        with self._database.write() as connection:
            self._fenced(connection, job)
            self._end_in_failure(connection, job, detail, error.code)

    def hand_back(self, job: Job) -> None:
        with self._database.write() as connection:
            self._fenced(connection, job, status="queued")

    def crashed(self, job: Job, reason: str) -> None:
        with self._database.write() as connection:
            self._note_crash(connection, self._fenced(connection, job), reason)

    def _note_crash(self, connection: sa.Connection, job: Job, reason: str) -> None:
        crashes = job.crashes + 1
        if crashes < _MOST_CRASHES_IN_A_ROW:
            again = {"status": "queued", "crashes": crashes}
            connection.execute(jobs.update().where(jobs.c.id == job.id).values(again))
            return
        error = (
            f"The job's worker died {crashes} times in a row; the last time, {reason}. "
            "The usual cause is too little memory: choose a smaller estimator or fewer rows."
        )
        self._end_in_failure(connection, job, error, "worker_died")

    def _end_in_failure(self, connection: sa.Connection, job: Job, error: str, code: str) -> None:
        self._end(connection, job.id, "failed", error=error, error_code=code)
        # Without the message, which may quote a row.
        with history.acting(job.actor, job.note):
            history.record(connection, job.model, "job_failed", job=job.id, error_code=code)

    def _end(self, connection: sa.Connection, job_id: str, status: Status, **changes: str) -> None:
        ended = {"status": status, "finished_at": time.time(), "plan": "", **changes}
        connection.execute(jobs.update().where(jobs.c.id == job_id).values(ended))
        connection.execute(checkpoints.delete().where(checkpoints.c.job == job_id))
        self._registry.blobs.release(connection, [job_id])
