"""Convert a scikit-learn model to a skops file. Shared by the server and the client."""

import copy
import sys
import zipfile
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import skops.io
from sklearn.base import BaseEstimator

from coverset_client.errors import IncompatibleModel
from coverset_client.pickles import OTHER_WAYS_IN

_TREES = ("Tree", "TreePredictor", "Booster")
_PLAIN = frozenset({str, int, float, bool, type(None), np.int64, np.float64})


def converted(estimator: Any) -> bytes:
    """`to_skops` for a user's model, which may hold anything."""
    try:
        return to_skops(estimator)
    except Exception as error:
        raise IncompatibleModel(
            f"skops cannot write this model: {error!r}. {OTHER_WAYS_IN}"
        ) from error


def to_skops(estimator: Any) -> bytes:
    """The estimator as a skops file. The estimator itself is left as it is."""
    held = list(parts(estimator))
    if any(map(_repairs, held)):
        estimator = copy.deepcopy(estimator)
        for part in list(parts(estimator)):
            for name, value in _repairs(part).items():
                setattr(part, name, value)
    if "pandas" in sys.modules:
        from coverset_client.pandas_parts import without_pandas

        estimator = without_pandas(estimator)
    # Trees shrink several times over, and quickly. Arrays of floats do neither.
    has_trees = any(type(part).__name__ in _TREES for part in held)
    compression = zipfile.ZIP_DEFLATED if has_trees else zipfile.ZIP_STORED
    data: bytes = skops.io.dumps(estimator, compression=compression, compresslevel=1)
    return data


def parts(root: Any) -> Iterator[Any]:
    """Each object that `root` holds at any depth, once, but for plain values and containers."""
    seen = set()
    pending = [root]
    while pending:
        item = pending.pop()
        if type(item) in _PLAIN or id(item) in seen:
            continue
        seen.add(id(item))
        if isinstance(item, dict):
            pending.extend(item.values())
        elif isinstance(item, list | tuple | set):
            pending.extend(item)
        elif isinstance(item, np.ndarray):
            if item.dtype == object:
                pending.extend(np.asarray(item).flat)
        elif not isinstance(item, type | pd.Index | pd.Series):
            yield item
            pending.extend(getattr(item, "__dict__", {}).values())


def _repairs(part: Any) -> dict[str, Any]:
    """Equivalents for the attributes that skops cannot write, or that would not be safe to read."""
    # Another package's step may need its Series as a Series.
    if not isinstance(part, BaseEstimator) or not type(part).__module__.startswith("sklearn."):
        return {}
    state = vars(part)
    repairs = {
        name: plain
        for name, value in state.items()
        if type(value) not in _PLAIN and (plain := _without_pandas(value)) is not value
    }
    if "param_distributions" in state and "cv_results_" in state:
        # Reading a SciPy distribution runs code from the file. Keep the values that it gave.
        tried = [{k: [v] for k, v in drawn.items()} for drawn in state["cv_results_"]["params"]]
        if any(hasattr(inner, "rvs") for inner in parts(state["param_distributions"])):
            repairs["param_distributions"] = tried
    return repairs


def _without_pandas(value: Any) -> Any:
    """`value` with a list for each Index or Series in it; the same object if it has none."""
    if isinstance(value, pd.Index | pd.Series):
        return value.tolist()
    if type(value) in (list, tuple):
        items = [_without_pandas(item) for item in value]
        if any(new is not old for new, old in zip(items, value, strict=True)):
            return type(value)(items)
    return value
