"""Typed rows, in the one form that every engine reads."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from coverset.arrays import Bools, Floats, Ints
from coverset.tables.schema import Schema


@dataclass(slots=True)
class Table:
    """Rows as one writable, C-ordered float64 matrix of shape (rows, columns).

    NaN is a missing cell, and fills an ignored column. A cell of a string column is a position
    in `levels(column)`: the column's own categories, then the other strings in these rows.
    """

    schema: Schema
    values: Floats
    unseen: dict[int, tuple[str, ...]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.values)

    def levels(self, position: int) -> tuple[str | float, ...]:
        return self.schema.columns[position].categories + self.unseen.get(position, ())

    def take(self, rows: slice | Ints | Bools) -> "Table":
        return Table(self.schema, self.values[rows], self.unseen)

    def cells(self, position: int) -> NDArray[np.object_] | Floats:
        """One column's values: floats, or strings with None for a missing cell."""
        column = self.values[:, position]
        if not self.schema.columns[position].holds_strings:
            return column
        levels = np.array([*self.levels(position), None], dtype=object)
        return levels[np.nan_to_num(column, nan=-1).astype(np.int64)]
