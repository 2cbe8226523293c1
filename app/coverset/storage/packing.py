"""Arrays and rows as blobs: NumPy's .npz with no pickle, and JSON inside it for all text."""

import io
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from coverset.arrays import Bools, Floats, Ints
from coverset.tables.schema import Label, Schema
from coverset.tables.table import Table

Arrays = dict[str, NDArray[Any]]


def pack(**arrays: NDArray[Any] | None) -> bytes:
    buffer = io.BytesIO()
    present = {name: array for name, array in arrays.items() if array is not None}
    np.savez(buffer, allow_pickle=False, **present)
    return buffer.getvalue()


def unpack(data: bytes) -> Arrays:
    with np.load(io.BytesIO(data), allow_pickle=False) as archive:
        return dict(archive)


_TABLE_JSON = TypeAdapter(tuple[Schema, dict[int, tuple[str, ...]]])
_LABELS_JSON = TypeAdapter(tuple[tuple[Label, ...], list[str | None] | None])


def table_arrays(table: Table) -> Arrays:
    description = _TABLE_JSON.dump_json((table.schema, table.unseen))
    return {"values": table.values, "table_json": np.frombuffer(description, np.uint8)}


def table_of(arrays: Arrays) -> Table:
    schema, unseen = _TABLE_JSON.validate_json(arrays["table_json"].tobytes())
    return Table(schema, arrays["values"], unseen)


@dataclass(frozen=True)
class LabelledRows:
    table: Table
    # Positions in `classes`.
    labels: Ints
    classes: tuple[Label, ...]
    # The draws of `fresh` randomization. NaN is one still to make.
    u: Floats
    # None for a row that is in no group with others.
    groups: list[str | None] | None
    # Whether the black box beside these rows was trained on each.
    trained: Bools
    # What each row counts for in a fit, where the caller said. The scores are never weighted.
    weights: Floats | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Ints) -> "LabelledRows":
        groups = self.groups and [self.groups[row] for row in rows.tolist()]
        return LabelledRows(
            self.table.take(rows),
            self.labels[rows],
            self.classes,
            self.u[rows],
            groups,
            self.trained[rows],
            None if self.weights is None else self.weights[rows],
        )

    def pack(self) -> bytes:
        description = _LABELS_JSON.dump_json((self.classes, self.groups))
        return pack(
            **table_arrays(self.table),
            labels=self.labels,
            u=self.u,
            trained=self.trained,
            weights=self.weights,
            labels_json=np.frombuffer(description, np.uint8),
        )

    @staticmethod
    def unpack(data: bytes) -> "LabelledRows":
        arrays = unpack(data)
        classes, groups = _LABELS_JSON.validate_json(arrays["labels_json"].tobytes())
        per_row = arrays["u"], groups, arrays["trained"], arrays.get("weights")
        return LabelledRows(table_of(arrays), arrays["labels"], classes, *per_row)
