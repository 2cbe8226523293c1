"""Unfitted copies of an uploaded model, to refit on new rows."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection._split import _CVIterableWrapper
from sklearn.naive_bayes import CategoricalNB
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder

from coverset.blackbox.boosters.native import NativeModel
from coverset.blackbox.sklearn.files.skops_file import load_model
from coverset.blackbox.sklearn.inputs import UNREAD, InputFormat, Slot
from coverset.blackbox.sklearn.model import reason_of
from coverset.blackbox.sklearn.tracing import trace
from coverset.blackbox.sklearn.training.fit_arguments import keep_fit_arguments
from coverset.blackbox.sklearn.upload.columns import describe
from coverset.errors import CoversetError, NotRefittable
from coverset.export import parts, to_skops
from coverset.tables.schema import Column, Schema
from coverset.tables.table import Table

_ADVICE = "Use `calibrate` on rows that it has not seen, or name an `estimator` to fit instead."


@dataclass(frozen=True)
class Template:
    """An unfitted estimator, with the input that its fitted original took."""

    estimator: Any
    schema: Schema
    input_format: InputFormat
    # The features that LightGBM was told are categorical. Older templates lack the list.
    categoricals: Sequence[str] = ()

    @classmethod
    def load(cls, data: bytes) -> "Template":
        estimator, (columns, named), (form, slots, names), *rest = load_model(data)
        _add_new_settings(estimator)
        schema = Schema(tuple(Column(*column) for column in columns), named)
        input_format = InputFormat(form, tuple(Slot(*slot) for slot in slots), names)
        return cls(estimator, schema, input_format, *rest)


@contextmanager
def reading() -> Iterator[None]:
    """A stored model meets libraries that it was not made with, and fails in any way."""
    try:
        yield
    except NotRefittable:
        raise
    except Exception as error:
        reason = error.detail if isinstance(error, CoversetError) else f"{reason_of(error)}."
        raise NotRefittable(
            f"The stored model no longer loads: {reason} Name an `estimator` to fit instead, or "
            "upload the model again. `from_version` gives either the stored rows."
        ) from error


def _add_new_settings(estimator: Any) -> None:
    """Give the settings that a later scikit-learn has added their defaults."""
    for part in list(parts(estimator)):
        if isinstance(part, BaseEstimator):
            for name, setting in inspect.signature(type(part)).parameters.items():
                if setting.default is not setting.empty and not hasattr(part, name):
                    setattr(part, name, setting.default)


def template_of(skops: bytes) -> bytes:
    """An unfitted clone of a stored model, and the input that it takes, as a skops file."""
    fitted = load_model(skops)
    schema, _ = describe(fitted)
    input_format, _ = trace(fitted)
    try:
        _add_new_settings(fitted)
        estimator = clone(fitted)
    except (RuntimeError, TypeError) as error:
        raise NotRefittable(f"scikit-learn cannot clone this model. {_ADVICE}") from error
    for part in parts(estimator):
        _check_refittable(part)
    _fix_selected_columns(estimator, fitted)
    categoricals = keep_fit_arguments(estimator, fitted, schema.names)
    return to_skops((estimator, astuple(schema), astuple(input_format), categoricals))


def _check_refittable(part: Any) -> None:
    if not isinstance(part, BaseEstimator):
        return
    if isinstance(part, NativeModel) and part.lacking:
        raise NotRefittable(f"{part.lacking} {_ADVICE}")
    state = vars(part)
    name = type(part).__name__
    folds = state.get("cv")
    fitted = any(attribute.endswith("_") for attribute in state)
    prefit = state.get("prefit") or _is_text(folds, "prefit")
    if fitted or prefit or isinstance(part, FrozenEstimator):
        raise NotRefittable(
            f"The model's {name} keeps an earlier fit. Its copies would all have seen the same "
            f"rows, which voids the guarantee of a refit. {_ADVICE}"
        )
    if isinstance(folds, list | tuple | _CVIterableWrapper) or hasattr(folds, "test_fold"):
        raise NotRefittable(f"The model's {name} has folds that name its old rows. {_ADVICE}")
    if _is_text(state.get("kernel"), "precomputed") or _is_text(state.get("metric"), "precomputed"):
        raise NotRefittable(f"The columns of the model's {name} stand for its old rows. {_ADVICE}")


def _is_text(value: object, text: str) -> bool:
    return isinstance(value, str) and value == text


def _fix_selected_columns(estimator: Any, fitted: Any) -> None:
    """Replace selectors by the columns that they chose: new rows lack the old pandas dtypes."""

    def key(step: Any) -> str:
        return repr([(name, _settings(columns)) for name, _, columns in step.transformers])

    def splitters(root: Any) -> list[Any]:
        return [part for part in parts(root) if isinstance(part, ColumnTransformer)]

    chosen = {key(step): step._columns for step in splitters(fitted) if hasattr(step, "_columns")}
    for step in splitters(estimator):
        if key(step) in chosen:
            branches = zip(step.transformers, chosen[key(step)], strict=True)
            step.transformers = [(name, inner, columns) for (name, inner, _), columns in branches]


def _settings(columns: Any) -> Any:
    return sorted(vars(columns).items()) if callable(columns) else columns


def tolerate_absent_categories(estimator: Any, table: Table) -> None:
    """Let a fold's encoders pass a category that only other folds hold.

    The schema still refuses categories that no row had, if the original model did.
    """
    steps = list(parts(estimator))
    unknown_code = -1
    if counters := [step for step in steps if isinstance(step, CategoricalNB)]:
        # It looks codes up in a table, so they must be positive and it must have room for them.
        unknown_code = max(len(np.unique(column)) for column in table.values.T)
        for step in counters:
            floor = max(unknown_code, int(np.nanmax(table.values))) + 1
            step.min_categories = np.maximum(step.min_categories or 0, floor).tolist()
    for step in steps:
        if isinstance(step, OneHotEncoder) and step.handle_unknown == "error":
            step.handle_unknown = "ignore"
        elif isinstance(step, OrdinalEncoder) and step.handle_unknown == "error":
            step.handle_unknown, step.unknown_value = "use_encoded_value", unknown_code


def format_for(template: Template, schema: Schema) -> InputFormat:
    """The original's input, for the columns and categories of `schema`."""
    known = dict(zip(template.schema.names, template.input_format.slots, strict=True))
    columns = [column for column in schema.columns if column.feature]
    slots = tuple(_slot_for(column, known.get(column.name)) for column in columns)
    names = tuple(column.name for column in columns) if template.input_format.names else None
    return InputFormat(template.input_format.form, slots, names)


def _slot_for(column: Column, original: Slot | None) -> Slot:
    if column.kind == "ignored":
        return UNREAD
    if original is None:
        return Slot("object" if column.holds_strings else "float64")
    if original.dtype != "category":
        return original
    kind = type(original.levels[0]) if original.levels else str
    added = (kind(value) for value in column.categories)
    return replace(original, levels=tuple(dict.fromkeys((*original.levels, *added))))
