"""Chooses columns for a new model, by the same rules for every source."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from coverset.arrays import Floats
from coverset.errors import InvalidInput, ResultWarning, quote, quote_some
from coverset.tables.read.amounts import Marks, read_amounts
from coverset.tables.read.binding import Header
from coverset.tables.read.builder import bad_cell
from coverset.tables.read.dates import AmbiguousDate, read_dates
from coverset.tables.read.guessing import (
    FEW_LEVELS,
    are_amounts,
    are_dates,
    are_free_text,
    words_per_text,
)
from coverset.tables.read.usefulness import AN_ID, COUNTER, why_useless
from coverset.tables.schema import Column, Kind, Label, Schema, spell
from coverset.tables.source import where
from coverset.tables.spelling import BadValue, Coded, Vocabulary, category_text, usual_spellings

_MOST_REASONS = 50
_NUMERAL = re.compile(r"-?\d[\d,]*(\.\d+)?")
_OTHERWISE = "Or give the column another kind in `column_kinds`, or name it in `exclude`."


class InferringSource(ABC):
    """The half of `Source` that looks at whole columns to describe them."""

    # Names a row of what `_sample` gives.
    _locate: Callable[[int], str]

    @abstractmethod
    def _columns(self, schema: Schema | None) -> Header:
        """The sender's columns. `schema` is what they are expected to be, where one is known."""

    @abstractmethod
    def _sample(self, position: int, known: Column | None) -> Floats | Coded:
        """A whole column: floats if it has only numbers, and `known` does not take strings."""

    @abstractmethod
    def _is_number(self, value: Label) -> bool | None:
        """None for a value that would be a missing cell in a number column."""

    def _usual_marks(self) -> Marks:
        return Marks()

    def infer_schema(
        self,
        exclude: Sequence[str] = (),
        known: Schema | None = None,
        excluded_before: Sequence[str] = (),
        ignored: Sequence[str] = (),
        kinds: Mapping[str, Kind] | None = None,
    ) -> tuple[Schema, list[ResultWarning]]:
        header = self._columns(known)
        positions, named = _name_columns(header, known)
        lists = header.vectors
        dropped = {_excluded(name, positions, header) for name in exclude if name not in lists}
        dropped |= {at for name in (*exclude, *excluded_before) for at in lists.get(name, ())}
        dropped |= {header.find(name) for name in excluded_before} - {None}
        earlier = {column.name: column for column in known.columns} if known else {}
        stated = {positions.get(name, header.find(name)): k for name, k in (kinds or {}).items()}
        columns: dict[str, Column] = {}
        reasons: dict[str, str] = {}
        warnings: list[ResultWarning] = []
        for name, position in positions.items():
            if name in exclude or (position is not None and position in dropped):
                continue
            if position is None or (name in ignored and position not in stated):
                columns[name] = Column(name, "ignored")
                continue
            before = earlier.get(name)
            if (kind := stated.get(position)) and not (before and before.kind == kind):
                before = Column(name, kind, unit="" if kind == "number" else None)
            cells = self._sample(position, before)
            if before and before.kind != "ignored":
                column = self._describe_as(before, cells)
                columns[name] = replace(column, feature=before.feature or kind is not None)
                continue
            columns[name], reason = self._guess(name, cells, warnings)
            if reason := reason or why_useless(columns[name], cells):
                reasons[name] = reason
        useful = [name for name, c in columns.items() if c.kind != "ignored" and c.feature]
        if all(name in reasons for name in useful):
            # With nothing else to learn from, an even run of numbers is the sender's feature.
            reasons = {name: reason for name, reason in reasons.items() if reason != COUNTER}
            # And so are short phrases.
            for name in [name for name, reason in reasons.items() if reason == AN_ID]:
                if words_per_text(list(map(str, columns[name].categories))) > 1:
                    columns[name] = Column(name, "text")
                    del reasons[name]
        if all(name in reasons for name in useful):
            why = f": {_explain(reasons)}" if reasons else ""
            raise InvalidInput(
                f"No column is left to learn from{why}. Add columns that vary, "
                "or say what one holds in `column_kinds`."
            )
        if reasons:
            message = f"These columns cannot help and are ignored: {_explain(reasons)}."
            warnings.insert(0, ResultWarning("columns_ignored", message))
        header.assigned = {name: at for name, at in positions.items() if at is not None}
        kept = (Column(name, "ignored") if name in reasons else c for name, c in columns.items())
        return Schema(tuple(kept), named), warnings

    def sent_names(self, schema: Schema) -> Sequence[str]:
        return self._columns(schema).names or ()

    def header_names(self, schema: Schema) -> dict[str, str]:
        header = self._columns(schema)
        if header.names is None or not header.is_positional(schema):
            return {}
        bound = zip(schema.columns, header.bind(schema), strict=True)
        called = {c.name: header.names[at] for c, at in bound if c.feature and at is not None}
        distinct = len(set(called.values())) == len(called)
        return called if distinct and all(called.values()) else {}

    def free_names(self, schema: Schema) -> Sequence[str | None]:
        header = self._columns(schema)
        filled = (at for at in header.free() if at not in header.empty)
        return [header.names[at] if header.names else None for at in filled]

    def infer_column(self, name: str, schema: Schema) -> Column:
        header = self._columns(schema)
        position = header.assigned.get(name, header.find(name))
        if position is None and header.is_positional(schema):
            free = header.free()
            index = schema.positions.get(name, len(schema.columns))
            if index < len(free) and (header.names is None or name in schema.positions):
                position = free[index]
        if position is None:
            fix = "Add it" if header.names else "Add it after the model's own columns"
            raise InvalidInput(f"The data lacks the column {quote(name)}. {fix}.", column=name)
        cells = self._sample(position, None)
        if isinstance(cells, Coded):
            return Column(name, "category", _categories(cells, ()), feature=False)
        return Column(name, feature=False)

    def _describe_as(self, before: Column, cells: Floats | Coded) -> Column:
        """A column of the kind of `before`, and written like it unless the cells show otherwise."""
        column = replace(before, takes_missing=True, takes_unseen=True, usual_name=None)
        if not isinstance(cells, Coded):
            return replace(column, unit=column.unit or None)
        if column.kind == "category":
            return replace(column, categories=_categories(cells, before.categories))
        try:
            return self._settle(column, cells)
        except BadValue as bad:
            raise self._refusal(bad, column.name, cells) from None

    def _settle(self, column: Column, cells: Coded) -> Column:
        """Note how a column's dates or amounts are written. Raises `BadValue`."""
        if column.kind == "date":
            return replace(column, date_order=read_dates(cells.texts(), None, column.date_order)[1])
        if column.kind == "number":
            amounts = read_amounts(cells.strings(), None, column.decimal, self._usual_marks())
            return replace(column, unit=amounts.unit or column.unit or "", decimal=amounts.decimal)
        return column

    def _refusal(self, bad: BadValue, name: str, cells: Coded) -> InvalidInput:
        return bad_cell(self._locate(cells.first_row(bad.at)), name, f"{bad.problem} {_OTHERWISE}")

    def _guess(
        self, name: str, cells: Floats | Coded, warnings: list[ResultWarning]
    ) -> tuple[Column, str | None]:
        """The column, and the reason if it cannot be read."""
        if not isinstance(cells, Coded):
            return Column(name), None
        texts, counts = cells.texts(), cells.counts()
        try:
            if are_dates(texts, counts):
                return self._settle(Column(name, "date"), cells), None
            if are_amounts(texts, counts):
                return self._settle(Column(name), cells), None
        except AmbiguousDate as bad:
            return Column(name, "date"), bad.problem.removesuffix(".")
        except BadValue as bad:
            raise self._refusal(bad, name, cells) from None
        self._check_mixture(name, cells, warnings)
        filled = sum(count for text, count in zip(texts, counts, strict=True) if text)
        if are_free_text(list(filter(None, texts)), filled):
            return Column(name, "text"), None
        categories = _categories(cells, ())
        if (
            len(categories) > FEW_LEVELS
            and all(map(_NUMERAL.fullmatch, categories))
            and any("." in text for text in categories)
        ):
            at = next(at for at, text in enumerate(texts) if text)
            problem = "is a number written as text, like the rest. Write plain numbers."
            raise self._refusal(BadValue(at, f"{quote(texts[at])} {problem}"), name, cells)
        return Column(name, "category", categories), None

    def _check_mixture(self, name: str, cells: Coded, warnings: list[ResultWarning]) -> None:
        """Words among numbers are a fault, unless the column is a scale or holds codes."""
        counts = cells.counts()
        numeric = [None if value is None else self._is_number(value) for value in cells.values]
        present = [at for at, is_number in enumerate(numeric) if is_number is not None]
        words = {at: counts[at] for at in present if not numeric[at]}
        filled, worded = sum(counts[at] for at in present), sum(words.values())
        if 0 < worded <= filled / 2:
            first = next(iter(words))
            place, word = self._locate(cells.first_row(first)), quote(cells.values[first])
            # Such as 0, 1, 2 and 3+, or ticket numbers of which some have letters.
            scale = len(present) <= FEW_LEVELS and min(words.values()) >= max(5, filled / 50)
            codes = len(words) > FEW_LEVELS and worded > filled / 10
            if not scale and not codes:
                raise bad_cell(
                    place,
                    name,
                    f"{word} is not a number, as most of this column is. Correct it, "
                    f"or make it a missing value. {_OTHERWISE}",
                )
            message = f"Column {quote(name)} is not read as numbers, since {place} holds {word}."
            warnings.append(ResultWarning("mixed_column", message, where(place, column=name)))


def _name_columns(header: Header, known: Schema | None) -> tuple[dict[str, int | None], bool]:
    """Names in the new schema's order with the sender's positions, and whether they are real.

    A column without a position only keeps the place that it has in `known`.
    """
    if known and header.is_positional(known):
        features = Schema(tuple(column for column in known.columns if column.feature))
        if found := header.in_model_order(known) or header.in_model_order(features):
            return {name: found[name] for name in known.names if name in found}, known.named
        if header.names is None and known.named:
            header.bind(known)
        known = None
    if header.names is None:
        return {f"x{index}": position for index, position in enumerate(header.free())}, False
    positions: dict[str, int | None] = {}
    for column in known.columns if known else ():
        position = header.find(column.name, known.positions if known else ())
        if position is not None and position not in header.reserved:
            positions[column.name] = position
        elif column.kind == "ignored":
            positions[column.name] = None
    taken, count = set(positions.values()), len(positions)
    for position in header.free():
        if position not in taken:
            header.find(header.names[position])  # Refuses a name that stands twice.
            positions[header.names[position]] = position
    return positions, known is None or known.named or len(positions) > count


def _excluded(name: str, positions: dict[str, int | None], header: Header) -> int | None:
    if name in positions:
        return positions[name]
    position = header.find(name)
    if position is None:
        raise InvalidInput(
            f"`exclude` names {quote(name)}, which is not a column. "
            f"The columns are {quote_some(list(positions))}.",
            field="exclude",
        )
    return position


def _categories(cells: Coded, known: Sequence[Label]) -> tuple[str, ...]:
    vocabulary = Vocabulary([spell(category) for category in known])
    seen: set[str] = set()
    new: Counter[str] = Counter()
    for value, count in zip(cells.values, cells.counts(), strict=True):
        if value is None:
            continue
        position = vocabulary.find(spell(value)) if known else None
        if position is None:
            new[category_text(value)] += count
        else:
            seen.add(vocabulary.texts[position])
    return tuple(sorted(seen.union(usual_spellings(new).values())))


def _explain(reasons: dict[str, str]) -> str:
    parts = [f"{quote(name)} ({reason})" for name, reason in reasons.items()]
    more = len(parts) - _MOST_REASONS
    return ", ".join(parts[:_MOST_REASONS]) + (f" and {more:,} more" if more > 0 else "")
