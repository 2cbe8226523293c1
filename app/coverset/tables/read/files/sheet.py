"""The table in a file: its names, its rows of data, and where each came from."""

import re
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from coverset.arrays import Floats, Ints
from coverset.errors import InvalidInput, quote, quote_some
from coverset.settings import Limits
from coverset.tables.read.amounts import Marks
from coverset.tables.read.binding import Header
from coverset.tables.read.builder import bad_cell, enforce_size
from coverset.tables.read.files.grid import Cells, Grid, is_filled, is_text, to_coded
from coverset.tables.read.files.header import count_titles
from coverset.tables.read.files.numbers import marks_shown_by, parse_numbers
from coverset.tables.source import Place, where
from coverset.tables.spelling import BadValue, Coded

# What pandas calls an index that has no name.
_NO_NAME = re.compile(r"\s*|Unnamed: 0(\.\d+)?|__index_level_\d+__")


class Sheet:
    """The rows below the header that are not blank. `rows` arguments choose among them."""

    def __init__(
        self, grid: Grid, header_row: int | None, subheaders: list[int], limits: Limits
    ) -> None:
        self.grid = grid
        self.subheaders = subheaders
        if header_row is None:
            self._start = count_titles(grid.top)
        else:
            self._start = max([header_row, *subheaders]) + 1
        names = grid.names if header_row is None else grid.header(header_row)
        self._columns = grid.columns(self._start, names)
        height = len(self._columns[0]) if self._columns else 0
        self.blank = np.arange(0) if grid.typed else self._find_blank(height)
        self._kept = np.delete(np.arange(height), self.blank) if len(self.blank) else None
        self.size = height - len(self.blank)
        if not self.size:
            raise InvalidInput("The file has no rows of data. Add at least one below the header.")
        enforce_size(limits, self.size, len(self._columns))
        self.header = self._make_header(names)

    def locate(self, row: int, rows: Ints | None = None) -> str:
        row = row if rows is None else int(rows[row])
        in_grid = self._start + (row if self._kept is None else int(self._kept[row]))
        place = self.grid.locate(in_grid)
        return Place(place, **where(place, row=row))

    def skipped(self) -> list[int]:
        """The grid's blank rows that may have been meant as rows of missing values."""
        if self._kept is None:
            return []
        blank, last = (self.blank + self._start).tolist(), self._start + int(self._kept[-1])
        return self.grid.meant_as_rows(blank, last, len(self._columns))

    def name(self, position: int) -> str:
        return self.header.names[position] if self.header.names else str(position + 1)

    def position(self, option: str, wanted: str) -> int:
        """The column that an option names, or gives the position of."""
        position = self.header.find(wanted)
        if position is None and re.fullmatch(r"[0-9]{1,9}", wanted.strip()):
            position = int(wanted) - 1
        if position is None or not 0 <= position < len(self._columns):
            names = self.header.names
            choice = f"one of {quote_some(names)}, or " if names else "as the file has no header, "
            raise InvalidInput(
                f"`{option}` is {quote(wanted)}, which is not a column. Give {choice}a position "
                f"from 1 to {len(self._columns)}.",
                field=option,
            )
        return position

    def cells(self, position: int, rows: Ints | None = None) -> Cells:
        if position in self.grid.flaws:
            row, problem = self.grid.flaws[position]
            raise bad_cell(self.locate(row), self.name(position), problem)
        if self._kept is not None:
            rows = self._kept if rows is None else self._kept[rows]
        column = self._columns[position]
        if rows is None:
            return column
        # Rows are in order, so this is the usual case of blank ones only at the end.
        return column.slice(0, len(rows)) if rows[-1] == len(rows) - 1 else column.take(rows)

    def coded(self, position: int, rows: Ints | None = None) -> Coded:
        return to_coded(self.cells(position, rows))

    def numbers(self, position: int, rows: Ints | None, marks: Marks) -> Floats:
        if position in self.grid.pointed:
            marks = Marks.of(".") if marks.fixed != "," else Marks(".", None, ".")
        return parse_numbers(self.cells(position, rows), marks)

    def explain(self, bad: BadValue, position: int, rows: Ints | None) -> InvalidInput:
        problem = bad.problem
        if bad.at == 0 and self.header.names is None:
            problem += " If this row holds names, set `header` to true."
        return bad_cell(self.locate(bad.at, rows), self.name(position), problem)

    def marks(self, positions: Sequence[int]) -> Marks:
        """What the first rows of these number columns say of the decimal mark."""
        top = [row for row in self.grid.top[self._start :] if len(row) >= len(self._columns) - 1]
        sample = list(zip_longest(*top, fillvalue=""))
        columns = (
            sample[at] for at in positions if at < len(sample) and is_text(self._columns[at])
        )
        return marks_shown_by(columns, self.grid.delimiter)

    def last_row(self, rows: Ints | None) -> list[object]:
        last = self.size - 1 if rows is None else int(rows[-1])
        last = last if self._kept is None else int(self._kept[last])
        return [column[last].as_py() for column in self._columns]

    def _find_blank(self, height: int) -> Ints:
        blank = np.arange(height)
        for column in self._columns:
            if not len(blank):
                break
            blank = blank[~is_filled(column if len(blank) == height else column.take(blank))]
        return blank

    def _make_header(self, names: list[str] | None) -> Header:
        first = next(iter(self.grid.top[self._start :]), [])
        suspects = set(range(len(self._columns))) - {at for at, c in enumerate(first) if c.strip()}
        empty = {
            at for at in suspects if not self.grid.typed and not is_filled(self._columns[at]).any()
        }
        nameless = {at for at, name in enumerate(names or ()) if _NO_NAME.fullmatch(name)}
        if names is not None:
            names = [
                f"column {at + 1}" if at in nameless else name if self.grid.typed else name.strip()
                for at, name in enumerate(names)
            ]
        header = Header(names, len(self._columns), loose=True, ordered=self.grid.ordered)
        header.empty, header.vectors = empty, self.grid.vectors
        # An index stands first in a table, and last in Parquet.
        leading = next((at for at in range(header.width) if at not in nameless), 0)
        header.reserved = {at for at in nameless if at < leading or at in empty or self.grid.typed}
        return header
