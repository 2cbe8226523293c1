"""Read a fitted model's columns and classes from the model itself."""

import warnings
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from coverset.arrays import Floats
from coverset.blackbox.base import BadRow
from coverset.blackbox.sklearn.model import SklearnModels, labels_of
from coverset.blackbox.sklearn.tracing import trace
from coverset.blackbox.sklearn.uses import Use
from coverset.errors import IncompatibleModel, quote
from coverset.tables.schema import Column, Label, Schema
from coverset.tables.table import Table

_SAMPLE_ROWS = 8
_UNSEEN = "an unseen value"


def describe(estimator: Any) -> tuple[Schema, tuple[Label, ...]]:
    classes, sample = describe_with_sample(estimator)
    return sample.schema, classes


def describe_with_sample(estimator: Any) -> tuple[tuple[Label, ...], Table]:
    """The classes, and a few made-up rows that the model accepts, under its schema."""
    classes = labels_of(estimator)
    input_format, uses = trace(estimator)
    names = input_format.names or [f"x{position}" for position in range(len(uses))]
    if input_format.form == "documents":
        names = ["text"]
    schema = Schema(tuple(map(_column, names, uses)), named=input_format.names is not None)
    with warnings.catch_warnings(action="ignore"):
        prober = _Prober(SklearnModels([estimator], schema, classes), schema, uses)
        schema = replace(schema, columns=prober.probed_columns())
        return classes, Table(schema, prober.sample(), prober.unseen)


def _column(name: str, use: Use) -> Column:
    if not use.readers:
        return Column(name, "ignored")
    categories = use.categories
    if categories and use.marker and use.marker[0] not in (None, *categories):
        # An imputer's own spelling of a missing cell, such as "?", is no unseen value.
        categories.append(use.marker[0])
    strings = [value for value in categories if isinstance(value, str)]
    if use.text or (not categories and isinstance(use.typical, str)):
        return Column(name, "text")
    if strings and len(strings) < len(categories):
        raise IncompatibleModel(
            f"The categories of column {quote(name)} mix strings with numbers. Fit the model on "
            "strings alone."
        )
    if strings or (use.encodings and not categories and use.dtype == "object"):
        return Column(name, "category", tuple(strings))
    return Column(name, "number", tuple(map(float, categories)))


class _Prober:
    """Learns what a model accepts by changing one cell of a row that it does accept."""

    def __init__(self, model: SklearnModels, schema: Schema, uses: list[Use]) -> None:
        self._model, self._schema, self._uses = model, schema, uses
        self.unseen: dict[int, tuple[str, ...]] = {
            position: (_UNSEEN,) if column.kind == "category" else _phrases(use)
            for position, (column, use) in enumerate(zip(schema.columns, uses, strict=True))
            if column.holds_strings
        }
        self._base = self._accepted_row()

    def _refusal(self, row: Floats) -> str | None:
        try:
            self._model.probabilities(Table(self._schema, row[None], self.unseen))
        except BadRow as bad:
            return bad.reason
        return None

    def _accepted_row(self) -> Floats:
        for number in (1.0, 0.0, 0.5):
            cells = zip(self._schema.columns, self._uses, strict=True)
            row = np.array([_plain_cell(column, use, number) for column, use in cells], float)
            if (refusal := self._refusal(row)) is None:
                return row
        raise IncompatibleModel(f"The model loads, but fails to predict: {refusal}")

    def _takes(self, position: int, value: float) -> bool:
        row = self._base.copy()
        row[position] = value
        return self._refusal(row) is None

    def probed_columns(self) -> tuple[Column, ...]:
        takes_all_missing = self._refusal(np.full_like(self._base, np.nan)) is None
        # Plain numbers that pass through the same steps fare alike, so one probe does for all.
        takes_missing: dict[object, bool] = {}
        columns = []
        for position, (column, use) in enumerate(
            zip(self._schema.columns, self._uses, strict=True)
        ):
            route = position if use.encodings or column.holds_strings else tuple(use.readers)
            if route not in takes_missing:
                takes_missing[route] = takes_all_missing or self._takes(position, np.nan)
            takes_unseen = not use.encodings or self._takes(position, _unseen_cell(column))
            columns.append(
                replace(column, takes_missing=takes_missing[route], takes_unseen=takes_unseen)
            )
        return tuple(columns)

    def sample(self) -> Floats:
        random = np.random.default_rng(0)
        shape = (_SAMPLE_ROWS - 1, len(self._base))
        rows = self._base * random.lognormal(0, np.linspace(0.1, 2, shape[0])[:, None], shape)
        for position, column in enumerate(self._schema.columns):
            if column.holds_strings:
                count = len(column.categories or self.unseen[position])
                rows[:, position] = random.integers(count, size=len(rows))
            elif column.categories:
                rows[:, position] = random.choice(column.categories, len(rows))
        return np.array([self._base, *(row for row in rows if self._refusal(row) is None)])


def _plain_cell(column: Column, use: Use, number: float) -> float:
    if column.kind == "ignored":
        return np.nan
    if column.categories:
        shared = set(use.categories).intersection(*use.encodings)
        at = next((at for at, value in enumerate(use.categories) if value in shared), 0)
        return at if column.holds_strings else float(column.categories[at])
    if column.holds_strings:
        return 0
    if isinstance(use.typical, Real) and np.isfinite(float(use.typical)) and use.typical:
        return float(use.typical)
    return number


def _unseen_cell(column: Column) -> float:
    if column.holds_strings:
        return len(column.categories)
    return max(map(float, column.categories), default=0) + 1


def _phrases(use: Use) -> tuple[str, ...]:
    if use.only_form:
        return (use.only_form,)
    return _UNSEEN, *(" ".join(use.words[start::4]) for start in range(4) if use.words[start:])
