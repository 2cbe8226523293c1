"""What the service does for a model by itself, whichever version is live."""

from dataclasses import dataclass
from datetime import datetime
from hashlib import blake2b
from typing import Annotated, Literal

import sqlalchemy as sa
from pydantic import BaseModel, Field, field_validator
from pydantic_core import from_json

from coverset.fields import NotBoolean, Options, PositiveCount
from coverset.storage.tables import policies

_DRAW_BYTES = 8


class Recalibrate(Options):
    every: PositiveCount = Field(250, description="New labels between two recalibrations.")
    window: Annotated[int, Field(ge=20, le=100_000), NotBoolean] = Field(
        1000, description="How many of the latest labelled rows to calibrate on."
    )
    random_sample: bool = Field(
        False, description="Declare that the rows with labels are picked at random."
    )
    keep: PositiveCount = Field(20, description="How many of its own versions to keep.")


class Refit(Options):
    on_alarm: bool = Field(False, description="Refit from feedback when the alarm is raised.")


class Policy(Options):
    """Each part is optional."""

    audit_rate: Annotated[float, Field(ge=0, le=1), NotBoolean] | None = Field(
        None, description="The share of rows with ids to label, whatever was decided for them."
    )
    recalibrate: Recalibrate | None = Field(
        None, description="Recalibrate on the latest labels, at a level that corrects itself."
    )
    refit: Refit | None = Field(None, description="When to train the model again.")

    @property
    def refits(self) -> bool:
        return self.refit is not None and self.refit.on_alarm

    @property
    def acts(self) -> bool:
        """Whether it makes versions."""
        return self.recalibrate is not None or self.refits

    @field_validator("recalibrate", "refit", mode="before")
    @classmethod
    def _from_text(cls, value: object) -> object:
        """A flag gives JSON as text."""
        return from_json(value) if isinstance(value, str) else value


class Outcome(BaseModel):
    """What a policy did last, or why it did nothing."""

    action: Literal["recalibrate", "refit"]
    status: Literal["live", "queued", "held_back", "skipped", "failed"]
    at: datetime
    reason: str | None = None
    version: int | None = None
    job: str | None = None


class Episode(BaseModel):
    """The refits that follow one alarm."""

    # Of the version that raised it.
    root: int
    # The first row of the drift: when it was served, its ledger and its position.
    since: tuple[float, int, int]
    rows_needed: int


class PolicyState(BaseModel):
    # The reason.
    paused: str | None = None
    last: Outcome | None = None
    last_refit: Outcome | None = None
    episode: Episode | None = None
    # An alarm on rows that were served up to then has had its refits.
    answered_until: float = 0


def read_state(connection: sa.Connection, name: str) -> PolicyState:
    text = connection.scalar(sa.select(policies.c.state).where(policies.c.model == name))
    return PolicyState.model_validate_json(text or "{}")


def change_state(connection: sa.Connection, name: str, **changes: object) -> None:
    """In an exclusive transaction."""
    text = read_state(connection, name).model_copy(update=changes).model_dump_json()
    connection.execute(policies.update().where(policies.c.model == name).values(state=text))


@dataclass(frozen=True)
class StoredPolicy:
    policy: Policy
    # A secret, so that no choice or pattern of ids can bear on which rows are audited.
    audit_key: bytes

    def audits(self, ids: list[str]) -> list[bool]:
        """Whether each id is picked. A higher rate picks all that a lower one does."""
        limit = int((self.policy.audit_rate or 0) * 256**_DRAW_BYTES)
        keyed, picks = blake2b(key=self.audit_key, digest_size=_DRAW_BYTES), []
        for row_id in ids:
            draw = keyed.copy()
            draw.update(row_id.encode())
            picks.append(int.from_bytes(draw.digest()) < limit)
        return picks


NO_POLICY = StoredPolicy(Policy(), b"")
