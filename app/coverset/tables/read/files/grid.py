"""A file's cells, before anything is known of its columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coverset.arrays import Bools
from coverset.errors import ResultWarning
from coverset.settings import Limits
from coverset.tables.read.builder import enforce_size
from coverset.tables.schema import spell
from coverset.tables.source import Place
from coverset.tables.spelling import Coded

# A pyarrow ChunkedArray: of strings, plain or as a dictionary, or of numbers or booleans.
Cells = Any

# How many rows are looked at to find the header and the decimal mark.
TOP_ROWS = 100


class Grid:
    """Rows count from 0 at the start of the file, titles and blank rows included."""

    # Whether the format itself tells strings from numbers, and has a missing value.
    typed = False
    # Whether columns have an order, which the keys of records do not.
    ordered = True
    # What separates the cells of a text file.
    delimiter: str | None = None

    def __init__(self) -> None:
        # Set where the format keeps names apart from rows. Otherwise they are among `top`.
        self.names: list[str] | None = None
        self.top: list[list[str]] = []
        # Columns with a row that cannot be read, which matters only if they are needed.
        self.flaws: dict[int, tuple[int, str]] = {}
        # Columns that some record has no key for, with the first such row.
        self.absent: dict[int, int] = {}
        # Columns in which some cells were stored as numbers, and so have a decimal point.
        self.pointed: set[int] = set()
        # The columns that each column of lists was spread over.
        self.vectors: dict[str, range] = {}
        self.warnings: list[ResultWarning] = []

    def header(self, row: int) -> list[str]:
        """The names in this row of `top`, with one for each column."""
        return self.top[row]

    def spread(self, columns: list[Cells], limits: Limits) -> list[Cells]:
        """Replace each column of lists by a column for each entry, if all are equally long."""
        names: list[str] = []
        flat: list[Cells] = []
        moved = {}
        for position, (name, cells) in enumerate(zip(self.names or (), columns, strict=True)):
            moved[position] = len(flat)
            if not is_vector(cells.type):
                parts = {name: cells}
            elif (lengths := pc.list_value_length(cells).drop_null()) and (
                (width := pc.min(lengths).as_py()) and width == pc.max(lengths).as_py()
            ):
                enforce_size(limits, len(cells), len(flat) + width)
                self.vectors[name] = range(len(flat), len(flat) + width)
                parts = {
                    f"{name}[{at}]": pc.list_element(cells, at).cast(pa.float64(), safe=False)
                    for at in range(width)
                }
            else:
                self.flaws.setdefault(position, (0, "its lists are not all of one length."))
                parts = {name: pa.chunked_array([pa.nulls(len(cells), pa.float64())])}
            names += parts
            flat += parts.values()
        self.names = names
        self.flaws = {moved[at]: flaw for at, flaw in self.flaws.items()}
        self.absent = {moved[at]: row for at, row in self.absent.items()}
        self.pointed = {moved[at] for at in self.pointed}
        return flat

    def columns(self, start: int, header: list[str] | None) -> list[Cells]:
        """The columns from row `start` on."""
        raise NotImplementedError

    def locate(self, row: int) -> str:
        return Place(f"row {row + 1}")

    def meant_as_rows(self, blank: list[int], last: int, width: int) -> list[int]:
        """Those blank rows that may be rows of missing values, given the last that is not blank."""
        return [row for row in blank if row < last]


def cell_text(value: object) -> str:
    """A cell of a workbook or of JSON Lines, as a CSV file would spell it."""
    if value is None:
        return ""
    return spell(value) if isinstance(value, str | int | float) else str(value)


def to_arrow(values: Sequence[object]) -> tuple[Any, bool]:
    """Python values as one array, and whether that took spelling fractions as text."""
    types = set(map(type, values)) - {type(None)}
    try:
        if types == {int}:
            return pa.array(values, pa.int64()), False
        if types <= {int, float}:
            return pa.array(values, pa.float64()), False
    except (OverflowError, pa.ArrowInvalid):
        pass  # Integers too long for the type keep their digits as text.
    if types == {bool}:
        return pa.array(values, pa.bool_()), False
    if types != {str}:
        spelt = [None if value is None else cell_text(value) for value in values]
        pointed = any(type(value) is float and not value.is_integer() for value in values)
        return pa.array(spelt, pa.large_string()), pointed
    return pa.array(values, pa.large_string()), False


def is_text(cells: Cells) -> bool:
    return bool(pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type))


def is_vector(kind: pa.DataType) -> bool:
    """Whether cells of this type are lists of numbers."""
    lists = pa.ListType | pa.LargeListType | pa.FixedSizeListType
    numbers = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean)
    return isinstance(kind, lists) and any(test(kind.value_type) for test in numbers)


def is_filled(cells: Cells) -> Bools:
    """Which cells hold more than spaces."""
    if is_text(cells):
        filled = pc.binary_length(pc.utf8_trim_whitespace(cells)).cast(pa.bool_()).fill_null(False)
    else:
        filled = cells.is_valid()
    return np.asarray(filled.to_numpy(), dtype=bool)


def to_coded(cells: Cells) -> Coded:
    values = None
    if pa.types.is_dictionary(cells.type):
        merged = cells.combine_chunks()
        values, cells = merged.dictionary, pa.chunked_array([merged.indices])
    encoded = pc.dictionary_encode(cells, null_encoding="encode").combine_chunks()
    distinct = encoded.dictionary if values is None else values.take(encoded.dictionary)
    return Coded(
        [value if value == value else None for value in distinct.to_pylist()],
        encoded.indices.to_numpy().astype(np.int64),
    )


def on_line(line: int) -> Place:
    return Place(f"line {line}", line=line)
