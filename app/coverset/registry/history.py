"""What happened to each model, who did it, and why."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import orjson
import sqlalchemy as sa
from pydantic import BaseModel, Field, field_validator

from coverset.fields import Options
from coverset.registry import queries
from coverset.storage.database import Database
from coverset.storage.tables import events, outbox

# The actors that are no key.
LOCAL, MANIFEST, POLICY = "local", "manifest", "policy"
CURSOR_PATTERN = r"^[0-9]{1,9}$"
_LONGEST_NOTE = 2000


class Noted(Options):
    note: str | None = Field(
        None, max_length=_LONGEST_NOTE, description="Why, in your words. The history keeps it."
    )

    @field_validator("note")
    @classmethod
    def _storable(cls, note: str | None) -> str | None:
        if note and "\0" in note:
            raise ValueError("it may not hold the character NUL")
        return note or None


@dataclass(frozen=True)
class Author:
    actor: str = LOCAL
    note: str | None = None


_author = ContextVar("author", default=Author())  # noqa: B039


def author() -> Author:
    return _author.get()


@contextmanager
def acting(actor: str, note: str | None = None) -> Iterator[None]:
    """Events that are recorded and jobs that are submitted within are this actor's."""
    token = _author.set(Author(actor, note))
    try:
        yield
    finally:
        _author.reset(token)


@contextmanager
def noting(note: str | None) -> Iterator[None]:
    with acting(author().actor, note):
        yield


def record(connection: sa.Connection, model: str, type: str, **fields: Any) -> None:
    """Add an event in the transaction that makes it true.

    The fields go to the log and the webhook, so none may hold anything of a row.
    """
    head = {"id": uuid.uuid4().hex, "type": type, "at": datetime.now(UTC), "model": model}
    body = orjson.dumps(head | vars(author()) | fields, option=orjson.OPT_UTC_Z).decode()
    new = events.insert().values(model=model, type=type, body=body).returning(events.c.number)
    connection.execute(outbox.insert().values(event=connection.scalar(new), attempts=0))


class Event(BaseModel, extra="allow"):
    """Besides the first six fields, an event has only those of its type."""

    id: str
    type: str
    at: datetime
    model: str
    actor: str = Field(description="A key's short hash, `policy`, `manifest` or `local`.")
    note: str | None
    version: int | None = None
    alias: str | None = None
    previous: int | None = Field(None, description="The version that the alias pointed at.")
    base_version: int | None = None
    activated: bool | None = None
    held_back: str | None = Field(None, description="Why the version did not go live.")
    policy: dict[str, Any] | None = None
    job: str | None = None
    error_code: str | None = None
    live: bool | None = Field(None, description="Whether the alarm is the live version's.")
    causes: list[str] | None = None
    statistic: float | None = None
    coverage: float | None = None
    target: float | None = None
    labelled: int | None = None


class History(BaseModel):
    events: list[Event]
    next: str | None = Field(description="Send it as `after`, for older events. Null at the end.")


def read(
    database: Database, model: str, type: str | None, limit: int, after: str | None
) -> History:
    """The newest first. A model's history outlasts it."""
    own = events.select().where(events.c.model == model)
    query = own.order_by(events.c.number.desc()).limit(limit + 1)
    if type is not None:
        query = query.where(events.c.type == type)
    if after is not None:
        query = query.where(events.c.number < int(after))
    with database.read() as connection:
        rows = connection.execute(query).all()
        if not rows and not connection.scalar(sa.select(own.exists())):
            queries.require_model(connection, model)
    return History(
        events=[Event.model_validate_json(row.body) for row in rows[:limit]],
        next=str(rows[limit - 1].number) if len(rows) > limit else None,
    )
