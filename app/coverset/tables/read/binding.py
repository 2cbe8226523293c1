"""Which of the sender's columns feeds each of a schema's."""

import re
from collections.abc import Collection, Sequence
from functools import cached_property

from coverset.errors import InvalidInput, quote, quote_some
from coverset.tables.schema import Schema
from coverset.tables.spelling import Index, fold, positions_of, unquoted

_BETWEEN_WORDS = re.compile(r"(?<=[^\W\d])[ _.-]+|[ _.-]+(?=[^\W\d])")


def name_key(name: str) -> str:
    """A column's name without its case or word breaks: `Body Mass` and `body_mass` agree."""
    return _BETWEEN_WORDS.sub("", fold(unquoted(name)))


class Header:
    """The sender's columns. `names` is None where there are only positions.

    A `loose` header, a file's, also answers to a name in another case or spacing. The keys of
    records are not `ordered`, so they never bind by position.
    """

    def __init__(
        self, names: Sequence[str] | None, width: int, *, loose: bool = False, ordered: bool = True
    ) -> None:
        self.ordered = ordered
        self.names = names
        self.width = width
        self.loose = loose
        # Label, group and id columns, and blank ones: none of them is a feature by position.
        self.reserved: set[int] = set()
        # Columns with nothing in them, which are passed over where that makes the count fit.
        self.empty: set[int] = set()
        # The names that inference gave to columns.
        self.assigned: dict[str, int] = {}
        # The columns that each of a file's columns of lists was spread over.
        self.vectors: dict[str, range] = {}

    @cached_property
    def _exact(self) -> Index:
        return positions_of(self.names or ())

    @cached_property
    def _by_key(self) -> Index:
        return positions_of(map(name_key, self.names or ()))

    @cached_property
    def _underscored(self) -> Index:
        return positions_of(name.replace(" ", "_") for name in self.names or ())

    def free(self) -> list[int]:
        return [position for position in range(self.width) if position not in self.reserved]

    def find(self, name: str, siblings: Collection[str] = ()) -> int | None:
        """The position of the column called `name`. One that is called exactly as one of
        `siblings` belongs to that sibling."""
        found = self._exact.get(name, [])
        if not found and self.loose and self.names:
            alike = self._by_key.get(name_key(name), [])
            alike = [position for position in alike if self.names[position] not in siblings]
            found = [at for at in alike if self.names[at] == name.strip()] or alike
        if not found and "_" in name:
            # LightGBM stores `axle load` as `axle_load`.
            spaced = self._underscored.get(name, [])
            found = [at for at in spaced if self.names and self.names[at] not in siblings]
        if len(found) > 1 and self.names:
            raise InvalidInput(
                f"Column {quote(name)} could be any of columns "
                f"{quote_some([position + 1 for position in found])}, called "
                f"{quote_some([self.names[position] for position in found])}. "
                f"Keep one, called exactly {quote(name)}."
            )
        return found[0] if found else None

    def bind(self, schema: Schema) -> list[int | None]:
        """For each column of `schema`, the sender's position, or None for an ignored one."""
        wanted = [column for column in schema.columns if column.kind != "ignored"]
        if not wanted:
            return [None] * len(schema.columns)
        if self.assigned and all(c.name in self.assigned for c in wanted if c.feature):
            found = self._by_name(schema) | self.assigned
        elif not self.is_positional(schema):
            self._check_vectors(schema)
            found = self._by_name(schema)
        elif not (found := self.in_model_order(schema)):
            otherwise = ", or name the columns" if self.names is None else ""
            raise InvalidInput(
                f"The rows have {len(self.free())} columns, but the model takes "
                f"{len(schema.columns)}: {quote_some(schema.names)}. "
                f"Send exactly those, in that order{otherwise}."
            )
        if lacking := [column.name for column in wanted if column.name not in found]:
            raise InvalidInput(
                f"The data lacks the column{'s' * (len(lacking) > 1)} {quote_some(lacking)}. "
                f"Its columns are {quote_some(self.names or list(self.assigned))}. "
                "Add or rename the columns that are lacking.",
                column=lacking[0],
            )
        return [None if c.kind == "ignored" else found[c.name] for c in schema.columns]

    def is_positional(self, schema: Schema) -> bool:
        if self.names is None:
            return True
        if self.vectors and self._by_vector(schema):
            return True
        if schema.named or not self.ordered:
            return False
        own = [column.name for column in schema.columns if column.feature]
        found = [self.find(name) is not None for name in own]
        if all(found) or (self._numbered(schema) and not any(c.usual_name for c in schema.columns)):
            return False
        given = [name_key(self.names[position]) for position in self.free()]
        return not any(found) or given[: len(own)] == [f"x{n + 1}" for n in range(len(own))]

    def in_model_order(self, schema: Schema) -> dict[str, int]:
        """Each name's position, or nothing if the count does not fit.

        Columns that are called as in the model's labelled rows are found wherever they stand.
        """
        usual = {c.name: c.usual_name for c in schema.columns if c.usual_name is not None}
        siblings = set(usual.values())
        known = {name: self.find(called, siblings) for name, called in usual.items()}
        found = {name: position for name, position in known.items() if position is not None}
        if found and len(found) == len(usual):
            return self._by_name(schema) | found
        in_order = self._by_vector(schema) or self._by_position(schema)
        if in_order and not found.items() <= in_order.items():
            lacking = [called for name, called in usual.items() if name not in found]
            raise InvalidInput(
                f"The data lacks {quote_some(lacking)}, and its other columns are not in the order "
                f"of the model's labelled rows: {quote_some(list(usual.values()))}. Rename them."
            )
        return in_order

    def _by_vector(self, schema: Schema) -> dict[str, int]:
        """A list that is as long as the model's row is that row, where no name says otherwise."""
        own = [column.name for column in schema.columns if column.feature]
        fitting = [span for span in self.vectors.values() if len(span) == len(own)]
        if len(fitting) != 1 or any(self.find(name) is not None for name in own):
            return {}
        return self._by_name(schema) | dict(zip(own, fitting[0], strict=True))

    def _check_vectors(self, schema: Schema) -> None:
        for name, span in self.vectors.items():
            taken = sum(f"{name}[{at}]" in schema.positions for at in range(len(span)))
            if taken and f"{name}[{len(span) - 1}]" not in schema.positions:
                raise InvalidInput(
                    f"The lists of column {quote(name)} have {len(span):,} entries, and the model "
                    f"takes {taken:,}. Send lists like those that it learnt from.",
                    column=name,
                )

    def _by_position(self, schema: Schema) -> dict[str, int]:
        extras = {c.name: self.find(c.name) for c in schema.columns if not c.feature}
        found = {name: position for name, position in extras.items() if position is not None}
        names = [name for name in schema.names if name not in found]
        free = [position for position in self.free() if position not in found.values()]
        filled = [position for position in free if position not in self.empty]
        if len(free) > len(names) and len(filled) == len(names):
            free = filled
        while len(free) > len(names) and free[-1] in self.empty and free[0] not in self.empty:
            free.pop()
        return found | dict(zip(names, free, strict=True)) if len(free) == len(names) else {}

    def _numbered(self, schema: Schema) -> dict[int, str]:
        """A frame without names calls its columns 0, 1 and so on. One more would leave doubt."""
        own = [] if schema.named else [column.name for column in schema.columns if column.feature]
        places = [self._exact.get(str(at), []) for at in range(len(own))]
        if str(len(own)) in self._exact or any(len(at) != 1 for at in places):
            return {}
        return {at[0]: name for at, name in zip(places, own, strict=True)}

    def _by_name(self, schema: Schema) -> dict[str, int]:
        owners = self._numbered(schema)
        for column in schema.columns:
            if column.kind == "ignored":
                continue
            position = self.find(column.name, schema.positions)
            if position is not None and owners.setdefault(position, column.name) != column.name:
                raise InvalidInput(
                    f"Column {position + 1} could be {quote(owners[position])} or "
                    f"{quote(column.name)}. Call it exactly as one of them."
                )
        return {name: position for position, name in owners.items()}
