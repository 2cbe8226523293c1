"""Rows as each protocol's request, and its reply as a matrix."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
import orjson
from numpy.typing import NDArray

from coverset.arrays import Floats
from coverset.blackbox.base import BadRow
from coverset.blackbox.remote.endpoint import Endpoint
from coverset.errors import quote, quote_some
from coverset.tables.table import Table

# The datatypes that hold only some numbers: the least, the greatest, and those in words.
_WHOLE: dict[str, tuple[int, int, str]] = {
    "INT64": (-(2**53), 2**53, "a whole number within ±2^53"),
    "INT32": (-(2**31), 2**31 - 1, "a whole number within ±2^31"),
    "BOOL": (0, 1, "true or false"),
}


class BadReply(Exception):
    """Its message finishes a sentence about the remote model."""


class _Tensor(msgspec.Struct):
    name: str
    shape: list[int]
    # Other outputs, such as labels, may be of any type.
    data: msgspec.Raw


class _Outputs(msgspec.Struct):
    outputs: list[_Tensor]


class _Predictions(msgspec.Struct):
    predictions: list[list[float] | dict[str, float]]


def check_cells(endpoint: Endpoint, table: Table) -> None:
    """Refuse a number that its column's datatype would turn into another."""
    for position, datatype in enumerate(endpoint.datatypes):
        if datatype in _WHOLE:
            least, greatest, wanted = _WHOLE[datatype]
            cells = table.values[:, position]
            if len(bad := np.flatnonzero(cells != np.clip(np.rint(cells), least, greatest))):
                name, row = quote(table.schema.names[position]), int(bad[0])
                raise BadRow(row, f"column {name} is {cells[row]:g}, and must be {wanted}.")


def _typed(values: NDArray[Any], datatype: str) -> NDArray[Any]:
    if datatype in _WHOLE:
        return values.astype(np.bool_ if datatype == "BOOL" else np.int64)
    return np.ascontiguousarray(values)


def write_request(endpoint: Endpoint, table: Table) -> bytes:
    """A missing value goes as null."""
    write = _inference_request if endpoint.protocol == "open_inference" else _invocation
    return orjson.dumps(write(endpoint, table), option=orjson.OPT_SERIALIZE_NUMPY)


def _columns(endpoint: Endpoint, table: Table) -> list[list[Any]]:
    return [_typed(table.cells(at), each).tolist() for at, each in enumerate(endpoint.datatypes)]


def _rows(endpoint: Endpoint, table: Table) -> NDArray[Any] | list[tuple[Any, ...]]:
    datatypes = set(endpoint.datatypes)
    if len(datatypes) == 1 and "BYTES" not in datatypes:
        return _typed(table.values, datatypes.pop())
    return list(zip(*_columns(endpoint, table), strict=True))


def _invocation(endpoint: Endpoint, table: Table) -> dict[str, Any]:
    if endpoint.layout == "tensor":
        return {"inputs": _rows(endpoint, table)}
    return {"dataframe_split": {"columns": table.schema.names, "data": _rows(endpoint, table)}}


def _inference_request(endpoint: Endpoint, table: Table) -> dict[str, Any]:
    def tensor(name: str, datatype: str, shape: Sequence[int], data: object) -> dict[str, Any]:
        # MLServer needs the content types, and other servers pass over them.
        hint = {"parameters": {"content_type": "str"}} if datatype == "BYTES" else {}
        return {"name": name, "datatype": datatype, "shape": shape, "data": data, **hint}

    request: dict[str, Any] = {"outputs": [{"name": endpoint.output}]}
    if endpoint.layout == "tensor":
        rows = _rows(endpoint, table)
        cells = rows.ravel() if isinstance(rows, np.ndarray) else [c for row in rows for c in row]
        only = tensor(endpoint.input, endpoint.datatypes[0], table.values.shape, cells)
        return request | {"inputs": [only]}
    columns = zip(table.schema.names, endpoint.datatypes, _columns(endpoint, table), strict=True)
    inputs = [tensor(name, datatype, [len(table), 1], data) for name, datatype, data in columns]
    return request | {"inputs": inputs, "parameters": {"content_type": "pd"}}


def read_reply(endpoint: Endpoint, reply: bytes, n_rows: int, classes: Sequence[str]) -> Floats:
    """Numbers of shape (rows, classes). `classes` are their spellings."""
    is_tensor = endpoint.protocol == "open_inference"
    fix = (
        "Set `output` to the tensor that holds them."
        if is_tensor
        else "Have its `predict` return them, as pyfunc_predict_fn='predict_proba' does."
    )
    try:
        values = _output(reply, endpoint.output) if is_tensor else _predictions(reply, classes)
    except msgspec.ValidationError as error:
        raise BadReply(f"did not answer with probabilities ({error}). {fix}") from None
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        raise BadReply("did not answer with valid JSON, in which NaN has no place.") from None
    except ValueError:
        raise BadReply("answered with numbers that do not fill a matrix.") from None
    if values.shape != (n_rows, len(classes)):
        raise BadReply(
            f"answered with the shape {quote(list(values.shape))}, where probabilities for "
            f"{n_rows:,} rows and {len(classes):,} classes were due. Check `classes`. {fix}"
        )
    return values


def _output(reply: bytes, name: str) -> Floats:
    outputs = msgspec.json.decode(reply, type=_Outputs).outputs
    # Some servers give their only output a name of their own.
    chosen = outputs if len(outputs) == 1 else [each for each in outputs if each.name == name]
    if len(chosen) != 1:
        names = quote_some([each.name for each in outputs]) or "none"
        raise BadReply(f"has no one output {quote(name)}. Set `output` to one of its own: {names}.")
    values = np.array(msgspec.json.decode(chosen[0].data, type=list[float | list[float]]), float)
    if values.ndim > 1 and list(values.shape) != chosen[0].shape:
        raise ValueError
    return values.reshape(chosen[0].shape)


def _predictions(reply: bytes, classes: Sequence[str]) -> Floats:
    rows = msgspec.json.decode(reply, type=_Predictions).predictions
    names = set(classes)
    for at, row in enumerate(rows):
        if isinstance(row, dict):
            if row.keys() != names:
                raise BadReply(
                    f"answered with the columns {quote_some(list(row))}, which are not its "
                    f"classes, {quote_some(classes)}."
                )
            rows[at] = [row[label] for label in classes]
    return np.array(rows, float)
