"""JSON Lines: one record on each line."""

from array import array
from collections.abc import Iterator
from itertools import chain
from typing import Any

import orjson
import pyarrow as pa

from coverset.errors import InvalidInput, quote
from coverset.settings import Limits
from coverset.tables.read.builder import enforce_size
from coverset.tables.read.files.grid import Cells, Grid, on_line, to_arrow
from coverset.tables.read.files.text import count_lines, lines_of
from coverset.tables.read.json.body import enforce_nesting, without_minus_infinity
from coverset.tables.read.json.rows import SCALARS

_PIECE_BYTES = 2**20


class JsonLinesGrid(Grid):
    typed = True
    ordered = False

    def __init__(self, data: bytes, limits: Limits) -> None:
        super().__init__()
        self._lines = array("q")
        self._limits = limits
        limits.enforce("max_rows", count_lines(data.rstrip(), 0), "rows")
        self._pieces: dict[str, list[Any]] = {}
        done = 0
        for records in self._decode(without_minus_infinity(data)):
            for name in dict.fromkeys(chain.from_iterable(records)):
                if name not in self._pieces:
                    enforce_size(limits, done + len(records), len(self._pieces) + 1)
                    self._pieces[name] = [pa.nulls(done, pa.float64())] if done else []
                    if done:
                        self.absent[len(self._pieces) - 1] = 0
            enforce_size(limits, done + len(records), len(self._pieces))
            for position, (name, pieces) in enumerate(self._pieces.items()):
                pieces.append(self._column(position, name, done, records))
            done += len(records)
        self.names = list(self._pieces)

    def columns(self, start: int, header: list[str] | None) -> list[Cells]:
        return [_join(pieces) for pieces in self._pieces.values()]

    def locate(self, row: int) -> str:
        return on_line(self._lines[row])

    def _decode(self, data: bytes) -> Iterator[list[dict[str, Any]]]:
        records, size = [], 0
        for number, line in enumerate(lines_of(data, 0), 1):
            if line.isspace():
                continue
            if len(line) > _PIECE_BYTES and line.count(b",") > _PIECE_BYTES:
                self._limits.enforce("max_columns", line.count(b","), "values on one line")
            try:
                record = orjson.loads(line)
            except orjson.JSONDecodeError as error:
                raise InvalidInput(
                    f"The JSON on line {number} is not valid: {error.msg}. Write one whole "
                    "object on each line, in UTF-8, with null for a missing value.",
                    line=number,
                ) from None
            if type(record) is not dict:
                raise InvalidInput(
                    f"The JSON on line {number} is not an object of values by name.", line=number
                )
            self._lines.append(number)
            records.append(record)
            size += len(line)
            if size > _PIECE_BYTES:
                yield records
                records, size = [], 0
        if records:
            yield records

    def _column(self, position: int, name: str, start: int, records: list[dict[str, Any]]) -> Any:
        try:
            values = [record[name] for record in records]
        except KeyError:
            row = [name in record for record in records].index(False)
            self.absent.setdefault(position, start + row)
            values = [record.get(name) for record in records]
        if not set(map(type, values)) <= SCALARS:
            enforce_nesting(values, 0, self._limits)
            row = [type(value) in SCALARS for value in values].index(False)
            problem = f"{quote(values[row])} is not a single value."
            self.flaws.setdefault(position, (start + row, problem))
            values = [None] * len(values)
        if {int, float}.intersection(map(type, values)):
            self.pointed.add(position)
        return to_arrow(values)[0]


def _join(pieces: list[Any]) -> Cells:
    """One column from pieces that may each have been given another type."""
    types = {piece.type for piece in pieces if piece.null_count < len(piece)} or {pa.float64()}
    if len(types) > 1:
        return pa.chunked_array([to_arrow([v for piece in pieces for v in piece.to_pylist()])[0]])
    kind = types.pop()
    return pa.chunked_array([piece.cast(kind) for piece in pieces])
