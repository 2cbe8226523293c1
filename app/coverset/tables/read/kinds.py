"""Chooses columns for a new model, by the same rules for every source."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from coverset.arrays import Floats
from coverset.errors import InvalidInput, ResultWarning, quote, quote_some
from coverset.tables.read.binding import Header
from coverset.tables.read.builder import bad_cell
from coverset.tables.read.usefulness import COUNTER, FEW_LEVELS, are_amounts, why_useless
from coverset.tables.schema import Column, Label, Schema, spell
from coverset.tables.source import where
from coverset.tables.spelling import Coded, Vocabulary, category_text, usual_spellings

_MOST_REASONS = 50


class InferringSource(ABC):
    """The half of `Source` that looks at whole columns to describe them."""

    # Names a row of what `_sample` gives.
    _locate: Callable[[int], str]

    @abstractmethod
    def _columns(self, schema: Schema | None) -> Header:
        """The sender's columns. `schema` is what they are expected to be, where one is known."""

    @abstractmethod
    def _sample(self, position: int, known: Column | None) -> Floats | Coded:
        """A whole column: floats if it has only numbers, and `known` does not hold strings."""

    @abstractmethod
    def _is_number(self, value: Label) -> bool | None:
        """None for a value that would be a missing cell in a number column."""

    def infer_schema(
        self,
        exclude: Sequence[str] = (),
        known: Schema | None = None,
        excluded_before: Sequence[str] = (),
        ignored: Sequence[str] = (),
    ) -> tuple[Schema, list[ResultWarning]]:
        header = self._columns(known)
        positions, named = _name_columns(header, known)
        dropped = {_excluded(name, positions, header) for name in exclude}
        dropped |= {header.find(name) for name in excluded_before} - {None}
        earlier = {column.name: column for column in known.columns} if known else {}
        columns: dict[str, Column] = {}
        reasons: dict[str, str] = {}
        warnings: list[ResultWarning] = []
        for name, position in positions.items():
            if name in exclude or (position is not None and position in dropped):
                continue
            if position is None or name in ignored:
                columns[name] = Column(name, "ignored")
                continue
            before = earlier.get(name)
            cells = self._sample(position, before)
            column = columns[name] = self._describe(name, cells, before, warnings)
            if before and not before.feature:
                columns[name] = replace(column, feature=False)
            elif (not before or before.kind == "ignored") and (
                reason := why_useless(column, cells)
            ):
                reasons[name] = reason
        useful = [name for name, c in columns.items() if c.kind != "ignored" and c.feature]
        if all(name in reasons for name in useful):
            # With nothing else to learn from, an even run of numbers is the sender's feature.
            reasons = {name: reason for name, reason in reasons.items() if reason != COUNTER}
        if all(name in reasons for name in useful):
            why = f": {_explain(reasons)}" if reasons else ""
            raise InvalidInput(f"No column is left to learn from{why}. Add columns that vary.")
        if reasons:
            message = f"These columns cannot help and are ignored: {_explain(reasons)}."
            warnings.insert(0, ResultWarning("columns_ignored", message))
        header.assigned = {name: at for name, at in positions.items() if at is not None}
        kept = (Column(name, "ignored") if name in reasons else c for name, c in columns.items())
        return Schema(tuple(kept), named), warnings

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

    def _describe(
        self, name: str, cells: Floats | Coded, before: Column | None, warnings: list[ResultWarning]
    ) -> Column:
        if not isinstance(cells, Coded):
            return Column(name, categories=before.categories if before else ())
        if before and before.kind == "text":
            return Column(name, "text")
        if before and before.holds_strings:
            return Column(name, "category", _categories(cells, before.categories))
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
                    "make it a missing value, or name the column in `exclude`.",
                )
            message = f"Column {quote(name)} is not read as numbers, since {place} holds {word}."
            warnings.append(ResultWarning("mixed_column", message, where(place, column=name)))
        categories = _categories(cells, ())
        if are_amounts(categories):
            at = next(at for at, value in enumerate(cells.values) if value is not None)
            raise bad_cell(
                self._locate(cells.first_row(at)),
                name,
                f"{quote(cells.values[at])} is a number written as text, like the rest of this "
                "column. Write plain numbers, or name the column in `exclude`.",
            )
        return Column(name, "category", categories)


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
