"""What the service needs of a model."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol, cast

from coverset.arrays import Floats
from coverset.errors import InvalidInput
from coverset.tables.schema import Label, Schema
from coverset.tables.source import where
from coverset.tables.table import Table

# Names a row as its sender would find it.
Locator = Callable[[int], str]


class BlackBox(Protocol):
    """One model, or the K models of a refit. Safe to call from several threads.

    A table may have columns after the model's own, and strings in those that the model ignores.
    """

    @property
    def n_models(self) -> int: ...

    @property
    def nbytes(self) -> int:
        """Roughly the memory that it holds."""

    @property
    def seconds_per_row(self) -> float | None:
        """Roughly what a row costs. None where a call is too slow for the event loop."""

    def probabilities(self, table: Table) -> Floats:
        """A C-ordered array of shape (models, rows, classes).

        A class that a model never saw has probability 0.
        """


class LogitBox(BlackBox, Protocol):
    """A model that answers with raw scores, whose softmax can underflow before a temperature."""

    def logits(self, table: Table) -> Floats:
        """Shape (1, rows, classes)."""


@dataclass(frozen=True)
class Member:
    """One fitted scikit-learn model, as it is stored."""

    skops: bytes
    # Its program for the compiled engine; without one, `obstacle` names the step that prevents it.
    program: bytes | None
    obstacle: str | None = None
    # The share of each learner in it, where a named estimator chose them.
    chosen: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Inspected:
    """A model file that passed the checks."""

    classes: tuple[Label, ...]
    member: Member
    # The classifier's class name.
    name: str
    # A few made-up rows that the model accepts, under its schema.
    sample: Table

    @property
    def schema(self) -> Schema:
        return self.sample.schema


class BadRow(Exception):
    """A row of a table that the black box cannot take. The caller knows how to name the row."""

    def __init__(self, row: int, reason: str) -> None:
        super().__init__(row, reason)
        self.row = row
        self.reason = reason


def outputs_of(
    box: BlackBox, table: Table, locate: Locator, first_row: int = 0, *, logits: bool = False
) -> Floats:
    """Shape (models, rows, classes)."""
    try:
        return cast(LogitBox, box).logits(table) if logits else box.probabilities(table)
    except BadRow as bad:
        place = locate(first_row + bad.row)
        raise InvalidInput(f"{place}: {bad.reason}", **where(place)) from None
