"""Rows that came as JSON."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, NoReturn

import numpy as np

from coverset.arrays import Floats
from coverset.errors import InvalidInput, quote
from coverset.settings import Limits
from coverset.tables.read.binding import Header
from coverset.tables.read.builder import LARGEST, NUMBER_RANGE, TableBuilder, bad_cell, enforce_size
from coverset.tables.read.json.body import LazyRows, enforce_nesting
from coverset.tables.read.json.rows import (
    BAD_ROW,
    SCALARS,
    Key,
    RowPlan,
    gather_columns,
    takes_string,
)
from coverset.tables.read.kinds import InferringSource
from coverset.tables.read.labels import match_json_labels
from coverset.tables.read.side_lists import (
    attach_side_lists,
    check_length,
    checked_weights,
    listed_weights,
)
from coverset.tables.schema import Column, Label, Schema
from coverset.tables.source import Reading, entries_of, where
from coverset.tables.spelling import Coded, category_text
from coverset.tables.table import Table

_FEW_ROWS = 16
_PIECE_CELLS = 2**16
# The object, the list of rows and the row.
_CELL_DEPTH = 3
_LOCATE_ROW = entries_of("rows")
_LOCATE_RECORD = entries_of("records")


def _plan_for_records(schema: Schema) -> RowPlan:
    return RowPlan(schema, [None if c.kind == "ignored" else c.name for c in schema.columns], None)


def _plans_for_rows(schema: Schema) -> Callable[[tuple[str, ...] | None, int], RowPlan]:
    @lru_cache(maxsize=8)
    def plan(names: tuple[str, ...] | None, width: int) -> RowPlan:
        return RowPlan(schema, Header(names, width).bind(schema), width)

    return plan


class JsonSource(InferringSource):
    """`rows` or `records` as the JSON decoder gave them, and the lists sent beside them."""

    # The weights, and the column that held them.
    _weights: tuple[Floats, str | None] | None = None

    def __init__(
        self,
        limits: Limits,
        *,
        rows: Any = None,
        records: Any = None,
        columns: Sequence[str] | None = None,
        labels: Sequence[Any] | None = None,
        groups: Sequence[Any] | None = None,
        ids: Sequence[str] | None = None,
        u: Sequence[float] | None = None,
    ) -> None:
        if (rows is None) == (records is None):
            raise InvalidInput("Send either `rows` (lists) or `records` (objects), and not both.")
        self._limits = limits
        self._labels, self._groups, self._ids, self._u = labels, groups, ids, u
        self._header: Header | None = None
        self._group_column: str | None = None
        self._gathered: list[list[Floats | Coded] | None] | None = None
        self._names = None if columns is None else self._check_names(columns, records)
        self._locate = _LOCATE_ROW if records is None else _LOCATE_RECORD
        data = self._rows = rows if records is None else records
        first = data[0] if type(data) is list and data else self._first_of_lazy()
        if type(first) is not (list if records is None else dict) or not first:
            self._refuse_shape(0, first)
        self._first: Any = first
        width = len(first if columns is None else columns)
        # None for records.
        self._width = width if records is None else None
        count = len(data)
        if (
            count > limits.max_rows
            or width > limits.max_columns
            or count * width > limits.max_cells
        ):
            enforce_size(limits, count, width)

    def read(
        self, schema: Schema, classes: Sequence[Label] = (), *, new_classes: bool = False
    ) -> Reading:
        rows = self._rows
        if self._header is not None and (self._header.assigned or self._header.reserved):
            plan = self._plan_as_inferred(schema, self._header)
        elif self._width is None:
            plan = schema.derive(_plan_for_records)
        else:
            plan = schema.derive(_plans_for_rows)(self._names, self._width)
        values = plan.pack_few(rows) if type(rows) is list and len(rows) <= _FEW_ROWS else None
        if values is None:
            reading = self._read_carefully(schema, self._with_own_keys(schema, plan))
        else:
            reading = Reading(Table(schema, values, {}), self._locate)
        reading.classes = tuple(classes)
        if self._labels is not None:
            check_length("labels", self._labels, len(rows))
            reading.labels, reading.classes = match_json_labels(
                self._labels, classes, self._limits, new_classes=new_classes
            )
        if self._groups is not None or self._ids is not None or self._u is not None:
            attach_side_lists(reading, len(rows), self._groups, self._ids, self._u)
            reading.group_column = self._group_column
        if self._weights is not None:
            reading.weights, reading.weight_column = self._weights
        return reading

    def take_weights(self, listed: Sequence[float] | None, column: str | None) -> None:
        if listed is not None:
            self._weights = listed_weights(listed, len(self._rows)), None
        if column is None or (position := self._columns(None).find(column)) is None:
            return
        self._columns(None).reserved.add(position)
        if listed is None:
            cells = self._sample(position, None)
            if isinstance(cells, Coded):
                at = next(at for at, cell in enumerate(cells.values) if isinstance(cell, str))
                problem = f"{quote(cells.values[at])} is a string. Send a weight without quotes."
                raise bad_cell(self._locate(cells.first_row(at)), column, problem)
            self._weights = checked_weights(cells, column, self._locate), column

    def take_groups_from(self, name: str) -> None:
        header = self._columns(None)
        if (position := header.find(name)) is None:
            return
        header.reserved.add(position)
        if self._groups is not None:
            return
        cells = self._sample(position, Column(name, "category"))
        assert isinstance(cells, Coded)
        texts = cells.texts(category_text)
        if "" in texts:
            place = self._locate(cells.first_row(texts.index("")))
            raise bad_cell(place, name, "the group is missing. Give each row one.")
        self._groups = [texts[code] for code in cells.codes.tolist()]
        self._group_column = name

    def _plan_as_inferred(self, schema: Schema, header: Header) -> RowPlan:
        positions = header.bind(schema)
        if self._width is not None or header.names is None:
            return RowPlan(schema, positions, self._width)
        return RowPlan(schema, [None if at is None else header.names[at] for at in positions], None)

    def _with_own_keys(self, schema: Schema, plan: RowPlan) -> RowPlan:
        """Records may name their columns as the training frame did, where the model does not."""
        if self._width is not None or all(key is None or key in self._first for key in plan.keys):
            return plan
        try:
            header = Header(list(self._first), len(self._first), ordered=False)
            return self._plan_as_inferred(schema, header)
        except InvalidInput:
            return plan

    def _read_carefully(self, schema: Schema, plan: RowPlan) -> Reading:
        enforce_size(self._limits, len(self._rows), len(schema.columns))
        builder = TableBuilder(schema, len(self._rows), self._locate)
        for start, rows in self._pieces():
            try:
                plan.fill(builder, start, rows)
            except BAD_ROW:
                keyed = zip(schema.columns, plan.keys, strict=True)
                self._explain([(c, key) for c, key in keyed if key is not None], [(start, rows)])
        table, warnings = builder.finish()
        return Reading(table, self._locate, warnings=warnings)

    def _pieces(self) -> Iterator[tuple[int, list[Any]]]:
        """Rows of the right type and width, in pieces that are quick to work through."""
        data, start = self._rows, 0
        if isinstance(data, LazyRows):
            pieces = data.pieces()
        else:
            step = _PIECE_CELLS // len(data[0]) + 1
            pieces = (data[at : at + step] for at in range(0, len(data), step))
        shape = dict if self._width is None else list
        for rows in pieces:
            if set(map(type, rows)) != {shape} or (
                shape is list and set(map(len, rows)) != {self._width}
            ):
                for row, cells in enumerate(rows, start):
                    if type(cells) is not shape or (shape is list and len(cells) != self._width):
                        self._refuse_shape(row, cells)
            yield start, rows
            start += len(rows)

    def _first_of_lazy(self) -> object:
        data, field = self._rows, "rows" if self._locate is _LOCATE_ROW else "records"
        if isinstance(data, LazyRows) and (piece := next(data.pieces())):
            return piece[0]
        if isinstance(data, list | LazyRows):
            raise InvalidInput(f"`{field}` is empty. Send at least one row.", field=field)
        enforce_nesting(data, 1, self._limits)
        example = "[[1.5, 2.0]]" if field == "rows" else '[{"age": 31}]'
        raise InvalidInput(
            f"`{field}` is {quote(data)}. Send a list, such as {example}.", field=field
        )

    @staticmethod
    def _check_names(columns: Sequence[str], records: object) -> tuple[str, ...]:
        if records is not None:
            problem = "goes with `rows`. Records carry their own names."
        elif not columns:
            problem = "is empty. Name each column, or leave it out."
        elif len(set(columns)) < len(columns):
            twice = Counter(columns).most_common(1)[0][0]
            problem = f"names {quote(twice)} twice. Name each column once."
        else:
            return tuple(columns)
        raise InvalidInput(f"`columns` {problem}", field="columns")

    def _refuse_shape(self, row: int, cells: object) -> NoReturn:
        enforce_nesting(cells, _CELL_DEPTH - 1, self._limits)
        place = self._locate(row)
        if self._locate is _LOCATE_RECORD:
            fix = "Send an object of values by column name, or send lists as `rows`."
        elif type(cells) is list and cells:
            other = "rows[0] has" if self._names is None else "`columns` names"
            raise InvalidInput(
                f"{place} has {len(cells)} values, but {other} {self._width}. "
                "Send a value for each column, with null for a missing one.",
                **where(place),
            )
        else:
            fix = "Send each row as a list of values, as in [[1.5, 2.0]], or objects as `records`."
        raise InvalidInput(f"{place} is {quote(cells)}. {fix}", **where(place))

    def _explain(
        self, columns: list[tuple[Column, Key]], pieces: Iterable[tuple[int, list[Any]]]
    ) -> NoReturn:
        """Find and report the cell that a quicker pass tripped over."""
        for start, rows in pieces:
            for row, cells in enumerate(rows, start):
                for column, key in columns:
                    self._check_cell(row, cells, key, column)
        raise AssertionError("every cell passed the checks that one of them had failed")

    def _check_cell(self, row: int, cells: Any, key: Key, column: Column) -> None:
        if isinstance(key, str) and key not in cells:
            raise InvalidInput(
                f"{self._locate(row)} lacks the column {quote(key)}. "
                "Add it, with null if the value is missing.",
                **where(self._locate(row), column=key),
            )
        cell = cells[key]
        if type(cell) not in SCALARS:
            enforce_nesting(cell, _CELL_DEPTH, self._limits)
            problem = "is not a single value. Send a number, a string, a boolean or null."
        elif column.kind == "number" and isinstance(cell, str) and not takes_string(column, cell):
            problem = "is a string. Send a number without quotes, or null for a missing value."
        elif isinstance(cell, int | float) and not abs(cell) <= LARGEST:
            problem = f"is out of range. {NUMBER_RANGE}"
        else:
            return
        raise bad_cell(self._locate(row), column.name, f"{quote(cell)} {problem}")

    def _columns(self, schema: Schema | None) -> Header:
        if self._header is None:
            if self._width is None:
                names: dict[str, None] = {}
                for _, records in self._pieces():
                    names.update(dict.fromkeys(chain.from_iterable(records)))
                    enforce_size(self._limits, len(self._rows), len(names))
                self._header = Header(list(names), len(names), ordered=False)
            else:
                self._header = Header(self._names, self._width)
        return self._header

    def _sample(self, position: int, known: Column | None) -> Floats | Coded:
        header = self._columns(None)
        keys: Sequence[Key] = range(self._width) if self._width else header.names or ()
        if self._gathered is None:
            self._gathered = gather_columns(self._pieces(), keys)
        pieces = self._gathered[position]
        if pieces is None:
            column = Column(header.names[position] if header.names else f"x{position}", "text")
            self._explain([(column, keys[position])], self._pieces())
        as_strings = known is not None and known.takes_strings
        if not as_strings and not any(isinstance(piece, Coded) for piece in pieces):
            return np.concatenate(pieces)  # type: ignore[arg-type]
        if not all(isinstance(piece, Coded) for piece in pieces):
            key = keys[position]
            return Coded.of([row[key] for _, rows in self._pieces() for row in rows])
        return Coded.join(pieces)  # type: ignore[arg-type]

    def _is_number(self, value: Label) -> bool:
        return not isinstance(value, str)
