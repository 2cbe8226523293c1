"""CSV and TSV."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from coverset.errors import InvalidInput, ResultWarning, quote
from coverset.settings import Limits
from coverset.tables.read.files.grid import TOP_ROWS, Cells, Grid, is_filled, on_line
from coverset.tables.read.files.numbers import is_number
from coverset.tables.read.files.text import count_lines, lines_of
from coverset.tables.source import where

# On a tie the earlier one wins, since commas also stand inside numbers.
_DELIMITERS = "\t;,|"
_SEP_LINE = re.compile(rb'"?sep=([^\r\n"\x80-\xff])"?[,;\t]*(\r\n?|\n)')
_QUOTED = re.compile(r'"[^"]*"')
_DECIMAL_COMMA = re.compile(r"\s*[+-]?\d+(,\d+)?\s*")
_SAMPLE_BYTES = 2**18
_FEWEST_SAMPLED_ROWS = 20
_BLOCK_BYTES = 2**22

# The standard library's default is smaller than a cell of free text can be.
csv.field_size_limit(2**31 - 1)


class DelimitedGrid(Grid):
    delimiter: str

    def __init__(self, data: bytes, limits: Limits) -> None:
        super().__init__()
        self._data, self._limits = data, limits
        sep_line = _SEP_LINE.match(data)
        self._first_byte = sep_line.end() if sep_line else 0
        lines = _sample_lines(data)
        self.delimiter = sep_line[1].decode() if sep_line else _choose_delimiter(lines)
        cuts = [line.count(self.delimiter) for line in lines]
        limits.enforce("max_columns", max(cuts, default=0) + 1, "columns")
        padded = sum(line.count(f"{self.delimiter} ") for line in lines)
        self._padded = padded > sum(cuts) / 2
        self._quoted = b'"' in data
        # Where each row of `top` starts, and where the last one ends.
        self._offsets = [self._first_byte]
        for cells, _, end in islice(self._records(self._first_byte), TOP_ROWS):
            limits.enforce("max_columns", len(cells), "columns")
            self.top.append(cells)
            self._offsets.append(end)
            if end > _SAMPLE_BYTES and len(self.top) >= _FEWEST_SAMPLED_ROWS:
                break
        self._one_line_each = not self._quoted
        self._first_lines: list[int] = []

    def header(self, row: int) -> list[str]:
        """R writes no name over its row names, which are never the same twice."""
        names = self.top[row]
        below = [cells for cells in self.top[row + 1 :] if any(map(str.strip, cells))]
        firsts = [cells[0] for cells in below]
        if {len(cells) for cells in below} != {len(names) + 1} or len(set(firsts)) < len(firsts):
            return names
        if not any(cells[-1].strip() for cells in below):
            return names
        # A decimal comma also makes a cell too many, so the first must look like a row's name.
        quoted = self._data.startswith(b'"', self._offsets[row + 1])
        counting = firsts in ([str(at + n) for n in range(len(firsts))] for at in (0, 1))
        worded = not any(map(is_number, firsts))
        if not quoted and (len(firsts) == 1 or not (counting or worded or self.delimiter != ",")):
            return names
        message = (
            "The header is one cell short, so the first cell of each row, such as "
            f"{quote(firsts[0])}, was taken for the row's name and passed over."
        )
        self.warnings.append(ResultWarning("row_names_skipped", message))
        return ["", *names]

    def columns(self, start: int, header: list[str] | None) -> list[Cells]:
        offset = self._offsets[start]
        rows = [row for row in self.top[start:] if any(map(str.strip, row))]
        first = header or (rows[0] if rows else [""])
        width = max(len(row) for row in [first, *rows])
        body = memoryview(self._data)[offset:]
        lines = count_lines(self._data, offset)
        if not lines:
            return [pa.chunked_array([], pa.string())] * width
        self._limits.enforce("max_cells", lines * width, "cells")
        if not self._quoted:
            self._limits.enforce("max_rows", lines - self._trailing_blank_lines(), "rows")
        if self._quoted and re.search(
            rf'{re.escape(self.delimiter)} +"'.encode(), body[:_SAMPLE_BYTES]
        ):
            self._padded = True
        if self._padded and self._quoted:
            body = self._without_padding(offset)
        columns = self._parse(body, width, start, len(first))
        self._one_line_each = len(columns[0]) == lines
        if not self._one_line_each:
            self._check_quotes()
        if self._padded and not self._quoted:
            columns = [pc.ascii_ltrim(column, " ") for column in columns]
        self._check_widths(columns, start, first, header is not None)
        return columns[: len(first)]

    def locate(self, row: int) -> str:
        if row < len(self._offsets) or self._one_line_each:
            known = min(row, len(self._offsets) - 1)
            before = count_lines(self._data[: self._offsets[known]], 0)
            return on_line(before + row - known + 1)
        return on_line(self._first_lines[row])

    def meant_as_rows(self, blank: list[int], last: int, width: int) -> list[int]:
        if self._one_line_each:
            known = min(blank[0], len(self._offsets) - 1)
            lines = enumerate(lines_of(self._data, self._offsets[known]), known)
            wanted = set(blank)
            bare = {row for row, line in lines if row in wanted and line.isspace()}
        else:
            records = enumerate(self._records(self._first_byte))
            bare = {row for row, (cells, _, _) in records if len(cells) <= 1}
        # In a file of one column, an empty line is all that a missing value leaves.
        return [row for row in blank if row not in bare or (width == 1 and row < last)]

    def _records(
        self, offset: int, *, strict: bool = False
    ) -> Iterator[tuple[list[str], int, int]]:
        """Each record's cells, first line and end offset. Slow, but it knows where it is."""
        end = offset

        def decoded() -> Iterator[str]:
            nonlocal end
            for line in lines_of(self._data, offset):
                end += len(line)
                yield line.decode()

        reader = csv.reader(
            decoded(), delimiter=self.delimiter, skipinitialspace=self._padded, strict=strict
        )
        line = first = count_lines(self._data[:offset], 0) + 1
        try:
            for cells in reader:
                yield cells, line, end
                line = first + reader.line_num
        except UnicodeDecodeError:
            line = first + reader.line_num
            raise InvalidInput(
                f"The text on line {line} is not UTF-8. Save the file "
                "as UTF-8, or name its `encoding`, such as cp1252.",
                field="encoding",
                line=line,
            ) from None
        except csv.Error:
            raise InvalidInput(
                f"A quoted cell that starts on line {line} is not closed where the cell ends. "
                'Close it, and write a quote inside a cell as "".',
                line=line,
            ) from None

    def _check_quotes(self) -> None:
        """A quote left open must not swallow the rows after it. Also notes where rows start."""
        if not self._first_lines:
            records = self._records(self._first_byte, strict=True)
            self._first_lines = [line for _, line, _ in records]

    def _trailing_blank_lines(self) -> int:
        tail = self._data[-_SAMPLE_BYTES:]
        return max(count_lines(tail, len(tail.rstrip(b" \t\r\n,;"))) - 1, 0)

    def _without_padding(self, offset: int) -> memoryview:
        """Arrow would take a quote after a space for text, and split the cell."""
        text = io.StringIO()
        writer = csv.writer(text, delimiter=self.delimiter)
        writer.writerows(cells for cells, _, _ in self._records(offset))
        self._check_quotes()
        return memoryview(text.getvalue().encode())

    def _parse(self, body: memoryview, width: int, start: int, expected: int) -> list[Cells]:
        """Every cell as text. Those that a short row lacks are null."""
        parse = pyarrow.csv.ParseOptions(
            delimiter=self.delimiter,
            newlines_in_values=self._quoted,
            ignore_empty_lines=False,
            pad_short_rows=True,
        )
        convert = pyarrow.csv.ConvertOptions(default_column_type=pa.string())
        # Blocks hold many rows, however wide: each costs a little for every column.
        block = max(_BLOCK_BYTES, width * 2**12)
        names = list(map(str, range(width)))
        for size in (block, min(len(body) + block, 2**31 - 1)):
            read = pyarrow.csv.ReadOptions(
                column_names=names, block_size=size, use_threads=len(body) > size
            )
            try:
                table = pyarrow.csv.read_csv(pa.BufferReader(body), read, parse, convert)
            except pa.ArrowInvalid as error:
                # One cell longer than a block is the only failure that a second try cures.
                if "straddl" not in str(error):
                    break
            else:
                return list(table.columns)
        for row, (cells, line, _) in enumerate(self._records(self._first_byte, strict=True)):
            if row >= start and len(cells) > width:
                self._refuse_width(on_line(line), len(cells), expected)
        raise InvalidInput("The file cannot be read as CSV. Save it again as CSV in UTF-8.")

    def _check_widths(
        self, columns: list[Cells], start: int, first: list[str], is_header: bool
    ) -> None:
        """A row with too few or too many cells may have them in the wrong columns."""
        needed = len(first)
        while needed > 1 and is_header and not first[needed - 1].strip():
            needed -= 1
        if not columns[needed - 1].null_count and len(columns) == len(first):
            return
        wrong = np.zeros(len(columns[0]), dtype=bool)
        short = np.flatnonzero(columns[needed - 1].is_null().to_numpy())
        for column in columns[:needed] if len(short) else ():
            wrong[short] |= is_filled(column.take(short))
        for column in columns[len(first) :]:
            wrong |= is_filled(column)
        if wrong.any():
            row = int(np.argmax(wrong))
            cells = sum(column[row].is_valid for column in columns)
            self._refuse_width(self.locate(start + row), cells, len(first))

    def _refuse_width(self, place: str, cells: int, expected: int) -> NoReturn:
        raise InvalidInput(
            f"The table has {expected} columns, but {place} has {cells}. Give each row a cell "
            f"for every column, and put quotes around a cell that holds {self.delimiter!r}.",
            **where(place),
        )


def _sample_lines(data: bytes) -> list[str]:
    """The first lines that are not blank, without what is in quotes."""
    sample = bytearray()
    for count, line in enumerate(islice(lines_of(data, 0), TOP_ROWS)):
        if len(sample) > _SAMPLE_BYTES and count >= _FEWEST_SAMPLED_ROWS:
            break
        sample += line
    text = _QUOTED.sub("q", sample.decode(errors="replace"))
    return [line for line in text.replace("\r", "\n").split("\n") if line.strip()]


def _choose_delimiter(lines: list[str]) -> str:
    """The one that cuts the most lines into equally many cells."""

    def agreement(delimiter: str) -> int:
        counts = [line.count(delimiter) for line in lines]
        usual, times = max(
            Counter(filter(None, counts)).items(), key=lambda pair: pair[::-1], default=(0, 0)
        )
        # A title may be longer than the table, but then the table still ends the sample.
        return times if 2 * times >= len(lines) or counts[-2:] == [usual, usual] else 0

    best = max(_DELIMITERS, key=agreement)
    if best != "," and agreement(best):
        return best
    is_one_column = len(lines) > 1 and "," not in lines[0]
    return ";" if is_one_column and all(map(_DECIMAL_COMMA.fullmatch, lines[1:])) else ","
