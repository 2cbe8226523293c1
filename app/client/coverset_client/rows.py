"""The caller's rows, in whatever container, as JSON. It never imports what they do not use."""

import math
import sys
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, time, timedelta
from decimal import Decimal
from importlib.util import find_spec
from numbers import Real
from typing import Any

import orjson

from coverset_client.errors import InvalidInput, quote

_INFINITIES = frozenset({math.inf, -math.inf})
# JSON has no −∞. The server takes this for a masked logit, and refuses it in any other column.
_LOWEST = -1.79e308


def floored(cell: Any) -> Any:
    return _LOWEST if isinstance(cell, Real) and cell == -math.inf else cell


def _plain(value: Any) -> Any:
    """What JSON can hold of a value that orjson does not know."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if type(value).__module__ == "numpy" or type(value).__name__ == "Index":
        return value.tolist()
    if isinstance(value, Decimal | float):
        return float(value)
    if isinstance(value, date | time | timedelta):
        return str(value)
    raise TypeError


def to_json(value: object) -> bytes:
    """NaN becomes null, and so does infinity, which the callers must refuse."""
    try:
        return orjson.dumps(value, _plain, orjson.OPT_PASSTHROUGH_DATETIME)
    except orjson.JSONEncodeError as error:
        raise InvalidInput(
            f"This cannot be sent ({error}). Use numbers, strings, booleans and None."
        ) from None


def spell(label: Any) -> str:
    """A label as the server writes it in a name."""
    if isinstance(label, str):
        return str(label)
    return to_json(label).decode().removesuffix(".0")


def can_write_parquet() -> bool:
    return bool(find_spec("pyarrow") and find_spec("pandas"))


def _is_frame(data: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.DataFrame)


def as_list(values: Any, field: str) -> list[Any]:
    """Labels, ids or the like, one for each row."""
    if hasattr(values, "to_list"):
        # A polars Series has `__array__` even where there is no NumPy.
        values = values.to_list()
    elif hasattr(values, "__array__"):
        import numpy as np

        array = np.asanyarray(values)
        values = (array[:, 0] if array.shape[1:] == (1,) else array).tolist()
    if isinstance(values, str | bytes) or not isinstance(values, Sequence):
        raise InvalidInput(f"`{field}` is {quote(values)}. Pass a list or an array.")
    return list(values)


def as_ids(values: Any) -> list[str]:
    ids = as_list(values, "ids")
    if set(map(type, ids)) <= {str}:
        return ids
    for row, each in enumerate(ids):
        if not (isinstance(each, str | uuid.UUID) or hasattr(each, "__index__")):
            raise InvalidInput(f"ids[{row}] is {quote(each)}. Pass a string or an integer.")
    return list(map(str, ids))


def _is_columnar(data: Any) -> bool:
    """An Arrow table or a polars DataFrame."""
    is_table = hasattr(data, "__arrow_c_stream__") and len(getattr(data, "shape", ())) == 2
    return is_table and not _is_frame(data)


def _table(data: Any) -> Any:
    """A list, a DataFrame or an array. A container with column names must keep them."""
    if isinstance(data, list | tuple) or _is_frame(data):
        return data
    if _is_columnar(data):
        if not can_write_parquet():
            return data.to_dicts() if hasattr(data, "to_dicts") else data.to_pylist()
        import pyarrow as pa

        return pa.table(data).to_pandas()
    if hasattr(data, "to_list"):
        return data.to_list()
    if hasattr(data, "toarray"):
        return data.toarray()
    if not hasattr(data, "__array__"):
        raise InvalidInput(
            f"The rows are a {type(data).__name__}. Pass a DataFrame, an array, a list of lists, "
            "a list of dicts, or a file's path."
        )
    import numpy as np

    if getattr(getattr(data, "dtype", None), "names", None):
        import pandas as pd

        return pd.DataFrame(data)
    if hasattr(data, "filled"):
        return np.where(np.ma.getmaskarray(data), None, data)
    array = np.asarray(data)
    return array if array.ndim == 2 else np.atleast_1d(array).tolist()


def _column_names(frame: Any) -> list[str] | None:
    """None for pandas' own numbering. Other numbers are names, as a model's classes may be."""
    if isinstance(frame.columns, sys.modules["pandas"].RangeIndex):
        index = frame.columns
        if (index.start, index.step) == (0, 1):
            return None
    names = frame.columns.tolist()
    return [name if isinstance(name, str) else to_json(name).decode() for name in names]


@dataclass(frozen=True, slots=True)
class Rows:
    """`data` is a list, a two-dimensional array or a DataFrame."""

    data: Any
    columns: list[str] | None

    @classmethod
    def of(cls, data: Any, columns: Sequence[str] | None = None) -> "Rows":
        data = _table(data)
        if _is_frame(data):
            if columns is not None:
                raise InvalidInput("`columns` is for lists and arrays. A DataFrame has its own.")
            return cls(data, _column_names(data))
        if isinstance(data, list | tuple):
            if all(isinstance(row, str) for row in data):
                data = [[text] for text in data]
            elif isinstance(data[0], str) or not hasattr(data[0], "__len__"):
                raise InvalidInput("These are single values, not rows. Pass one row as [row].")
        return cls(data, None if columns is None else as_list(columns, "columns"))

    def __len__(self) -> int:
        return len(self.data)

    @property
    def is_list(self) -> bool:
        return isinstance(self.data, list | tuple)

    @property
    def field(self) -> str:
        return "records" if self.is_list and self and isinstance(self.data[0], dict) else "rows"

    @property
    def width(self) -> int:
        return len(self.data[0]) if self.is_list else int(self.data.shape[1])

    @property
    def index(self) -> Any:
        return self.data.index if _is_frame(self.data) else None

    def names(self, own_names: Sequence[str]) -> Sequence[str]:
        """For a file's header. Rows without names get `own_names`, the model's."""
        names = self.columns or own_names or [f"x{at}" for at in range(self.width)]
        if len(names) != self.width:
            raise InvalidInput(
                f"The rows have {self.width} columns, but {len(names)} are expected."
            )
        return names

    def check_rectangular(self) -> None:
        """In a file, a short row would pass for one with missing values."""
        if not self.is_list:
            return
        first, named = self.data[0], self.field == "records"
        for at, row in enumerate(self.data):
            alike = type(row) is type(first) and len(row) == len(first)
            if not alike or (named and row.keys() ^ first):
                raise InvalidInput(
                    f"{self.field}[{at}] does not have the columns of {self.field}[0]. "
                    "Give each column a value, with None for a missing one."
                )

    def cut(self, start: int, stop: int) -> "Rows":
        data = self.data.iloc if _is_frame(self.data) else self.data
        return replace(self, data=data[start:stop])

    def name_of(self, values: Any) -> str | None:
        """The name of the DataFrame's column that `values` are, if they are one."""
        name = getattr(values, "name", None)
        held = isinstance(name, str) and _is_frame(self.data) and name in self.data.columns
        return name if held and values.equals(self.data[name]) else None

    def take_column(self, name: str, field: str) -> tuple["Rows", Any]:
        """The rows without a column, and that column."""
        if self.field == "records":
            if all(name in row for row in self.data):
                rest = [{key: row[key] for key in row if key != name} for row in self.data]
                return Rows(rest, self.columns), [row[name] for row in self.data]
        elif not _is_frame(self.data):
            if not self:
                return self, []
            raise InvalidInput(
                f"`{field}` names a column, which takes a DataFrame, a list of dicts or a file. "
                "Pass the values."
            )
        elif name in self.data.columns:
            return Rows.of(self.data.drop(columns=name)), self.data[name]
        raise InvalidInput(f"`{field}` is {quote(name)}, which is not a column of the rows.")

    def plain(self) -> list[Any]:
        """Lists or dicts of what JSON holds."""
        rows: list[Any] = orjson.loads(self._as_json())
        return rows

    def as_fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = {self.field: orjson.Fragment(self._as_json())}
        return fields if self.columns is None else fields | {"columns": self.columns}

    def _as_json(self) -> bytes:
        data = self.data
        if _is_frame(data):
            # A common type of float would round large integers, which may be categories.
            floats = all(dtype.kind == "f" for dtype in data.dtypes.tolist())
            data = data.to_numpy(None if floats else object)
        if not self.is_list:
            if data.dtype.kind == "f":
                import numpy as np

                # Spelt as float32, a value would be read back as another float64.
                data = np.ascontiguousarray(data, np.float64)
                if not np.isinf(data).any():
                    return orjson.dumps(data, option=orjson.OPT_SERIALIZE_NUMPY)
            data = data.tolist()
        text = to_json(data)
        if b"null" in text and (masked := self._masked_rows(data)):
            return to_json([masked.get(at, row) for at, row in enumerate(data)])
        return text

    def _masked_rows(self, rows: Sequence[Any]) -> dict[int, Any]:
        """The rows that hold −∞, as JSON can spell them. +∞ is refused."""
        masked: dict[int, Any] = {}
        # The server refuses a row that is no list of single values.
        with suppress(TypeError):
            for at, row in enumerate(rows):
                if _INFINITIES.isdisjoint(row.values() if isinstance(row, dict) else row):
                    continue
                cells = row if isinstance(row, dict) else dict(enumerate(row))
                cells = {key: floored(cell) for key, cell in cells.items()}
                for key, cell in cells.items():
                    if cell in _INFINITIES:
                        raise self._infinite(at, key)
                masked[at] = cells if isinstance(row, dict) else list(cells.values())
        return masked

    def _infinite(self, row: int, key: Any) -> InvalidInput:
        column = self.columns[key] if self.columns and key < len(self.columns) else key
        return InvalidInput(
            f"{self.field}[{row}], column {quote(column)}: inf is not finite. "
            "Send a finite number, or None for a missing value.",
            field=self.field,
            row=row,
            column=str(column),
        )
