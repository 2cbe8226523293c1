"""The columns that a wrapped model takes, and rows in the form that it takes them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from coverset_client.errors import InvalidInput, quote, quote_some

# Each kind's datatype in the protocol, and its dtype in pandas.
_KINDS = {
    "number": ("FP64", "float64"),
    "integer": ("INT64", "int64"),
    "boolean": ("BOOL", "bool"),
    "text": ("BYTES", "object"),
    "category": ("BYTES", "category"),
}
KIND_NAMES = ", ".join(_KINDS)
_MLFLOW_KINDS = {
    **dict.fromkeys(("double", "float"), "number"),
    **dict.fromkeys(("long", "integer"), "integer"),
    **dict.fromkeys(("string", "datetime"), "text"),
    "boolean": "boolean",
}
_LONGEST_CATEGORY = 255


@dataclass(frozen=True)
class Column:
    name: str
    kind: str = "number"
    categories: tuple[str, ...] = ()
    # In place of the kind's own.
    dtype: Any = None

    @property
    def datatype(self) -> str:
        return _KINDS[self.kind][0]


@dataclass(frozen=True)
class Inputs:
    """`form` is what the model is called with: a frame, an array, or a list of texts."""

    columns: tuple[Column, ...]
    form: str
    # Whether the names mean anything to those who send rows.
    named: bool = True

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def build(self, rows: Sequence[Sequence[Any]]) -> Any:
        if self.form == "texts":
            return [text or "" for (text,) in rows]
        cells = [[math.nan if cell is None else cell for cell in row] for row in rows]
        if self.form == "array":
            import numpy as np

            mixed = any(column.datatype == "BYTES" for column in self.columns)
            return np.array(cells, object if mixed else self.columns[0].dtype or float)
        import pandas as pd

        return pd.DataFrame(
            {
                column.name: pd.Series(values, dtype=column.dtype or _KINDS[column.kind][1])
                for column, values in zip(self.columns, zip(*cells, strict=True), strict=True)
            }
        )


def numbered(width: int, dtype: Any = None) -> Inputs:
    return Inputs(tuple(Column(f"x{at}", dtype=dtype) for at in range(width)), "array", named=False)


def of_estimator(model: Any) -> Inputs | None:
    """From what scikit-learn's estimators, and those that follow them, record of their fit."""
    first = model
    while hasattr(first, "steps") or hasattr(first, "best_estimator_"):
        first = first.steps[0][1] if hasattr(first, "steps") else first.best_estimator_
    if hasattr(first, "build_analyzer"):
        return Inputs((Column("x0", "text"),), "texts", named=False)
    if (names := getattr(model, "feature_names_in_", None)) is not None:
        inputs = Inputs(tuple(Column(str(name)) for name in names), "frame")
    elif width := getattr(model, "n_features_in_", None):
        inputs = numbered(width)
    else:
        return None
    strings = {column.name: column for column in _string_columns(model, inputs.names)}
    return replace(inputs, columns=tuple(strings.get(each.name, each) for each in inputs.columns))


def _string_columns(step: Any, names: Sequence[str]) -> Iterator[Column]:
    """Those of `names`, the columns that reach `step`, that it encodes or reads as text."""
    if hasattr(step, "build_analyzer"):
        yield from (Column(name, "text") for name in names)
    elif len(listed := getattr(step, "categories_", ())) == len(names):
        for name, categories in zip(names, listed, strict=True):
            if known := [each for each in categories if isinstance(each, str)]:
                fits = all(0 < len(each) <= _LONGEST_CATEGORY for each in known)
                yield Column(name, "text", tuple(map(str, known)) if fits else ())
    elif hasattr(step, "transformers_"):
        for _, part, selector in step.transformers_:
            yield from _string_columns(part, _selected(selector, names))
    elif hasattr(step, "steps"):
        for _, part in step.steps:
            yield from _string_columns(part, names)
            # Past any other step, a position no longer stands for the same column.
            if not type(part).__name__.endswith(("Imputer", "FunctionTransformer")):
                break
    else:
        for part in _parts(step):
            yield from _string_columns(part, names)


def _parts(step: Any) -> list[Any]:
    """The fitted estimators that a search, an ensemble or a union hands its rows to."""
    parts = [getattr(step, name, None) for name in ("best_estimator_", "_preprocessor")]
    parts += [each.estimator for each in getattr(step, "calibrated_classifiers_", ())]
    parts += [part for _, part in getattr(step, "transformer_list", ())]
    parts += getattr(step, "named_estimators_", {}).values()
    return [part for part in parts if part is not None]


def _selected(selector: Any, names: Sequence[str]) -> list[str]:
    import numpy as np

    if isinstance(selector, slice):
        ends = (selector.start, selector.stop)
        start, stop = (names.index(end) if end in names else end for end in ends)
        return list(names[start : stop + 1 if isinstance(ends[1], str) else stop : selector.step])
    keys = np.atleast_1d(selector).tolist()
    if all(isinstance(key, str) for key in keys):
        return [key for key in keys if key in names]
    return [names[at] for at in np.arange(len(names))[keys]]


def of_signature(schema: Any, estimator: Inputs | None) -> Inputs | None:
    """From an MLflow model's input schema, with any categories that its `estimator` knows."""
    if schema is None or (estimator and estimator.form == "texts"):
        return estimator
    if schema.is_tensor_spec():
        (tensor, *others), shape = schema.inputs, schema.inputs[0].shape
        fits = not others and len(shape) == 2 and shape[1] > 0 and tensor.type.kind == "f"
        return numbered(shape[1], tensor.type) if fits else estimator
    known = {each.name: each.categories for each in (estimator.columns if estimator else ())}
    columns = []
    for at, spec in enumerate(schema.inputs):
        name = spec.name if isinstance(spec.name, str) else f"x{at}"
        if (kind := _MLFLOW_KINDS.get(getattr(spec.type, "name", ""))) is None:
            raise InvalidInput(
                f"Column {quote(name)} is of the type {spec.type}, which a table cannot hold. "
                "Write a function that calls the model, and wrap it as module:function."
            )
        dtype = None if spec.type.name == "string" else spec.type.to_pandas()
        columns.append(Column(name, kind, known.get(name, ()) if kind == "text" else (), dtype))
    named = all(isinstance(spec.name, str) for spec in schema.inputs)
    return Inputs(tuple(columns), "frame" if named else "array", named)


def with_flags(found: Inputs | None, flags: Sequence[str], width: int | None, text: bool) -> Inputs:
    """`flags` are NAME or NAME:KIND. They correct the columns that were `found`, or name them."""
    given = [_parse(flag) for flag in flags]
    if text:
        found = Inputs((Column("x0", "text"),), "texts", named=False)
    elif width:
        if found and len(found.columns) != width:
            raise InvalidInput(f"--n-columns is {width}, but the model takes {len(found.columns)}.")
        found = found or numbered(width)
    if found is None:
        if not given:
            raise InvalidInput(
                "The model does not say what it takes. Give --column NAME for each column of a "
                "DataFrame, --n-columns N for an array, or --text for a list of strings."
            )
        return Inputs(tuple(Column(name, kind or "number") for name, kind in given), "frame")
    if not found.named and len(given) == len(found.columns):
        named = (replace(c, name=name) for c, (name, _) in zip(found.columns, given, strict=True))
        found = Inputs(tuple(named), found.form)
    if strange := [name for name, _ in given if name not in found.names]:
        fix = "" if found.named else " To name them, give --column once for each."
        raise InvalidInput(
            f"--column names {quote(strange[0])}, but the model takes "
            f"{quote_some(found.names)}.{fix}"
        )
    changed = {name: Column(name, kind) for name, kind in given if kind}
    return replace(found, columns=tuple(changed.get(each.name, each) for each in found.columns))


def _parse(flag: str) -> tuple[str, str | None]:
    name, colon, kind = flag.rpartition(":")
    if not colon:
        return flag, None
    if kind not in _KINDS:
        raise InvalidInput(f"--column {quote(flag)}: after the last colon, use {KIND_NAMES}.")
    return name, kind
