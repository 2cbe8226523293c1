"""The columns that a model takes."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, Literal, TypeVar

Label = str | int | float | bool

Kind = Literal["number", "category", "text", "date", "ignored"]
DateOrder = Literal["day_first", "month_first"]

EPOCH = datetime(1970, 1, 1)

_Derived = TypeVar("_Derived")


def spell(value: Label) -> str:
    """The one text form of a value, so that 4, 4.0 and a file's `4` agree."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


@dataclass(frozen=True)
class Column:
    """One input column.

    A `number` column takes booleans as 0 and 1, and has `categories` only where the model
    encodes its numbers as such. A `category` column holds strings that the model has a list of,
    and a `text` column any string. A `date` column holds seconds since 1970, by the clock that
    its cells were written in. An `ignored` column keeps its position and is never read.
    """

    name: str
    kind: Kind = "number"
    categories: tuple[str, ...] | tuple[float, ...] = ()
    takes_missing: bool = True
    takes_unseen: bool = True
    # False for a column that is read only to group rows by.
    feature: bool = True
    # Where the model has no names, what the header of its labelled rows called this column.
    usual_name: str | None = None
    # What the labelled rows settled, so that a single row is read as they were: the unit of numbers
    # that came as text (empty for none), their decimal mark, and the order within a date.
    unit: str | None = None
    decimal: str | None = None
    date_order: DateOrder | None = None

    @property
    def holds_strings(self) -> bool:
        return self.kind in ("category", "text")

    @property
    def takes_strings(self) -> bool:
        """Whether callers send it strings, as they do for dates."""
        return self.kind in ("category", "text", "date")

    def is_like(self, other: "Column") -> bool:
        """Whether a cell of one means the same in the other."""
        if self.unit and other.unit and self.unit != other.unit:
            return False
        return self.kind == other.kind or (self.holds_strings and other.holds_strings)

    def spell_number(self, cell: float) -> str:
        if self.kind != "date":
            return spell(cell)
        return (EPOCH + timedelta(seconds=cell)).isoformat().removesuffix("T00:00:00")

    def describe(self) -> str:
        return f"a {self.kind} column" + (f" in {self.unit}" if self.unit else "")


class Logit(Column):
    """A number column that takes −∞, or any number below the range, as the range's least."""


@dataclass(frozen=True)
class Schema:
    """Columns in order. `named` is false where the names are our own: x0, x1 and so on."""

    columns: tuple[Column, ...]
    named: bool = True

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    @cached_property
    def _derived(self) -> dict[object, Any]:
        return {}

    def derive(self, build: Callable[["Schema"], _Derived]) -> _Derived:
        """`build(self)`, worked out once and kept for as long as this schema is."""
        derived: _Derived | None = self._derived.get(build)
        if derived is None:
            derived = self._derived[build] = build(self)
        return derived

    def __reduce__(self) -> tuple[type["Schema"], tuple[tuple[Column, ...], bool]]:
        # What was derived stays behind: not all of it can be pickled.
        return Schema, (self.columns, self.named)
