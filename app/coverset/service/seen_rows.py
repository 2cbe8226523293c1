"""Hashes of the rows that a version has seen, and refusing rows that would void its promise."""

from collections.abc import Iterator

import numpy as np

from coverset.arrays import Hashes, Ints
from coverset.conformal.diagnostics.overlap import measure_overlap
from coverset.errors import RowsAlreadyStored, RowsSeenInTraining
from coverset.registry.records import Version
from coverset.serving.scoring import feature_hashes
from coverset.storage.blobs import Blobs
from coverset.storage.packing import pack, unpack
from coverset.tables.table import Table

_LABEL_STRIDE = np.uint64(0xD1342543DE82EF95)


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


def refuse_seen_rows(blobs: Blobs, version: Version, table: Table, labels: Ints) -> None:
    """Refuse rows that the version was trained or calibrated on, which would flatter it."""
    refuse_training_rows(blobs, version, table, labels)
    if calibration := version.record.calibration:
        refuse_stored_rows(*_comparable(blobs, calibration.hashes_blob, table, labels))
