"""The columns of a refit's models. For a named estimator, this imports no scikit-learn."""

from dataclasses import replace

import numpy as np

from coverset.blackbox.sklearn.training.recipes import Recipe
from coverset.tables.schema import Column, Schema
from coverset.tables.table import Table


def fitted_schema(template: Recipe | bytes, table: Table) -> Schema:
    """The columns of `table`, as the models fitted on it will take them."""
    columns = list(table.schema.columns)
    for at, column in enumerate(columns):
        if column.kind == "category" or (column.kind == "number" and column.categories):
            columns[at] = replace(column, categories=_found_categories(table, at))
    if isinstance(template, Recipe):
        served = [_recipe_column(column) if column.feature else column for column in columns]
        return replace(table.schema, columns=tuple(served))
    from coverset.blackbox.sklearn.training.templates import Template

    originals = {column.name: column for column in Template.load(template).schema.columns}
    for at, column in enumerate(columns):
        if column.feature and (original := originals.get(column.name)):
            if original.kind == column.kind and original.categories:
                original = replace(original, categories=_found_categories(table, at))
            columns[at] = replace(original, usual_name=column.usual_name)
    return replace(table.schema, columns=tuple(columns))


def _found_categories(table: Table, position: int) -> tuple[str, ...] | tuple[float, ...]:
    if table.schema.columns[position].holds_strings:
        return tuple(map(str, table.levels(position)))
    values = table.values[:, position]
    return tuple(np.unique(values[~np.isnan(values)]).tolist())


def _recipe_column(column: Column) -> Column:
    """A table's column as the recipes serve it."""
    return replace(column, takes_missing=True, takes_unseen=True)
