"""Labelled rows: the columns to read them by, and joining them."""

from dataclasses import replace

import numpy as np

from coverset.arrays import Ints
from coverset.conformal import CalibrationSpec
from coverset.errors import InvalidInput
from coverset.service.seen_rows import refuse_stored_rows, row_hashes
from coverset.storage.packing import LabelledRows
from coverset.tables.combine import concatenate, conform
from coverset.tables.schema import Column, Schema
from coverset.tables.source import Reading, Source


def with_column(schema: Schema, name: str, source: Source, known: Schema | None = None) -> Schema:
    """`schema`, made to read a column that the model need not use."""
    position = schema.positions.get(name, len(schema.columns))
    if position < len(schema.columns) and schema.columns[position].kind != "ignored":
        return schema
    earlier = known.columns[known.positions[name]] if known and name in known.positions else None
    if earlier and earlier.kind != "ignored":
        column = replace(earlier, feature=False)
    else:
        column = source.infer_column(name, schema)
    columns = (*schema.columns[:position], column, *schema.columns[position + 1 :])
    return replace(schema, columns=columns)


def with_usual_names(schema: Schema, source: Source, known: Schema | None) -> Schema:
    """Remember a header for a model without names, so that a reordered file is not misread."""
    if schema.named:
        return schema
    earlier = {c.name: c.usual_name for c in (known.columns if known else ()) if c.usual_name}
    usual = earlier or source.header_names(schema)
    columns = (replace(column, usual_name=usual.get(column.name)) for column in schema.columns)
    return replace(schema, columns=tuple(columns))


def without_non_features(schema: Schema, width: int) -> Schema:
    """A black box's own `width` columns."""
    columns = [
        column if column.feature else Column(column.name, "ignored", usual_name=column.usual_name)
        for column in schema.columns[:width]
    ]
    return replace(schema, columns=tuple(columns))


def labels_of(reading: Reading) -> Ints:
    if reading.labels is None:
        raise InvalidInput("The rows need labels: `labels`, or `label_column` for a file.")
    return reading.labels


def labelled_rows(reading: Reading, spec: CalibrationSpec) -> LabelledRows:
    if reading.u is not None and spec.randomization != "fresh":
        raise InvalidInput(f"`u` goes with the randomization fresh, not with {spec.randomization}.")
    n = len(reading.table)
    return LabelledRows(
        reading.table,
        labels_of(reading),
        reading.classes,
        np.full(n, np.nan) if reading.u is None else reading.u,
        None if reading.groups is None else list(reading.groups),
        np.zeros(n, np.bool_),
        reading.weights,
    )


def some_rows(reading: Reading, rows: Ints) -> Reading:
    """Those rows, with their labels and u."""
    return Reading(
        reading.table.take(rows),
        lambda row: reading.locate(int(rows[row])),
        labels_of(reading)[rows],
        reading.classes,
        u=None if reading.u is None else reading.u[rows],
    )


def append_rows(stored: LabelledRows, new: LabelledRows) -> LabelledRows:
    """`stored` then `new`, under the latter's schema. Classes that it lacks follow its own."""
    table = conform(stored.table, new.table.schema)
    position = {(type(label), label): at for at, label in enumerate(new.classes)}
    renumbered = [position.setdefault((type(each), each), len(position)) for each in stored.classes]
    labels = np.array(renumbered, np.int64)[stored.labels]
    refuse_stored_rows(row_hashes(table, labels), row_hashes(new.table, new.labels))
    groups = None
    if stored.groups or new.groups:
        groups = [group for rows in (stored, new) for group in rows.groups or [None] * len(rows)]
    weights = None
    if stored.weights is not None or new.weights is not None:
        each = (np.ones(len(r)) if r.weights is None else r.weights for r in (stored, new))
        weights = np.concatenate(list(each))
    return LabelledRows(
        concatenate([table, new.table]),
        np.concatenate([labels, new.labels]),
        tuple(label for _, label in position),
        np.concatenate([stored.u, new.u]),
        groups,
        np.concatenate([stored.trained, new.trained]),
        weights,
    )
