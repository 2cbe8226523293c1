"""Fills a table from any source, and holds its cells to the schema."""

from collections.abc import Callable, Iterable

import numpy as np

from coverset.arrays import Floats
from coverset.errors import InvalidInput, ResultWarning, quote, quote_some
from coverset.settings import Limits
from coverset.tables.read.amounts import Marks, has_known_unit, is_missing, read_amounts
from coverset.tables.read.dates import read_dates
from coverset.tables.schema import Column, Label, Logit, Schema, spell
from coverset.tables.source import where
from coverset.tables.spelling import BadValue, Coded, Vocabulary, category_text
from coverset.tables.table import Table

# Trees compare in float32, where anything larger is infinite.
LARGEST = float(np.finfo(np.float32).max)
NUMBER_RANGE = f"Send a finite number within ±{LARGEST:.1e}, or a missing value."
ALL_MASKED = "the logit of every class is -inf. At least one must be finite."


def enforce_size(limits: Limits, rows: int, columns: int) -> None:
    limits.enforce("max_rows", rows, "rows")
    limits.enforce("max_columns", columns, "columns")
    limits.enforce("max_cells", rows * columns, "cells")


def bad_cell(place: str, column: str, problem: str) -> InvalidInput:
    return InvalidInput(
        f"{place}, column {quote(column)}: {problem}", **where(place, column=column)
    )


def takes_as_amounts(column: Column, texts: Iterable[str]) -> bool:
    """Whether a number column reads these as amounts. One that had no unit needs it throughout."""
    return column.unit is not None or all(is_missing(t) or has_known_unit(t) for t in texts)


class Rules:
    """What a schema asks of cells, in the form that is quickest to check."""

    def __init__(self, schema: Schema) -> None:
        read = [(at, c) for at, c in enumerate(schema.columns) if c.kind != "ignored"]
        self.numbers = [at for at, column in read if column.kind == "number"]
        self.dates = [at for at, column in read if column.kind == "date"]
        self.vocabularies = {
            at: Vocabulary([spell(category) for category in column.categories])
            for at, column in read
            if column.holds_strings
        }
        self.listed_numbers = {
            at: frozenset(column.categories)
            for at, column in read
            if column.kind == "number" and column.categories
        }
        self.logits = [at for at, column in read if isinstance(column, Logit)]
        self.required = [at for at, column in read if not column.takes_missing]


def _unit_dropped(name: str, unit: str) -> ResultWarning:
    message = (
        f"The numbers of column {quote(name)} were read as they stand, without {quote(unit)}. "
        "The model records no unit for it, so check that it learnt from numbers in this one."
    )
    return ResultWarning("unit_dropped", message, {"column": name})


class TableBuilder:
    """Numbers go straight into `values`, and the rest through the `put` methods."""

    def __init__(self, schema: Schema, rows: int, locate: Callable[[int], str]) -> None:
        self.values: Floats = np.full((rows, len(schema.columns)), np.nan)
        self._schema = schema
        self._rules = schema.derive(Rules)
        self._locate = locate
        self._unseen: dict[int, dict[str, int]] = {}
        # The units that came with the cells of columns that have none.
        self._units: dict[int, str] = {}

    def put_strings(
        self, position: int, start: int, cells: Coded, missing: frozenset[str] = frozenset()
    ) -> None:
        """Fill a string column from row `start` on. An unknown text in `missing` is missing."""
        column = self._schema.columns[position]
        vocabulary = self._rules.vocabularies[position]
        unseen = self._unseen.setdefault(position, {})

        def code(value: Label | None) -> float:
            if value is None:
                return np.nan
            text = spell(value)
            known = vocabulary.find(text, missing)
            if known is not None:
                return known
            if text.strip() in missing:
                return np.nan
            if column.kind == "category":
                text = category_text(text)
            return unseen.setdefault(text, len(column.categories) + len(unseen))

        self._put(position, start, cells, [code(value) for value in cells.values])

    def put_dates(self, position: int, start: int, cells: Coded) -> None:
        column = self._schema.columns[position]
        try:
            seconds, _ = read_dates(cells.texts(), column.date_order)
        except BadValue as bad:
            raise self._explain(bad, position, start, cells) from None
        self._put(position, start, cells, seconds)

    def put_amounts(self, position: int, start: int, cells: Coded, marks: Marks) -> None:
        """Fill a number column from numbers, and from strings such as $1,250."""
        column = self._schema.columns[position]
        unit = column.unit or self._units.get(position)
        try:
            amounts = read_amounts(cells.strings(), unit, column.decimal, marks)
        except BadValue as bad:
            raise self._explain(bad, position, start, cells) from None
        if amounts.unit and not column.unit:
            self._units[position] = amounts.unit
        pairs = zip(cells.values, amounts.numbers, strict=True)
        self._put(position, start, cells, [n if isinstance(v, str) else v for v, n in pairs])

    def _put(self, position: int, start: int, cells: Coded, numbers: list[float | None]) -> None:
        distinct = np.array(numbers, dtype=np.float64)
        self.values[start : start + len(cells.codes), position] = distinct[cells.codes]

    def _explain(self, bad: BadValue, position: int, start: int, cells: Coded) -> InvalidInput:
        place = self._locate(start + cells.first_row(bad.at))
        return bad_cell(place, self._schema.names[position], bad.problem)

    def finish(self) -> tuple[Table, list[ResultWarning]]:
        unseen = {position: tuple(texts) for position, texts in self._unseen.items() if texts}
        table = Table(self._schema, self.values, unseen)
        if self.values.size:
            self._floor_logits()
            self._check_range()
            self._check_missing()
        warnings = [_unit_dropped(self._schema.names[at], unit) for at, unit in self._units.items()]
        for position in sorted(unseen.keys() | self._rules.listed_numbers.keys()):
            column, cells = self._schema.columns[position], self.values[:, position]
            if column.kind == "category":
                row = int(np.argmax(cells >= len(column.categories)))
                warnings.append(self._report_unseen(column, row, list(unseen[position])))
            elif column.kind == "number":
                rows = np.flatnonzero(~np.isin(cells, column.categories) & ~np.isnan(cells))
                if len(rows):
                    numbers = list(dict.fromkeys(cells[rows].tolist()))
                    warnings.append(self._report_unseen(column, int(rows[0]), numbers))
        return table, warnings

    def _floor_logits(self) -> None:
        if (logits := self._rules.logits) and np.fmin.reduce(self.values.ravel()) < -LARGEST:
            floored = self.values[:, logits] = np.maximum(self.values[:, logits], -LARGEST)
            if (masked := floored.max(axis=1) == -LARGEST).any():
                place = self._locate(int(np.argmax(masked)))
                raise InvalidInput(f"{place}: {ALL_MASKED}", **where(place))

    def _check_range(self) -> None:
        flat = self.values.ravel()
        if np.fmax.reduce(flat) > LARGEST or np.fmin.reduce(flat) < -LARGEST:
            first = int(np.argmax((flat > LARGEST) | (flat < -LARGEST)))
            row, position = divmod(first, self.values.shape[1])
            problem = f"{flat[first]} is out of range. {NUMBER_RANGE}"
            raise bad_cell(self._locate(row), self._schema.names[position], problem)

    def _check_missing(self) -> None:
        required = self._rules.required
        if required and np.isnan(self.values.min()):
            missing = np.isnan(self.values)[:, required]
            if missing.any():
                row, at = divmod(int(np.argmax(missing)), len(required))
                problem = "the value is missing, which this model cannot take. Fill it in."
                raise bad_cell(self._locate(row), self._schema.names[required[at]], problem)

    def _report_unseen(self, column: Column, row: int, values: list[Label]) -> ResultWarning:
        place = self._locate(row)
        if not column.takes_unseen:
            raise bad_cell(
                place,
                column.name,
                f"the model has not seen {quote(values[0])} and refuses new categories. "
                f"Use one of {quote_some(column.categories)}.",
            )
        return ResultWarning(
            "unseen_category",
            f"Column {quote(column.name)} holds {quote_some(values)}, which the model has not "
            f"seen (first at {place}). Coverage may be lower on such rows.",
            where(place, column=column.name),
        )
