"""What a step from another package does with its columns."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from coverset.blackbox.sklearn.foreign.trials import Trials
from coverset.blackbox.sklearn.uses import Origins, Use, encode

_BUILT_IN = frozenset({"builtins", "coverset", "lightgbm", "numpy", "scipy", "sklearn", "xgboost"})
_SOME_DAY = datetime(2020, 1, 15)


def is_foreign(step: Any) -> bool:
    maker = step.func if isinstance(step, FunctionTransformer) else type(step)
    maker = getattr(maker, "func", maker)
    return (getattr(maker, "__module__", None) or "numpy").partition(".")[0] not in _BUILT_IN


def read_foreign(step: Any, names: Sequence[str | None], uses: dict[int, Use]) -> Origins:
    """Fill in `uses`, by position. For each output, the input that it passes on unchanged."""
    own = getattr(step, "feature_names_in_", None)
    columns: list[Any] = list(names if own is None else own)
    if type(step).__module__.startswith("category_encoders.") and hasattr(step, "cols"):
        return _category_encoder(step, columns, uses)
    if hasattr(step, "column_to_kind_"):
        _table_vectorizer(step, columns, uses)
        return []
    width = int(getattr(step, "n_features_in_", len(columns)))
    trials = Trials([step], columns if all(columns) else width)
    texts = trials.text_columns()
    for at in texts & uses.keys():
        uses[at].take_text()
    return trials.passed_on(texts)


def _category_encoder(step: Any, columns: list[Any], uses: dict[int, Use]) -> Origins:
    mapping = getattr(getattr(step, "ordinal_encoder", None) or step, "mapping", None) or {}
    if isinstance(mapping, list):
        mapping = {entry["col"]: entry["mapping"] for entry in mapping}
    dtypes = getattr(step, "feature_dtypes_in_", None)
    upcast = dtypes is not None and _hashes_floats(step, dict(zip(columns, dtypes, strict=False)))
    for at, use in uses.items():
        if columns[at] not in step.cols:
            continue
        listed = mapping.get(columns[at], {})
        values = listed.index if isinstance(listed, pd.Series | pd.DataFrame) else listed
        known = [value for value in values if pd.notna(value)]
        dtype = dtypes[at] if dtypes is not None else np.dtype(object)
        if known:
            encode(use, np.array(known, dtype=object))
        elif dtype.kind not in "biuf":
            use.take_text()
        # It looks values up by their type, or hashes their text.
        if dtype.kind == "b" or (known and isinstance(known[0], bool | np.bool_)):
            use.dtype = "boolean"
        elif dtype.kind in "iu" and not upcast:
            use.dtype = "integer"
    outputs = list(step.feature_names_out_)
    positions = {name: at for at, name in enumerate(columns) if name not in step.cols}
    return [positions.get(name) for name in outputs]


def _hashes_floats(step: Any, dtypes: dict[Any, Any]) -> bool:
    """A hashing encoder joins its columns in one array, where integers beside floats are floats."""
    kinds = {dtypes[name].kind for name in step.cols if name in dtypes}
    return hasattr(step, "hash_method") and "f" in kinds and kinds <= set("iuf")


def _table_vectorizer(step: Any, columns: list[Any], uses: dict[int, Use]) -> None:
    """skrub's, which sorts its columns into kinds and has an encoder for each."""
    for at, use in uses.items():
        name = columns[at]
        kind, encoder = step.column_to_kind_.get(name), step.transformers_.get(name)
        steps = step.all_processing_steps_.get(name, ())
        if kind is None:
            use.readers.remove(id(step))
        elif isinstance(encoder, OneHotEncoder):
            encode(use, encoder.categories_[0])
        elif kind == "specific":
            if Trials([encoder], [name]).text_columns():
                use.take_text()
        elif kind != "numeric":
            use.take_text()
        if kind == "datetime":
            formats = (getattr(each, "format_", None) for each in steps)
            use.only_form = _SOME_DAY.strftime(next(filter(None, formats), "%Y-%m-%d"))
