"""The input that a scikit-learn model expects, and how to build it from a table."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from coverset.tables.table import Table

Form = Literal["array", "frame", "documents", "dicts"]
Dtype = Literal["float64", "float32", "object", "category", "unread", "integer", "boolean"]


@dataclass(frozen=True)
class Slot:
    """How one column is handed over."""

    dtype: Dtype = "float64"
    # What the model knows a missing cell by, where that is not NaN. It is the only item.
    marker: tuple[Any, ...] = ()
    # The categories of a pandas categorical, in the model's order.
    levels: tuple[Any, ...] = ()


NUMBER = Slot()
UNREAD = Slot("unread")


@dataclass(frozen=True)
class InputFormat:
    form: Form
    slots: tuple[Slot, ...]
    names: tuple[str, ...] | None = None

    @cached_property
    def _all_numbers(self) -> bool:
        return all(slot in (NUMBER, UNREAD) for slot in self.slots)

    @cached_property
    def _unread(self) -> list[int]:
        return [position for position, slot in enumerate(self.slots) if slot == UNREAD]

    def build(self, table: Table) -> Any:
        """The rows as the model takes them: a copy, since steps with `copy=False` write to it."""
        if self._all_numbers and self.form in ("array", "frame"):
            values = table.values[:, : len(self.slots)].copy()
            values[:, self._unread] = 0
            if self.form == "array":
                return values
            return pd.DataFrame(values, columns=self.names, copy=False)
        columns = [_cells(table, position, slot) for position, slot in enumerate(self.slots)]
        if self.form == "documents":
            return columns[0]
        if self.form == "array":
            return np.column_stack(columns)
        names = self.names or range(len(columns))
        if self.form == "dicts":
            return [
                {name: cell for name, cell in zip(names, row, strict=True) if cell == cell}
                for row in zip(*columns, strict=True)
            ]
        # The dtype is stated, or pandas would infer one that depends on the other rows.
        series = (pd.Series(cells, dtype=cells.dtype, copy=False) for cells in columns)
        return pd.DataFrame(dict(zip(names, series, strict=True)), copy=False)


def _cells(table: Table, position: int, slot: Slot) -> Any:
    if slot.dtype == "unread":
        return np.zeros(len(table))
    cells: NDArray[Any] = table.cells(position)
    if slot.dtype == "category":
        levels = pd.Index(slot.levels)
        codes = levels.astype(object).get_indexer(pd.Index(cells, dtype=object))
        return pd.Categorical.from_codes(codes, categories=levels)
    if slot.dtype in ("integer", "boolean"):
        # For a step that tells 1 from 1.0 and from True. Any other number stays as it is.
        kind = int if slot.dtype == "integer" else bool
        return np.array([kind(c) if c == c and kind(c) == c else c for c in cells.tolist()], object)
    cells = cells.astype(slot.dtype)
    cells[np.isnan(table.values[:, position])] = slot.marker[0] if slot.marker else np.nan
    return cells
