"""What the service needs of rows, however the caller sent them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol, Self, Unpack

from coverset.arrays import Bools, Floats, Ints
from coverset.errors import Location, ResultWarning
from coverset.tables.schema import Column, Kind, Label, Schema
from coverset.tables.table import Table


class Place(str):
    """A row as a message names it, which also knows its `Location`."""

    location: Location

    def __new__(cls, text: str, **location: Unpack[Location]) -> Self:
        place = super().__new__(cls, text)
        place.location = location
        return place


def where(place: str, **more: Unpack[Location]) -> Location:
    """The location of what a `locate` gave. Plain words, such as "a stored row", have none."""
    return (place.location | more) if isinstance(place, Place) else more


def entries_of(name: str) -> Callable[[int], Place]:
    """The `locate` of a JSON list."""
    return lambda row: Place(f"{name}[{row}]", field=name, row=row)


@dataclass(slots=True)
class Reading:
    """Typed rows, with one entry per row in each list that the caller sent beside them."""

    table: Table
    # Names a row of `table` as its sender would find it: "rows[3]", "line 5". See `where`.
    locate: Callable[[int], str]
    # Positions in `classes`.
    labels: Ints | None = None
    classes: tuple[Label, ...] = ()
    groups: list[str] | None = None
    # The name of the column that they came from.
    group_column: str | None = None
    ids: list[str] | None = None
    u: Floats | None = None
    weights: Floats | None = None
    weight_column: str | None = None
    warnings: list[ResultWarning] = field(default_factory=list)
    # Shape (rows, classes): the labels that `outputs` left out, if it left out any.
    unlisted: Bools | None = None


class Source(Protocol):
    def read(
        self, schema: Schema, classes: Sequence[Label] = (), *, new_classes: bool = False
    ) -> Reading:
        """Type the rows by `schema`, and match any labels to `classes`.

        With `new_classes`, other labels follow `classes` in sorted order instead of being
        refused. May be called again with another schema.
        """

    def infer_schema(
        self,
        exclude: Sequence[str] = (),
        known: Schema | None = None,
        excluded_before: Sequence[str] = (),
        ignored: Sequence[str] = (),
        kinds: Mapping[str, Kind] | None = None,
    ) -> tuple[Schema, list[ResultWarning]]:
        """Choose the columns to train a new model on, without those in `exclude`.

        Those of `known` come first and keep their order, spelling and kind, and it names the
        columns of rows that came without names. Other columns that cannot help become `ignored`,
        like those so listed. Those in `excluded_before` are left out too, but need not be there.
        `kinds` overrules all but the leaving out, for those of its columns that are there.
        """

    def take_groups_from(self, name: str) -> None:
        """Before any reading: make this column the groups and no feature, if the rows have it."""

    def sent_names(self, schema: Schema) -> Sequence[str]:
        """What the sender calls its columns, if anything."""

    def take_weights(self, listed: Sequence[float] | None, column: str | None) -> None:
        """Before any reading: weigh the rows by `listed`, or else by `column` if they have it.
        That column is no feature either way."""

    def header_names(self, schema: Schema) -> dict[str, str]:
        """What the sender calls each of the columns that it binds to `schema` by position."""

    def free_names(self, schema: Schema) -> Sequence[str | None]:
        """The name, if it has one, of each of the sender's columns that holds no labels or ids."""

    def infer_column(self, name: str, schema: Schema) -> Column:
        """Describe, as a number or category that is no feature, a column that `schema` lacks
        or ignores. Rows that came without names carry such columns after the schema's own."""
