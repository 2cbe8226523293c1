"""Plain stand-ins for the pandas objects in a model, which skops cannot write."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray, ExtensionDtype

# The key that makes a dict a stand-in. Stored models hold it.
PANDAS_MARK = "coverset.pandas"

_PANDAS = (pd.Series, pd.DataFrame, pd.Index, ExtensionArray, ExtensionDtype)


def without_pandas(model: Any) -> Any:
    return _replaced(model, lambda item: isinstance(item, _PANDAS), _stand_in)


def with_pandas(model: Any) -> Any:
    return _replaced(model, lambda item: type(item) is dict and PANDAS_MARK in item, _restored)


def _replaced(root: Any, is_wanted: Callable[[Any], bool], convert: Callable[[Any], Any]) -> Any:
    """A copy with each wanted object converted, or `root` itself if it holds none."""
    converted, seen, pending = {}, set(), [root]
    while pending:
        item = pending.pop()
        if isinstance(item, str | int | float | type) or id(item) in seen:
            continue
        seen.add(id(item))
        if is_wanted(item):
            converted[id(item)] = convert(item)
        elif isinstance(item, dict):
            pending.extend(item.values())
        elif isinstance(item, list | tuple):
            pending.extend(item)
        else:
            pending.extend(getattr(item, "__dict__", {}).values())
    # To `deepcopy`, these are objects that it has copied already.
    return copy.deepcopy(root, converted) if converted else root


def _stand_in(item: Any) -> Any:
    fields: list[Any]
    if isinstance(item, pd.DataFrame):
        columns = [cells for _, cells in item.items()]
        kind, fields = "frame", [item.index, item.columns, *map(_values, columns)]
    elif isinstance(item, pd.Series):
        kind, fields = "series", [_values(item), item.index, item.name]
    elif isinstance(item, pd.MultiIndex):
        kind, fields = "levels", [item.get_level_values(at) for at in range(item.nlevels)]
    elif isinstance(item, pd.Index):
        kind, fields = "index", [_values(item), item.name]
    elif isinstance(item, ExtensionArray):
        kind, fields = "array", [item.to_numpy(object, na_value=None).tolist(), item.dtype]
    elif isinstance(item, pd.CategoricalDtype):
        kind, fields = "categories", [item.categories, item.ordered]
    elif isinstance(item, ExtensionDtype):
        kind, fields = "dtype", [str(item)]
    else:
        return item
    return {PANDAS_MARK: kind, "fields": list(map(_stand_in, fields))}


def _values(cells: Any) -> Any:
    return cells.to_numpy() if isinstance(cells.dtype, np.dtype) else cells.array


def _frame(index: Any, names: Any, *columns: Any) -> Any:
    series = {at: pd.Series(cells, dtype=cells.dtype) for at, cells in enumerate(columns)}
    return pd.DataFrame(series, range(len(index))).set_axis(index).set_axis(names, axis=1)


_BUILDERS: dict[str, Callable[..., Any]] = {
    "frame": _frame,
    "series": lambda cells, index, name: pd.Series(cells, index, cells.dtype, name),
    "levels": lambda *levels: pd.MultiIndex.from_arrays(levels),
    "index": lambda cells, name: pd.Index(cells, cells.dtype, name=name),
    "array": pd.array,
    "categories": pd.CategoricalDtype,
    "dtype": pd.api.types.pandas_dtype,
}


def _restored(item: Any) -> Any:
    if type(item) is not dict or PANDAS_MARK not in item:
        return item
    return _BUILDERS[item[PANDAS_MARK]](*map(_restored, item["fields"]))
