"""Rows that came as a file."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coverset.arrays import Bools, Floats, Ints
from coverset.errors import InvalidInput, ResultWarning, quote, quote_some
from coverset.settings import Limits
from coverset.tables.csv_output import without_guards
from coverset.tables.read.amounts import Marks, is_missing
from coverset.tables.read.binding import Header
from coverset.tables.read.builder import TableBuilder, bad_cell, enforce_size, takes_as_amounts
from coverset.tables.read.encodings import charset_of
from coverset.tables.read.files.detect import open_grid
from coverset.tables.read.files.formats.excel import ExcelGrid
from coverset.tables.read.files.grid import Cells, is_text
from coverset.tables.read.files.header import find_header, find_subheaders
from coverset.tables.read.files.numbers import AmbiguousNumber, is_number
from coverset.tables.read.files.sheet import Sheet
from coverset.tables.read.kinds import InferringSource
from coverset.tables.read.labels import NO_LABEL, match_file_labels, missing_labels
from coverset.tables.read.side_lists import attach_side_lists, checked_weights, listed_weights
from coverset.tables.schema import Column, Label, Schema, spell
from coverset.tables.source import Reading, where
from coverset.tables.spelling import MISSING, BadValue, Coded, category_text, missing_spellings

_TOTAL = re.compile(r"(?i)\s*(grand )?(totals?|sum)\s*:?\s*")
# Columns go into the row-major table a cache line at a time.
_COLUMNS_AT_ONCE = 8


class FileSource(InferringSource):
    """A table in a file, and the lists sent beside it."""

    def __init__(
        self,
        data: bytes,
        limits: Limits,
        options: Mapping[str, Any],
        filename: str | None = None,
        content_type: str | None = None,
    ) -> None:
        """`options` are those of `FileOptions`, and any `*_column`, `groups`, `ids` and `u`."""
        self._limits, self._option = limits, options.get
        for listed, column in (("groups", "group_column"), ("ids", "id_column")):
            if options.get(listed) is not None and options.get(column) is not None:
                message = f"Send either `{listed}` or `{column}`, and not both."
                raise InvalidInput(message, field=column)
        self._grid = open_grid(
            data,
            limits,
            filename,
            options.get("sheet"),
            options.get("encoding"),
            charset_of(content_type),
        )
        self._opened: Sheet | None = None
        # Columns that have a role if they are there, by the option that could have named them.
        self._usual_roles: dict[str, str] = {}
        self._weights: Sequence[float] | None = None
        # The positions of the columns that the options name.
        self._roles: dict[str, int] = {}
        self._sampled: tuple[Ints | None, Marks] | None = None

    def read(
        self, schema: Schema, classes: Sequence[Label] = (), *, new_classes: bool = False
    ) -> Reading:
        sheet = self._open(schema, classes)
        positions = sheet.header.bind(schema)
        enforce_size(self._limits, sheet.size, len(positions))
        weights_at = self._roles.get("weight_column", -1)
        if any(
            c.feature and at == weights_at for c, at in zip(schema.columns, positions, strict=True)
        ):
            raise InvalidInput(
                "`weight_column` is a column that the model takes as input. Give it by its name.",
                field="weight_column",
            )
        labels = rows = None
        warnings: list[ResultWarning] = []
        if (label_column := self._roles.get("label_column")) is not None:
            for column, position in zip(schema.columns, positions, strict=True):
                if position == label_column and column.feature:
                    raise InvalidInput(
                        f"`label_column` names {quote(column.name)}, which the model takes as "
                        "input. Name the column that holds the labels.",
                        field="label_column",
                    )
            labels, classes, warnings = match_file_labels(
                sheet.coded(label_column),
                classes,
                self._limits,
                sheet.locate,
                new_classes=new_classes,
            )
            if (rows := _labelled(sheet, label_column, labels != NO_LABEL)) is not None:
                warnings.append(_report_unlabelled(sheet, label_column, labels == NO_LABEL))
                labels = labels[rows]
        elif skipped := sheet.skipped():
            place = self._grid.locate(skipped[0])
            message = (
                f"Empty rows were skipped and have no answer: {len(skipped):,}, the first on "
                f"{place}. To have one answered, write NA in its cells."
            )
            warnings.append(ResultWarning("empty_rows_skipped", message, where(place)))
        if sheet.subheaders:
            places = list(map(self._grid.locate, sheet.subheaders))
            message = (
                f"Under the header, {' and '.join(places)} held a rule or units and was passed "
                "over. For a row of missing values, write NA in its cells."
            )
            warnings.append(ResultWarning("subheader_skipped", message, where(places[0])))
        _refuse_totals(sheet, rows, schema, classes)

        locate = partial(sheet.locate, rows=rows)
        builder = TableBuilder(schema, sheet.size if rows is None else len(rows), locate)
        self._fill(builder, schema, positions, rows)
        table, unseen = builder.finish()
        reading = Reading(
            table, locate, labels, tuple(classes), warnings=self._grid.warnings + warnings + unseen
        )
        self._attach_lists(reading, rows)
        return reading

    def take_groups_from(self, name: str) -> None:
        if self._option("groups") is None and self._option("group_column") is None:
            self._usual_roles["group_column"] = name

    def take_weights(self, listed: Sequence[float] | None, column: str | None) -> None:
        self._weights = listed
        if column is not None and self._option("weight_column") is None:
            self._usual_roles["weight_column"] = column

    def _open(self, schema: Schema | None, classes: Sequence[Label] = ()) -> Sheet:
        """Find the table once, so that every reading has the same rows."""
        if self._opened is None:
            roles = {
                option: str(wanted)
                for option in ("label_column", "group_column", "id_column", "weight_column")
                if (wanted := self._option(option)) is not None
            }
            names = [wanted for wanted in roles.values() if not wanted.strip().isdigit()]
            stated = self._option("header")
            if names and stated is None:
                stated = True
            columns = schema.columns if schema else ()
            names += [c.name for c in columns if c.kind != "ignored"]
            top = self._grid.top
            categories = (value for column in columns for value in column.categories)
            known = set(map(spell, (*categories, *classes)))
            header_row = find_header(top, names, columns, known, stated)
            subheaders = [] if header_row is None else find_subheaders(top, header_row + 1, known)
            sheet = Sheet(self._grid, header_row, subheaders, self._limits)
            self._roles = {option: sheet.position(option, name) for option, name in roles.items()}
            for option, usual in self._usual_roles.items():
                if (at := sheet.header.find(usual)) is not None:
                    self._roles[option] = at
            if self._roles.get("weight_column", -1) == self._roles.get("label_column"):
                raise InvalidInput("`weight_column` names the labels.", field="weight_column")
            sheet.header.reserved.update(self._roles.values())
            self._opened = sheet
        return self._opened

    def _marks(self, positions: Sequence[int]) -> Marks:
        decimal = self._option("decimal")
        return Marks.of(decimal) if decimal else self._open(None).marks(positions)

    def _fill(
        self, builder: TableBuilder, schema: Schema, positions: list[int | None], rows: Ints | None
    ) -> None:
        sheet = self._open(schema)
        numbers: dict[int, int] = {}
        for at, position in enumerate(positions):
            if position is None:
                continue
            if position in self._grid.absent:
                place = sheet.locate(self._grid.absent[position])
                problem = "the key is lacking. Add it, with null if the value is missing."
                raise bad_cell(place, sheet.name(position), problem)
            if schema.columns[at].holds_strings:
                missing = frozenset() if self._grid.typed else MISSING
                builder.put_strings(at, 0, sheet.coded(position, rows), missing)
            elif schema.columns[at].kind == "date":
                builder.put_dates(at, 0, sheet.coded(position, rows))
            else:
                numbers[at] = position
        marks, targets = self._marks(list(numbers.values())), list(numbers)
        for start in range(0, len(targets), _COLUMNS_AT_ONCE):
            some, columns = targets[start : start + _COLUMNS_AT_ONCE], []
            for at in some:
                try:
                    columns.append(sheet.numbers(numbers[at], rows, marks))
                except BadValue as bad:
                    cells = sheet.coded(numbers[at], rows)
                    if not takes_as_amounts(schema.columns[at], cells.texts()):
                        raise sheet.explain(bad, numbers[at], rows) from None
                    builder.put_amounts(at, 0, cells, marks)
                    columns.append(builder.values[:, at])
                if schema.columns[at].unit == "%" and isinstance(self._grid, ExcelGrid):
                    _refuse_fractions(sheet, numbers[at], rows, columns[-1])
            adjacent = some[-1] - some[0] == len(some) - 1
            where = slice(some[0], some[-1] + 1) if adjacent else some
            builder.values[:, where] = np.array(columns).T

    def _attach_lists(self, reading: Reading, rows: Ints | None) -> None:
        sheet = self._open(None)
        attach_side_lists(reading, sheet.size, *map(self._option, ("groups", "ids", "u")))
        if rows is not None:
            reading.groups = reading.groups and [reading.groups[row] for row in rows]
            reading.ids = reading.ids and [reading.ids[row] for row in rows]
            reading.u = None if reading.u is None else reading.u[rows]
        if "group_column" in self._roles:
            reading.groups = self._keys("group_column", rows)
            names = sheet.header.names
            reading.group_column = names[self._roles["group_column"]] if names else None
        if "id_column" in self._roles:
            reading.ids = self._keys("id_column", rows)
        if self._weights is not None:
            weights = listed_weights(self._weights, sheet.size)
            reading.weights = weights if rows is None else weights[rows]
        elif (position := self._roles.get("weight_column")) is not None:
            try:
                weights = sheet.numbers(position, rows, self._sampling()[1])
            except BadValue as bad:
                raise sheet.explain(bad, position, rows) from None
            reading.weights = checked_weights(weights, sheet.name(position), reading.locate)
            reading.weight_column = sheet.header.names[position] if sheet.header.names else None

    def _keys(self, option: str, rows: Ints | None) -> list[str]:
        sheet, position = self._open(None), self._roles[option]
        cells = sheet.coded(position, rows)
        texts = cells.texts(category_text if option == "group_column" else str.strip)
        if "" in texts:
            place = sheet.locate(cells.first_row(texts.index("")), rows)
            problem = f"the cell is empty, and `{option}` needs a value in each row. Fill it in."
            raise bad_cell(place, sheet.name(position), problem)
        if option == "id_column" and "label_column" in self._roles:
            # Late labels may come in the CSV answer itself.
            texts = without_guards(texts)
        return list(np.array(texts, dtype=object)[cells.codes].tolist())

    def _columns(self, schema: Schema | None) -> Header:
        sheet = self._open(schema)
        header, last = sheet.header, sheet.header.width - 1
        if header.names is None and schema is None and last in header.empty:
            # A separator at the end of each row makes no column.
            header.reserved.add(last)
        return header

    def _sampling(self) -> tuple[Ints | None, Marks]:
        """The rows that have a label, and the decimal mark by every column."""
        if self._sampled is None:
            sheet, rows = self._open(None), None
            if (position := self._roles.get("label_column")) is not None:
                cells = sheet.coded(position)
                texts = cells.texts(str.strip)
                missing = missing_labels(texts)
                present = np.array([text not in missing for text in texts])
                rows = _labelled(sheet, position, present[cells.codes])
            _refuse_totals(sheet, rows, Schema(()), ())
            self._sampled = rows, self._marks(sheet.header.free())
        return self._sampled

    def _sample(self, position: int, known: Column | None) -> Floats | Coded:
        sheet = self._open(None)
        rows, marks = self._sampling()
        cells = sheet.cells(position, rows)
        spelt = is_text(cells) or pa.types.is_dictionary(cells.type)
        kind = known.kind if known else "ignored"
        stored_as_text = spelt and self._grid.typed and position not in self._grid.pointed
        if kind == "number" or (kind == "ignored" and not stored_as_text):
            try:
                numbers = sheet.numbers(position, rows, marks)
            except BadValue as bad:
                strays = (
                    known
                    and kind == "number"
                    and not takes_as_amounts(known, sheet.coded(position, rows).texts())
                )
                if isinstance(bad, AmbiguousNumber) or strays:
                    raise sheet.explain(bad, position, rows) from None
            else:
                if kind == "number" or not (spelt and _are_codes(cells, numbers)):
                    return numbers
        coded = sheet.coded(position, rows)
        if self._grid.typed:
            return coded
        texts = coded.texts(str.strip)
        missing = missing_spellings(texts).difference(known.categories if known else ())
        return Coded([None if text in missing else text for text in texts], coded.codes)

    def _usual_marks(self) -> Marks:
        return self._sampling()[1]

    def _locate(self, row: int) -> str:
        return self._open(None).locate(row, self._sampling()[0])

    def _is_number(self, value: Label) -> bool | None:
        return None if is_missing(spell(value)) else is_number(spell(value))


def _labelled(sheet: Sheet, position: int, has_label: Bools) -> Ints | None:
    """The rows to keep, or None for all of them."""
    if not has_label.any():
        raise InvalidInput(
            f"No row has a label in column {quote(sheet.name(position))}.", field="label_column"
        )
    return None if has_label.all() else np.flatnonzero(has_label)


def _report_unlabelled(sheet: Sheet, position: int, unlabelled: Bools) -> ResultWarning:
    rows = np.flatnonzero(unlabelled)
    texts = {spell(cell).strip() for cell in sheet.coded(position, rows).values if cell}
    place = sheet.locate(int(rows[0]))
    message = f"Rows without a label were left out: {len(rows):,}, the first on {place}."
    if marks := sorted(texts - MISSING):
        message += f" If {quote_some(marks)} is a class, give it a name."
    return ResultWarning("rows_without_label", message, where(place))


def _refuse_fractions(sheet: Sheet, position: int, rows: Ints | None, numbers: Floats) -> None:
    """A workbook stores 8.9% as 0.089, and its reader does not say how a cell is shown."""
    sizes = np.abs(numbers[np.nan_to_num(numbers) != 0])
    if len(sizes) and np.median(sizes) <= 1 and not is_text(sheet.cells(position, rows)):
        problem = (
            "the model takes 8.9 for 8.9%, which a workbook stores as 0.089. "
            "Save the sheet as CSV, or write the percentages as text."
        )
        raise bad_cell(sheet.locate(0, rows), sheet.name(position), problem)


def _are_codes(cells: Cells, numbers: Floats) -> bool:
    """Whether digits are a code, as a leading zero shows: 007, or the postcode 02134."""
    if (numbers > np.floor(numbers)).any():
        return False
    return bool(pc.any(pc.match_substring_regex(cells, r"^\s*0[0-9]+\s*$")).as_py())


def _refuse_totals(
    sheet: Sheet, rows: Ints | None, schema: Schema, classes: Sequence[Label]
) -> None:
    if sheet.grid.typed or sheet.size < 3:
        return
    cells = {at: str(cell) for at, cell in enumerate(sheet.last_row(rows)) if cell is not None}
    position, word = next(((at, cell) for at, cell in cells.items() if cell.strip()), (0, ""))
    if not _TOTAL.fullmatch(word) or word in classes:
        return
    others = [cell for at, cell in cells.items() if at != position]
    column = sheet.coded(position, rows)
    if (
        all(is_number(cell) or is_missing(cell) for cell in others)
        and column.counts()[column.codes[-1]] == 1
        and not any(word in known.categories for known in schema.columns)
    ):
        place = sheet.locate(len(column.codes) - 1, rows)
        raise InvalidInput(
            f"The last row, {place}, holds totals ({quote(word)}). Remove it.", **where(place)
        )
