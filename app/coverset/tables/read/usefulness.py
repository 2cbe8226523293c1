"""Signs that a column cannot help a model."""

import re

import numpy as np

from coverset.arrays import Floats
from coverset.tables.read.guessing import ENOUGH_ROWS, FEW_LEVELS, hardly_repeat
from coverset.tables.schema import Column
from coverset.tables.spelling import Coded

AN_ID = "an id"
COUNTER = "a row counter"
_ID_NAME = re.compile(r"(^|[\W_])(?i:id|uuid|index)$|[a-z](Id|ID)$|^(?i:id)[\W_]")


def why_useless(column: Column, cells: Floats | Coded) -> str | None:
    if isinstance(cells, Coded):
        return _why_useless_strings(column, cells)
    present = cells[~np.isnan(cells)]
    if not len(present):
        return "empty"
    if len(present) < len(cells):
        return _why_sparse(len(present), len(cells))
    if present.min() == present.max():
        return "constant"
    if len(cells) < ENOUGH_ROWS or not np.array_equal(cells, np.floor(cells)):
        return None
    steps = np.mean(cells[1:] == cells[:-1] + 1)
    named_as_id = _ID_NAME.search(column.name)
    if steps < 0.9 and not named_as_id:
        return None
    distinct = len(np.unique(cells))
    if named_as_id and distinct > max(len(cells) / 2, ENOUGH_ROWS - 1) and steps < 1:
        # An index of 0 to 100 is a measurement, but one that never repeats is a key.
        is_index = column.name.lower().endswith("index")
        return AN_ID if distinct == len(cells) or not is_index else None
    restarting = steps >= 0.9 and distinct > max(len(cells) / 3, 3 * FEW_LEVELS)
    return COUNTER if steps == 1 or restarting else None


def _why_useless_strings(column: Column, cells: Coded) -> str | None:
    counts = zip(cells.values, cells.counts(), strict=True)
    filled = sum(count for value, count in counts if value is not None)
    if not filled:
        return "empty"
    distinct = len(column.categories) or len(set(cells.values) - {None})
    if distinct == 1:
        return "constant" if filled == len(cells.codes) else _why_sparse(filled, len(cells.codes))
    return AN_ID if column.kind == "category" and hardly_repeat(distinct, filled) else None


def _why_sparse(filled: int, rows: int) -> str | None:
    return "empty but for one cell" if filled == 1 and rows >= ENOUGH_ROWS else None
