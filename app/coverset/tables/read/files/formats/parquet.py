"""Parquet."""

import pyarrow as pa
import pyarrow.parquet as pq

from coverset.errors import InvalidInput
from coverset.settings import Limits
from coverset.tables.read.builder import enforce_size
from coverset.tables.read.files.grid import Cells, Grid, is_vector

_STRINGS = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


class ParquetGrid(Grid):
    typed = True

    def __init__(self, data: bytes, limits: Limits) -> None:
        super().__init__()
        try:
            metadata = pq.read_metadata(pa.BufferReader(data))
            groups = [metadata.row_group(group) for group in range(metadata.num_row_groups)]
            rows = max(metadata.num_rows, sum(group.num_rows for group in groups))
            enforce_size(limits, rows, metadata.num_columns)
            unpacked = sum(group.total_byte_size for group in groups)
            limits.enforce("max_unpacked_bytes", unpacked, "unpacked bytes")
            # A list's entries take next to no space in the file when they repeat.
            chunks = (group.column(at) for group in groups for at in range(group.num_columns))
            limits.enforce("max_cells", sum(chunk.num_values for chunk in chunks), "cells")
            fields = list(metadata.schema.to_arrow_schema())
            flat = [field for field in fields if _is_flat(field.type) or is_vector(field.type)]
            # As dictionaries, strings that the file stores once take their space once.
            strings = [field.name for field in flat if field.type in _STRINGS]
            file = pq.ParquetFile(pa.BufferReader(data), metadata=metadata, read_dictionary=strings)
            table = file.read([field.name for field in flat])
            table.validate(full=True)
            read = dict(zip(table.column_names, map(_simplify, table.columns), strict=True))
        except (pa.ArrowException, OSError, ValueError) as error:
            reason = str(error).partition("\n")[0][:200]
            raise InvalidInput(f"The Parquet file is damaged ({reason}). Save it again.") from None
        self.names = [field.name for field in fields]
        unread = pa.chunked_array([pa.nulls(rows, pa.float64())])
        self._columns = [read.get(name, unread) for name in self.names]
        for position, field in enumerate(fields):
            if field.name not in read:
                self.flaws[position] = (0, "it holds no single number or string.")
        self._columns = self.spread(self._columns, limits)

    def columns(self, start: int, header: list[str] | None) -> list[Cells]:
        return self._columns


def _is_flat(kind: pa.DataType) -> bool:
    opaque = pa.types.is_fixed_size_binary(kind) or isinstance(kind, pa.BaseExtensionType)
    return not (pa.types.is_nested(kind) or opaque)


def _simplify(cells: Cells) -> Cells:
    """Bring Parquet's many types down to those of a `Grid`."""
    kind = cells.type
    if pa.types.is_dictionary(kind):
        if kind.value_type in _STRINGS:
            return cells.cast(pa.dictionary(pa.int32(), pa.large_string()))
        return _simplify(cells.cast(kind.value_type))
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind) or is_vector(kind):
        return cells
    if pa.types.is_floating(kind) or pa.types.is_null(kind):
        return cells.cast(pa.float64())
    if pa.types.is_decimal(kind):
        # Through text, which rounds as reading the same digits from JSON does.
        return cells.cast(pa.string()).cast(pa.float64())
    return cells.cast(pa.large_string())
