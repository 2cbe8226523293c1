"""Decoded JSON rows to floats. This is the hot path of the service."""

import math
import struct
from collections.abc import Callable, Iterable, Sequence
from itertools import starmap
from operator import itemgetter
from typing import Any

import numpy as np

from coverset.arrays import Floats
from coverset.tables.read.amounts import Marks, is_missing
from coverset.tables.read.builder import LARGEST, Rules, TableBuilder, takes_as_amounts
from coverset.tables.read.dates import readings
from coverset.tables.schema import Column, Schema
from coverset.tables.spelling import Coded

# Where a row keeps a cell: a position in a list, or a name in a record.
Key = int | str

# How the packers below say that a row is not as expected. The caller then finds out why.
BAD_ROW = (struct.error, LookupError, TypeError, ValueError, OverflowError)

SCALARS = frozenset({str, int, float, bool, type(None)})

_NAN = math.nan
_FLOAT = np.dtype(np.float64)


def _getter(keys: Sequence[Key]) -> Callable[[Any], Sequence[Any]]:
    if len(keys) > 1:
        return itemgetter(*keys)
    return lambda row: [row[key] for key in keys]


def takes_string(column: Column, text: str) -> bool:
    """Whether a number column reads a string, as it does $12."""
    return takes_as_amounts(column, [text]) and (column.unit is not None or not is_missing(text))


class RowPlan:
    """How to read a schema's columns from rows that keep them at `keys`."""

    def __init__(self, schema: Schema, keys: Sequence[Key | None], width: int | None) -> None:
        """`width` is the length of each row, or None for records."""
        rules = schema.derive(Rules)
        self.keys = keys
        self.width = width
        self._size = len(keys)
        self._pack = struct.Struct(f"{len(keys)}d").pack
        self._ignored = [at for at, key in enumerate(keys) if key is None]
        self._get = _getter([key for key in keys if key is not None])
        self._numbers = rules.numbers
        self._number_keys: list[Any] = [keys[at] for at in rules.numbers]
        self._get_numbers = _getter(self._number_keys)
        self._pack_numbers = struct.Struct(f"{len(rules.numbers)}d").pack
        self._all_numbers = len(rules.numbers) == len(keys)
        # Whether each row is already just the numbers, in order.
        self._bare = self._all_numbers and width is not None and list(keys) == list(range(width))
        self._codes: list[tuple[int, dict[Any, int | None]]] = [
            (at, {None: None, **vocabulary.exact}) for at, vocabulary in rules.vocabularies.items()
        ]
        self._listed = list(rules.listed_numbers.items())
        self._required = rules.required
        self._dates = rules.dates
        self._columns = schema.columns
        self._reworked = bool(self._ignored or self._codes or self._listed or self._dates)

    def pack_few(self, rows: list[Any]) -> Floats | None:
        """The values of a few ordinary rows, or None if any needs a closer look."""
        packed = bytearray()
        width = self.width
        try:
            for row in rows:
                if (type(row) is not list or len(row) != width) if width else type(row) is not dict:
                    return None
                cells = row if self._bare else self._get(row)
                if self._reworked:
                    cells = list(cells)
                    for at in self._ignored:
                        cells.insert(at, 0.0)
                    for at, codes in self._codes:
                        cells[at] = codes[cells[at]]
                    for at in self._dates:
                        cells[at], other_way = readings(cells[at])
                        if cells[at] is None or cells[at] != other_way:
                            return None
                    for at, listed in self._listed:
                        if cells[at] not in listed:
                            return None
                try:
                    # One call that checks every cell's type, size and finiteness.
                    norm = math.hypot(*cells)
                except TypeError:
                    if None in [cells[at] for at in self._required]:
                        return None
                    norm = math.hypot(*[cell for cell in cells if cell is not None])
                    cells = [_NAN if cell is None else cell for cell in cells]
                if not norm <= LARGEST:
                    return None
                for at in self._ignored:
                    cells[at] = _NAN  # type: ignore[index]
                packed += self._pack(*cells)
        except BAD_ROW:
            return None
        return np.ndarray((len(rows), self._size), _FLOAT, packed)

    def fill(self, builder: TableBuilder, start: int, rows: list[Any]) -> None:
        """Put any number of well-shaped rows into a table. Raises one of `BAD_ROW`."""
        block = builder.values[start : start + len(rows)]
        try:
            block[:, slice(None) if self._all_numbers else self._numbers] = self.numbers(rows)
        except struct.error:
            self._fill_amounts(builder, start, rows)
        for at, _ in self._codes:
            builder.put_strings(at, start, self._coded(at, rows))
        for at in self._dates:
            builder.put_dates(at, start, self._coded(at, rows))

    def _coded(self, at: int, rows: list[Any]) -> Coded:
        cells = list(map(itemgetter(self.keys[at]), rows))
        if not _are_scalars(cells):
            raise TypeError
        return Coded.of(cells)

    def _fill_amounts(self, builder: TableBuilder, start: int, rows: list[Any]) -> None:
        """The number columns, of which some hold strings."""
        for at in self._numbers:
            cells, column = self._coded(at, rows), self._columns[at]
            if not all(takes_string(column, v) for v in cells.values if isinstance(v, str)):
                raise TypeError
            builder.put_amounts(at, start, cells, Marks())

    def numbers(self, rows: list[Any]) -> Floats:
        """The number columns alone, with NaN for null."""
        cells = rows if self._bare else list(map(self._get_numbers, rows))
        pack, nulls = self._pack_numbers, 0
        try:
            packed = list(starmap(pack, cells))
        except struct.error:
            packed = []
            for row in cells:
                try:
                    packed.append(pack(*row))
                except struct.error:
                    nulls += row.count(None)
                    packed.append(pack(*[_NAN if cell is None else cell for cell in row]))
        numbers = np.frombuffer(b"".join(packed)).reshape(len(rows), len(self._numbers))
        if np.count_nonzero(np.isnan(numbers)) != nulls:
            raise ValueError
        return numbers


def gather_columns(
    pieces: Iterable[tuple[int, list[Any]]], keys: Sequence[Key]
) -> list[list[Floats | Coded] | None]:
    """Every column in one pass, piece by piece. None for one with a bad or absent cell."""
    columns: list[list[Floats | Coded] | None] = [[] for _ in keys]
    for _, rows in pieces:
        for position, (key, column) in enumerate(zip(keys, columns, strict=True)):
            if column is not None:
                try:
                    column.append(_floats_or_coded(list(map(itemgetter(key), rows))))
                except BAD_ROW:
                    columns[position] = None
    return columns


def _floats_or_coded(cells: list[Any]) -> Floats | Coded:
    try:
        return np.frombuffer(struct.pack(f"{len(cells)}d", *cells))
    except struct.error:
        if not _are_scalars(cells):
            raise
    return Coded.of(cells) if str in set(map(type, cells)) else np.array(cells, dtype=np.float64)


def _are_scalars(cells: list[Any]) -> bool:
    types = set(map(type, cells))
    if float in types and not all(math.isfinite(c) for c in cells if type(c) is float):
        return False
    return types <= SCALARS
