"""JSON Lines: one record on each line."""

from array import array
from collections.abc import Iterator
from itertools import chain
from typing import Any

import orjson
import pyarrow as pa

from coverset.errors import InvalidInput, UnsupportedFormat, quote
from coverset.settings import Limits
from coverset.tables.read.builder import enforce_size
from coverset.tables.read.files.grid import Cells, Grid, is_vector, on_line, to_arrow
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
        if done == 1 and _is_document(records[0]):
            raise UnsupportedFormat(
                "The file is one JSON document. Send JSON Lines, with an object on each line, or "
                "send the rows to this route's path without `/file`."
            )
        self.names = list(self._pieces)
        columns = [self._join(at, pieces) for at, pieces in enumerate(self._pieces.values())]
        self._columns = self.spread(columns, limits)

    def columns(self, start: int, header: list[str] | None) -> list[Cells]:
        return self._columns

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
            if (lists := _as_vectors(values)) is not None:
                return lists
            row = [type(value) in SCALARS for value in values].index(False)
            problem = f"{quote(values[row])} is not a single value."
            self.flaws.setdefault(position, (start + row, problem))
            values = [None] * len(values)
        if {int, float}.intersection(map(type, values)):
            self.pointed.add(position)
        return to_arrow(values)[0]

    def _join(self, position: int, pieces: list[Any]) -> Cells:
        """One column from pieces that may each have been given another type."""
        types = {piece.type for piece in pieces if piece.null_count < len(piece)} or {pa.float64()}
        if len(types) == 1:
            kind = types.pop()
            return pa.chunked_array(
                [p if p.type == kind else pa.nulls(len(p), kind) for p in pieces]
            )
        if any(map(is_vector, types)):
            self.flaws.setdefault(position, (0, "it holds both lists and single values."))
        return pa.chunked_array([to_arrow([v for piece in pieces for v in piece.to_pylist()])[0]])


def _as_vectors(values: list[Any]) -> Any:
    try:
        lists = pa.array(values)
        return lists.cast(pa.list_(pa.float64())) if is_vector(lists.type) else None
    except (pa.ArrowException, OverflowError):
        return None


def _is_document(record: dict[str, Any]) -> bool:
    """Whether an object holds a whole table, in one of the layouts that pandas and APIs write."""
    if record.keys() == {"outputs"}:
        return False
    nested = [
        type(value) is dict or (type(value) is list and _as_vectors([value]) is None)
        for value in record.values()
    ]
    if any(nested) and SCALARS.isdisjoint(map(type, record.values())):
        return True
    tables = (record.get(key) for key in ("data", "rows", "records"))
    return any(type(rows) is list and rows and type(rows[0]) not in SCALARS for rows in tables)
