"""Tensors, in JSON or in the binary extension, as rows."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from coverset.api.protocols.calls import check_names, count_rows, source_of_columns
from coverset.api.protocols.messages import InputTensor
from coverset.arrays import Ints
from coverset.errors import InvalidInput, quote
from coverset.settings import Limits
from coverset.tables.read.binding import Header
from coverset.tables.read.builder import TableBuilder, enforce_size
from coverset.tables.read.json.source import JsonSource
from coverset.tables.schema import Label, Schema
from coverset.tables.source import Reading, Source, entries_of

DTYPES: dict[str, np.dtype[Any]] = {
    "BOOL": np.dtype(np.bool_),
    **{f"UINT{8 * size}": np.dtype(f"<u{size}") for size in (1, 2, 4, 8)},
    **{f"INT{8 * size}": np.dtype(f"<i{size}") for size in (1, 2, 4, 8)},
    **{f"FP{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
}
# Each binary string follows its length.
_LENGTH_BYTES = 4

# A tensor's values, row after row.
Cells = list[Any] | NDArray[Any]
Names = tuple[str, ...] | None


def _bindings(schema: Schema) -> Callable[[Names, int], tuple[Ints, Ints]]:
    @lru_cache(maxsize=8)
    def bind(names: Names, width: int) -> tuple[Ints, Ints]:
        """The sender's position for each column, and the columns that are ignored."""
        given = Header(names, width).bind(schema)
        return np.array([at or 0 for at in given]), np.flatnonzero([at is None for at in given])

    return bind


class _Numbers:
    """Binary tensors for a model of numbers, which need never become Python objects."""

    def __init__(self, rows: NDArray[Any], names: Names) -> None:
        self._rows, self._names = rows, names

    def read(
        self, schema: Schema, classes: Sequence[Label] = (), *, new_classes: bool = False
    ) -> Reading:
        n_rows, width = self._rows.shape
        locate = entries_of("rows")
        builder = TableBuilder(schema, n_rows, locate)
        given, ignored = schema.derive(_bindings)(self._names, width)
        builder.values[:] = self._rows.take(given, axis=1)
        builder.values[:, ignored] = np.nan
        table, warnings = builder.finish()
        return Reading(table, locate, classes=tuple(classes), warnings=warnings)


def read_tensors(
    tensors: Sequence[InputTensor], binary: memoryview, schema: Schema, limits: Limits
) -> tuple[Source, int]:
    """The rows, and their number."""
    first, names = tensors[0], [tensor.name for tensor in tensors]
    is_column = first.name in schema.positions or len(schema.columns) == 1
    is_matrix = len(tensors) == 1 and not (is_column and first.shape[1:] in ([], [1]))
    if is_matrix:
        n_rows, width = [1, *first.shape][-2:]
    else:
        if len(schema.columns) == len(tensors) == 1:
            names = list(schema.names)
        _check_columns(tensors)
        check_names(names, schema)
        n_rows, width = count_rows({each.name: each.shape[0] for each in tensors}), len(tensors)
    if not n_rows * width:
        raise InvalidInput(f"Input {quote(first.name)} is empty. Send at least one row.")
    enforce_size(limits, n_rows, max(width, len(schema.columns)))

    cells = _all_cells(tensors, binary)
    if not any(type(each) is list for each in cells) and not schema.derive(takes_strings):
        matrix = np.reshape(cells[0], (n_rows, width)) if is_matrix else np.array(cells).T
        # Predicting calls only `read`.
        return cast(Source, _Numbers(matrix, None if is_matrix else tuple(names))), n_rows
    lists = [_as_list(each) for each in cells]
    if not is_matrix:
        return source_of_columns(dict(zip(names, lists, strict=True)), limits), n_rows
    rows = [lists[0][start : start + width] for start in range(0, n_rows * width, width)]
    return JsonSource(limits, rows=rows), n_rows


def takes_strings(schema: Schema) -> bool:
    return any(column.takes_strings for column in schema.columns)


def _check_columns(tensors: Sequence[InputTensor]) -> None:
    for tensor in tensors:
        if tensor.shape[1:] not in ([], [1]):
            raise _bad(tensor, "is one of several, so it must be a column: [rows] or [rows, 1].")


def _bad(tensor: InputTensor, problem: str) -> InvalidInput:
    return InvalidInput(
        f"Input {quote(tensor.name)} ({tensor.datatype}, shape {tensor.shape}) {problem}"
    )


def _all_cells(tensors: Sequence[InputTensor], binary: memoryview) -> list[Cells]:
    cells, start = [], 0
    for tensor in tensors:
        size = tensor.parameters.binary_data_size if tensor.parameters else None
        if (size is None) == (tensor.data is None):
            raise _bad(tensor, "needs either `data` or `binary_data_size`, and not both.")
        if size is None:
            values: Cells = _json_cells(tensor)
        elif start + size > len(binary):
            raise _bad(
                tensor,
                f"should have {size:,} bytes after the JSON, but {len(binary) - start:,} are "
                "left. Check `binary_data_size` and Inference-Header-Content-Length.",
            )
        else:
            values = _binary_cells(tensor, binary[start : start + size])
            start += size
        if len(values) != math.prod(tensor.shape):
            raise _bad(tensor, f"has {len(values):,} values, which do not fit that shape.")
        cells.append(values)
    if start < len(binary):
        raise InvalidInput(f"{len(binary) - start:,} bytes of the body belong to no input.")
    return cells


def _json_cells(tensor: InputTensor) -> list[Any]:
    data: Any = tensor.data
    if type(data) is not list:
        raise _bad(tensor, f"has {quote(data)} as its `data`. Send a list.")
    if not data or type(data[0]) is not list:
        return data
    if set(map(type, data)) != {list} or set(map(len, data)) != set(tensor.shape[1:]):
        raise _bad(tensor, "has nested `data` that does not fit that shape.")
    return list(chain.from_iterable(data))


def _binary_cells(tensor: InputTensor, data: memoryview) -> Cells:
    if tensor.datatype != "BYTES":
        dtype = DTYPES[tensor.datatype]
        if len(data) % dtype.itemsize:
            raise _bad(tensor, f"has {len(data):,} bytes, which do not fit that datatype.")
        return np.frombuffer(data, dtype)
    strings: list[str] = []
    end, most = 0, math.prod(tensor.shape)
    while end < len(data) and len(strings) < most:
        start = end + _LENGTH_BYTES
        end = start + int.from_bytes(data[end:start], "little")
        try:
            strings.append(str(data[start:end], "utf-8"))
        except UnicodeDecodeError:
            raise _bad(tensor, f"is not UTF-8 text at value {len(strings)}.") from None
    if end != len(data):
        raise _bad(tensor, "has strings whose lengths do not add up to its `binary_data_size`.")
    return strings


def _as_list(cells: Cells) -> list[Any]:
    if isinstance(cells, list):
        return cells
    values: list[Any] = cells.tolist()
    for missing in np.flatnonzero(np.isnan(cells)).tolist():
        values[missing] = None
    return values


def pack_strings(strings: Sequence[str]) -> bytes:
    encoded = [text.encode() for text in strings]
    return b"".join(len(text).to_bytes(_LENGTH_BYTES, "little") + text for text in encoded)
