"""Rows that were typed before, read again for what may be another model."""

from collections.abc import Callable, Sequence

import numpy as np

from coverset.arrays import Floats
from coverset.errors import InvalidInput, ResultWarning, quote
from coverset.settings import Limits
from coverset.tables.read.binding import Header
from coverset.tables.read.builder import TableBuilder
from coverset.tables.read.kinds import InferringSource
from coverset.tables.read.labels import match_json_labels
from coverset.tables.schema import Column, Label, Schema
from coverset.tables.source import Reading
from coverset.tables.spelling import Coded
from coverset.tables.table import Table


def _another_kind(column: Column) -> InvalidInput:
    return InvalidInput(
        f"Column {quote(column.name)} was not {column.describe()} for these rows. "
        "Upload them instead.",
        column=column.name,
    )


class TableSource(InferringSource):
    """A table without ignored columns, and its labels. Each reading carries `warnings`."""

    def __init__(
        self,
        table: Table,
        labels: Sequence[Label],
        locate: Callable[[int], str],
        warnings: Sequence[ResultWarning],
        limits: Limits,
    ) -> None:
        self._table, self._labels, self._locate = table, labels, locate
        self._warnings, self._limits = warnings, limits
        self._header = Header(table.schema.names, len(table.schema.columns), ordered=False)

    def read(
        self, schema: Schema, classes: Sequence[Label] = (), *, new_classes: bool = False
    ) -> Reading:
        builder = TableBuilder(schema, len(self._table), self._locate)
        for at, position in enumerate(self._header.bind(schema)):
            if position is None:
                continue
            cells = self._sample(position, schema.columns[at])
            if isinstance(cells, Coded):
                builder.put_strings(at, 0, cells)
            else:
                builder.values[:, at] = cells
        table, unseen = builder.finish()
        labels, extended = match_json_labels(
            self._labels, classes, self._limits, new_classes=new_classes
        )
        return Reading(table, self._locate, labels, extended, warnings=[*self._warnings, *unseen])

    def take_groups_from(self, name: str) -> None:
        """These rows hold only the columns that a model reads."""

    def take_weights(self, listed: Sequence[float] | None, column: str | None) -> None:
        if listed is not None:
            raise InvalidInput("`from_feedback` brings its own rows. Leave out `weights`.")

    def _columns(self, schema: Schema | None) -> Header:
        return self._header

    def _sample(self, position: int, known: Column | None) -> Floats | Coded:
        cells = self._table.cells(position)
        column = self._table.schema.columns[position]
        if known and known.kind != "ignored" and not column.is_like(known):
            raise _another_kind(known)
        if column.holds_strings:
            return Coded.of(cells.tolist())
        return np.ascontiguousarray(cells, np.float64)

    def _is_number(self, value: Label) -> bool:
        return False
