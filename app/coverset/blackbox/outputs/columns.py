"""Outputs that came as columns: one for each class, or just one for two classes."""

import re
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from coverset.blackbox.outputs.scores import from_one_number
from coverset.errors import InvalidInput
from coverset.tables.read.binding import name_key
from coverset.tables.read.builder import bad_cell
from coverset.tables.schema import Column, Label, Logit, Schema
from coverset.tables.source import Reading, Source
from coverset.tables.table import Table


def _as_logits(schema: Schema) -> Schema:
    return Schema(tuple(Logit(**vars(c)) if c.feature else c for c in schema.columns))


def read_columns(
    source: Source, schema: Schema, classes: Sequence[Label], new_classes: bool, *, logits: bool
) -> Reading:
    """`schema` has a column for each class, and then those to group by."""
    try:
        own = schema.derive(_as_logits) if logits else schema
        reading = source.read(own, classes, new_classes=new_classes)
    except InvalidInput:
        if len(classes) != 2:
            raise
        others = set(map(name_key, schema.names[2:]))
        names = [n for n in source.free_names(schema) if n is None or name_key(n) not in others]
        if len(names) != 1:
            raise
        read = partial(source.read, classes=classes, new_classes=new_classes)
        return _read_one_column(read, schema, names[0], logits)
    reading.table.schema = schema
    return reading


def _read_one_column(
    read: Callable[[Schema], Reading], schema: Schema, name: str | None, logits: bool
) -> Reading:
    column = Column(name or schema.names[1], takes_missing=False)
    reading = read(Schema((column, *schema.columns[2:])))
    numbers, others = reading.table.values[:, 0], reading.table.values[:, 1:]
    if not logits and (outside := (numbers < 0) | (numbers > 1)).any():
        row = int(np.argmax(outside))
        problem = f"{numbers[row]:g} is no probability. For log-odds, register the kind `logits`."
        raise bad_cell(reading.locate(row), column.name, problem)
    pair = from_one_number(numbers, logits=logits)
    if _naming(column.name, schema.names[0]) > _naming(column.name, schema.names[1]):
        pair = pair[:, ::-1]
    unseen = {at + 1: levels for at, levels in reading.table.unseen.items()}
    reading.table = Table(schema, np.hstack([pair, others]), unseen)
    return reading


def _naming(column: str, label: str) -> int:
    """How many words of a name such as `p_not_spam` are the class's: all of its own, or none."""
    words, own = (re.findall(r"(?:(?<![^\W_])-)?[^\W_]+", t.casefold()) for t in (column, label))
    return len(own) * any(words[at : at + len(own)] == own for at in range(len(words)))
