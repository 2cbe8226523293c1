"""Labelled rows: reading them, hashing them, and refusing those that would void the promise."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from coverset.arrays import Hashes, Ints
from coverset.conformal.diagnostics.overlap import measure_overlap
from coverset.errors import InvalidInput, RowsAlreadyStored, RowsSeenInTraining
from coverset.registry.records import Spec, Version
from coverset.storage.blobs import Blobs
from coverset.storage.packing import LabelledRows, pack, unpack
from coverset.tables.combine import concatenate, conform
from coverset.tables.fingerprint import fingerprints
from coverset.tables.schema import Schema
from coverset.tables.source import Reading, Source
from coverset.tables.table import Table

_LABEL_STRIDE = np.uint64(0xD1342543DE82EF95)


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
        column if column.feature else replace(column, kind="ignored", categories=(), feature=True)
        for column in schema.columns[:width]
    ]
    return replace(schema, columns=tuple(columns))


def labels_of(reading: Reading) -> Ints:
    if reading.labels is None:
        raise InvalidInput("The rows need labels: `labels`, or `label_column` for a file.")
    return reading.labels


def labelled_rows(reading: Reading, options: Spec) -> LabelledRows:
    if reading.u is not None and options.randomization != "fresh":
        raise InvalidInput(
            f"`u` goes with the randomization fresh, not with {options.randomization}."
        )
    n = len(reading.table)
    return LabelledRows(
        reading.table,
        labels_of(reading),
        reading.classes,
        np.full(n, np.nan) if reading.u is None else reading.u,
        None if reading.groups is None else list(reading.groups),
        np.zeros(n, np.bool_),
    )


def _feature_positions(schema: Schema) -> Ints:
    used = [column.feature and column.kind != "ignored" for column in schema.columns]
    return np.flatnonzero(used)


def feature_hashes(table: Table) -> Hashes:
    return fingerprints(table, table.schema.derive(_feature_positions))


def rounded(table: Table) -> Table:
    """In float32, where a row is the same from a Parquet file and from its CSV export."""
    return Table(table.schema, table.values.astype(np.float32).astype(np.float64), table.unseen)


def row_hashes(table: Table, labels: Ints, *, exact: bool = False) -> Hashes:
    features = feature_hashes(table if exact else rounded(table))
    return features + labels.astype(np.uint64) * _LABEL_STRIDE


def pack_hashes(table: Table, labels: Ints) -> bytes:
    return pack(float32_hashes=row_hashes(table, labels))


def _comparable(blobs: Blobs, digest: str, table: Table, labels: Ints) -> tuple[Hashes, Hashes]:
    """Stored hashes, and those of these rows by the same rule."""
    [(rule, known)] = unpack(blobs.read(digest)).items()
    return known, row_hashes(table, labels, exact=rule == "hashes")


def seen_hashes(
    blobs: Blobs, version: Version, table: Table, labels: Ints
) -> Iterator[tuple[Hashes, Hashes]]:
    """The version's hashes beside these rows': for its training rows, and its calibration rows."""
    calibration = version.record.calibration
    for digest in (version.record.box.training_blob, calibration and calibration.hashes_blob):
        if digest:
            yield _comparable(blobs, digest, table, labels)


def refuse_training_rows(blobs: Blobs, version: Version, table: Table, labels: Ints) -> None:
    if (digest := version.record.box.training_blob) is None:
        return
    overlap = measure_overlap(*_comparable(blobs, digest, table, labels))
    if overlap.excessive:
        raise RowsSeenInTraining(
            f"{overlap.matching_rows:,} of these {len(table):,} rows are ones that {version} was "
            f"trained on, where {overlap.natural_rate:.0%} would repeat by nature. The model is "
            "too sure of them, so its sets would be too small. Send rows that it has never seen."
        )


def refuse_stored_rows(known: Hashes, hashes: Hashes) -> None:
    overlap = measure_overlap(known, hashes)
    if overlap.excessive:
        raise RowsAlreadyStored(
            f"{overlap.matching_rows:,} of these {len(hashes):,} rows are among those that the "
            f"version was calibrated on, where {overlap.natural_rate:.0%} would repeat by nature. "
            "Send only new rows."
        )


def refuse_seen_rows(blobs: Blobs, version: Version, reading: Reading) -> None:
    """Refuse rows that the version was trained or calibrated on, which would flatter it."""
    table, labels = reading.table, labels_of(reading)
    refuse_training_rows(blobs, version, table, labels)
    if calibration := version.record.calibration:
        refuse_stored_rows(*_comparable(blobs, calibration.hashes_blob, table, labels))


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
    return LabelledRows(
        concatenate([table, new.table]),
        np.concatenate([labels, new.labels]),
        tuple(label for _, label in position),
        np.concatenate([stored.u, new.u]),
        groups,
        np.concatenate([stored.trained, new.trained]),
    )
