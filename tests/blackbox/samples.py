"""Small data sets, and the way from a pandas frame to a table."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from coverset.blackbox.sklearn.files.skops_file import load_model
from coverset.blackbox.sklearn.model import SklearnModels
from coverset.blackbox.sklearn.training.fitted_schema import fitted_schema
from coverset.blackbox.sklearn.training.fitting import fit_members
from coverset.blackbox.sklearn.training.templates import template_of
from coverset.blackbox.sklearn.upload.columns import describe
from coverset.export import to_skops
from coverset.tables.schema import Column, Schema
from coverset.tables.table import Table


def numbers(rows=60, classes=3):
    labels = np.arange(rows) % classes
    values = np.random.default_rng(0).uniform(0.1, 1, (rows, 4))
    values[:, 0] += labels
    return values, labels


def people(rows=90):
    random = np.random.default_rng(0)
    codes = np.arange(rows) % 3
    frame = pd.DataFrame(
        {
            "id": [f"p{row}" for row in range(rows)],
            "age": random.normal(40, 5, rows) + 8 * codes,
            "city": np.array(["oslo", "NA", "007"])[(codes + (random.random(rows) < 0.2)) % 3],
            "floor": random.integers(1, 4, rows),
            "member": random.random(rows) < 0.5,
        }
    )
    return frame, np.array(["ant", "bee", "cow"])[codes]


def fit(estimator, rows, labels):
    with warnings.catch_warnings(action="ignore"):
        return estimator.fit(rows, labels)


def table_of(rows, schema):
    frame = pd.DataFrame(rows)
    values = np.full((len(frame), len(schema.columns)), np.nan)
    unseen = {}
    for position, column in enumerate(schema.columns):
        cells = frame[column.name] if schema.named else frame.iloc[:, position]
        if column.holds_strings:
            others = sorted(set(cells.dropna()) - set(column.categories))
            unseen[position] = tuple(others)
            codes = {level: code for code, level in enumerate((*column.categories, *others))}
            values[:, position] = [codes.get(cell, np.nan) for cell in cells]
        elif column.kind in ("number", "date"):
            values[:, position] = [np.nan if pd.isna(cell) else float(cell) for cell in cells]
    return Table(schema, values, unseen)


def number_table(values):
    columns = tuple(Column(f"x{position}") for position in range(values.shape[1]))
    return Table(Schema(columns, named=False), np.array(values, dtype=float))


def served(estimator):
    """The schema, and a function from rows to probabilities, after a trip through a file."""
    loaded = load_model(to_skops(estimator))
    schema, classes = describe(loaded)
    engine = SklearnModels([loaded], schema, classes)
    return schema, lambda rows: engine.probabilities(table_of(rows, schema))[0]


def answers(members, table, classes):
    estimators = [load_model(member.skops) for member in members]
    return SklearnModels(estimators, table.schema, classes).probabilities(table)


def refit(model, rows, labels, trains, seed=0):
    """The schema of a refit of clones of `model`, and their probabilities for all the rows."""
    template = template_of(to_skops(model))
    schema = fitted_schema(template, table_of(rows, describe(model)[0]))
    table = table_of(rows, schema)
    names, codes = np.unique(labels, return_inverse=True)
    classes = tuple(names.tolist())
    members = fit_members(template, table, codes, classes, trains, seed)
    return schema, answers(members, table, classes)


def saved(model, suffix):
    """A booster's own file."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"model.{suffix}")
        getattr(model, "booster_", model).save_model(str(path))
        return path.read_bytes()
