"""Rows as a Parquet file, which both sides handle far faster than JSON when there are many."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from coverset_client.rows import Rows

_PLAIN_TYPES = (
    pa.types.is_floating,
    pa.types.is_integer,
    pa.types.is_boolean,
    pa.types.is_string,
    pa.types.is_large_string,
    pa.types.is_null,
)


def _as_arrow(cells: Any) -> Any:
    """A column of mixed or other types goes as text, which the server reads by the model's."""
    try:
        array = pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        pass
    else:
        kind = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
        if any(is_plain(kind) for is_plain in _PLAIN_TYPES):
            return array
    return pa.array([None if pd.isna(cell) is True else str(cell) for cell in cells], pa.string())


def _as_table(rows: Rows) -> Rows:
    if not rows.is_list:
        return rows
    return Rows.of(pd.DataFrame(list(rows.data), columns=rows.columns, dtype=object))


def to_parquet(rows: Rows, own_names: Sequence[str], beside: Mapping[str, Sequence[Any]]) -> bytes:
    """Rows without names get `own_names`, the model's. The columns `beside` are added."""
    rows = _as_table(rows)
    names = rows.names(own_names)
    if isinstance(rows.data, np.ndarray):
        columns = list(np.ascontiguousarray(rows.data.T))
    else:
        columns = [cells for _, cells in rows.data.items()]
    table = pa.table(list(map(_as_arrow, [*columns, *beside.values()])), [*names, *beside])
    file = pa.BufferOutputStream()
    pq.write_table(table, file, compression="none", use_dictionary=False, write_statistics=False)
    return bytes(file.getvalue())
