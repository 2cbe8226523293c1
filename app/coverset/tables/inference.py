"""Chooses columns for a new model, by the same rules for every source."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from coverset.arrays import Floats
from coverset.errors import InvalidInput, Notice, quote, quote_some
from coverset.tables.binding import Header
from coverset.tables.builder import bad_cell
from coverset.tables.schema import Column, Label, Schema, spell
from coverset.tables.spelling import Coded, Vocabulary, category_text, usual_spellings

_COUNTER = "a row counter"
_ID_NAME = re.compile(r"(^|[\W_])(?i:id|uuid|index)$|[a-z](Id|ID)$|^(?i:id)[\W_]")
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d"
    r"|\d\d?[ -][^\W\d]{3,9}[ -]\d{2,4}|[^\W\d]{3,9} \d\d?, \d{4})([ T]\d.*)?"
)
# Fewer rows than this cannot show that values never repeat.
_ENOUGH_ROWS = 10
_FEW_LEVELS = 20
_WORDS_IN_A_SENTENCE = 5
_MOST_REASONS = 50


class InferringSource(ABC):
    """The half of `Source` that looks at whole columns to describe them."""

    __slots__ = ()

    @abstractmethod
    def _columns(self, schema: Schema | None) -> Header:
        """The sender's columns. `schema` is what they are expected to be, where one is known."""

    @abstractmethod
    def _sample(self, position: int, known: Column | None) -> Floats | Coded:
        """A whole column: floats if it has only numbers, and `known` does not hold strings."""

    @abstractmethod
    def _locate_sampled(self, row: int) -> str: ...

    @abstractmethod
    def _is_number(self, value: Label) -> bool: ...

    def infer_schema(
        self, exclude: Sequence[str] = (), known: Schema | None = None
    ) -> tuple[Schema, list[Notice]]:
        header = self._columns(known)
        positions, named = _name_columns(header, known)
        dropped = {_excluded(name, positions, header) for name in exclude}
        earlier = {column.name: column for column in known.columns} if known else {}
        columns: dict[str, Column] = {}
        reasons: dict[str, str] = {}
        notices: list[Notice] = []
        for name, position in positions.items():
            if name in exclude or (position is not None and position in dropped):
                continue
            if position is None:
                columns[name] = Column(name, "ignored")
                continue
            before = earlier.get(name)
            cells = self._sample(position, before)
            column = columns[name] = self._describe(name, cells, before, notices)
            if before and not before.feature:
                columns[name] = replace(column, feature=False)
            elif reason := _why_useless(column, cells):
                reasons[name] = reason
        useful = [name for name, c in columns.items() if c.kind != "ignored" and c.feature]
        if all(name in reasons for name in useful):
            # With nothing else to learn from, an even run of numbers is the sender's feature.
            reasons = {name: reason for name, reason in reasons.items() if reason != _COUNTER}
        if all(name in reasons for name in useful):
            why = f": {_explain(reasons)}" if reasons else ""
            raise InvalidInput(f"No column is left to learn from{why}. Add columns that vary.")
        if reasons:
            message = f"These columns cannot help and are ignored: {_explain(reasons)}."
            notices.insert(0, Notice("columns_ignored", message))
        header.assigned = {name: at for name, at in positions.items() if at is not None}
        kept = (Column(name, "ignored") if name in reasons else c for name, c in columns.items())
        return Schema(tuple(kept), named), notices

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
            raise InvalidInput(f"The data lacks the column {quote(name)}. {fix}.")
        cells = self._sample(position, None)
        if isinstance(cells, Coded):
            return Column(name, "category", _categories(cells, ()), feature=False)
        return Column(name, feature=False)

    def _describe(
        self, name: str, cells: Floats | Coded, before: Column | None, notices: list[Notice]
    ) -> Column:
        if not isinstance(cells, Coded):
            return Column(name)
        if before and before.holds_strings:
            return Column(name, "category", _categories(cells, before.categories))
        counts = cells.counts()
        present = [(at, value) for at, value in enumerate(cells.values) if value is not None]
        words = {at: counts[at] for at, value in present if not self._is_number(value)}
        filled, worded = sum(counts[at] for at, _ in present), sum(words.values())
        if 0 < worded <= filled / 2:
            first = next(iter(words))
            place, word = self._locate_sampled(cells.first_row(first)), quote(cells.values[first])
            # Such as 0, 1, 2 and 3+, or ticket numbers of which some have letters.
            scale = len(present) <= _FEW_LEVELS and min(words.values()) >= max(5, filled / 50)
            codes = len(words) > _FEW_LEVELS and worded > filled / 10
            if not scale and not codes:
                raise bad_cell(
                    place,
                    name,
                    f"{word} is not a number, as most of this column is. Correct it, "
                    "make it a missing value, or name the column in `exclude`.",
                )
            message = f"Column {quote(name)} is not read as numbers, since {place} holds {word}."
            notices.append(Notice("mixed_column", message))
        return Column(name, "category", _categories(cells, ()))


def _name_columns(header: Header, known: Schema | None) -> tuple[dict[str, int | None], bool]:
    """Names in the new schema's order with the sender's positions, and whether they are real.

    A column without a position only keeps the place that it has in `known`.
    """
    if known and header.is_positional(known):
        features = Schema(tuple(column for column in known.columns if column.feature))
        if found := header.by_position(known) or header.by_position(features):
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
            f"The columns are {quote_some(list(positions))}."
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


def _why_useless(column: Column, cells: Floats | Coded) -> str | None:
    if isinstance(cells, Coded):
        return _why_useless_strings(column, cells)
    present = cells[~np.isnan(cells)]
    if not len(present):
        return "empty"
    if len(present) < len(cells):
        return None
    if present.min() == present.max():
        return "constant"
    if len(cells) < _ENOUGH_ROWS or not np.array_equal(cells, np.floor(cells)):
        return None
    steps = np.mean(cells[1:] == cells[:-1] + 1)
    named_as_id = _ID_NAME.search(column.name)
    if steps < 0.9 and not named_as_id:
        return None
    distinct = len(np.unique(cells))
    if named_as_id and distinct > max(len(cells) / 2, _ENOUGH_ROWS - 1) and steps < 1:
        # An index of 0 to 100 is a measurement, but one that never repeats is a key.
        is_index = column.name.lower().endswith("index")
        return "an id" if distinct == len(cells) or not is_index else None
    restarting = steps >= 0.9 and distinct > max(len(cells) / 3, 3 * _FEW_LEVELS)
    return _COUNTER if steps == 1 or restarting else None


def _why_useless_strings(column: Column, cells: Coded) -> str | None:
    texts = [str(category) for category in column.categories]
    counts = zip(cells.values, cells.counts(), strict=True)
    filled = sum(count for value, count in counts if value is not None)
    if not filled:
        return "empty"
    if len(texts) == 1 and filled == len(cells.codes):
        return "constant"
    if all(map(_DATE.fullmatch, texts)):
        return "dates"
    words = sum(len(text.split()) for text in texts) / len(texts)
    if words >= _WORDS_IN_A_SENTENCE and len(texts) > max(filled / 10, 5):
        return "free text"
    if len(texts) == filled >= _ENOUGH_ROWS or len(texts) > max(filled / 2, _FEW_LEVELS):
        return "free text" if words > 2 else "an id"
    return None


def _explain(reasons: dict[str, str]) -> str:
    parts = [f"{quote(name)} ({reason})" for name, reason in reasons.items()]
    more = len(parts) - _MOST_REASONS
    return ", ".join(parts[:_MOST_REASONS]) + (f" and {more:,} more" if more > 0 else "")
