"""The columns of a refit's models. For a named estimator, this imports no scikit-learn."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from coverset.blackbox.sklearn.training.recipes import Recipe
from coverset.tables.schema import Column, Schema
from coverset.tables.table import Table


def fitted_schema(template: Recipe | bytes, table: Table) -> Schema:
    """The columns of `table`, as the models fitted on it will take them."""
    columns = [_with_found_categories(table, at) for at in range(len(table.schema.columns))]
    if isinstance(template, Recipe):
        served = [_recipe_column(column) if column.feature else column for column in columns]
        return replace(table.schema, columns=tuple(served))
    from coverset.blackbox.sklearn.training.templates import Template

    originals = {column.name: column for column in Template.load(template).schema.columns}
    for position, column in enumerate(columns):
        if column.feature and (original := originals.get(column.name)):
            like = _like(original, column, table.values[:, position])
            columns[position] = replace(like, usual_name=column.usual_name)
    return replace(table.schema, columns=tuple(columns))


def _with_found_categories(table: Table, position: int) -> Column:
    column = table.schema.columns[position]
    if column.kind == "number" and column.categories:
        values = table.values[:, position]
        return replace(column, categories=tuple(np.unique(values[~np.isnan(values)]).tolist()))
    if column.kind != "category":
        return column
    return replace(column, categories=tuple(map(str, table.levels(position))))


def _like(original: Column, column: Column, values: NDArray[np.float64]) -> Column:
    if original.kind != column.kind or not original.categories:
        return original
    if column.holds_strings:
        return replace(original, categories=column.categories)
    return replace(original, categories=tuple(np.unique(values[~np.isnan(values)]).tolist()))


def _recipe_column(column: Column) -> Column:
    """A table's column as the recipes serve it."""
    return replace(column, takes_missing=column.kind != "text", takes_unseen=True)
