"""What calibration and prediction both take from a table: outputs, features and groups."""

import numpy as np

from coverset.arrays import Floats, Hashes, Ints
from coverset.blackbox.base import BlackBox, Locator, outputs_of
from coverset.conformal.counting import average_models
from coverset.conformal.randomization import Features
from coverset.conformal.strata import Groups
from coverset.tables.fingerprint import fingerprints
from coverset.tables.schema import Schema, spell
from coverset.tables.table import Table

# Probabilities held at once, over all models: 8 MB.
_CHUNK_CELLS = 2**20


def chunk_rows(box: BlackBox, n_classes: int) -> int:
    return max(1, _CHUNK_CELLS // (box.n_models * n_classes))


def mean_outputs(
    box: BlackBox, table: Table, n_classes: int, locate: Locator, *, logits: bool = False
) -> Floats:
    """The average over models, of shape (rows, classes), worked out a chunk at a time."""
    out = np.empty((len(table), n_classes))
    step = chunk_rows(box, n_classes)
    for start in range(0, len(table), step):
        rows = slice(start, start + step)
        outputs = outputs_of(box, table.take(rows), locate, start, logits=logits)
        out[rows] = outputs[0] if logits else average_models(outputs)
    return out


def _feature_positions(schema: Schema) -> tuple[Ints, Ints, Ints]:
    """Those of all the features, of the numbers among them, and of the strings."""
    used = np.array([column.feature and column.kind != "ignored" for column in schema.columns])
    strings = np.array([column.holds_strings for column in schema.columns])
    return np.flatnonzero(used), np.flatnonzero(used & ~strings), np.flatnonzero(used & strings)


def feature_hashes(table: Table) -> Hashes:
    return fingerprints(table, table.schema.derive(_feature_positions)[0])


def features_of(table: Table, *, exact: bool = False) -> Features:
    """With `exact`, the hash takes in the numbers too."""
    every, numbers, strings = table.schema.derive(_feature_positions)
    hashed = every if exact else strings
    return Features(table.values, numbers, fingerprints(table, hashed) if len(hashed) else None)


def groups_of(table: Table, column: str) -> Groups:
    """By the distinct values of a column, with None for missing."""
    position = table.schema.positions[column]
    distinct, codes = np.unique(table.values[:, position], return_inverse=True)
    described, levels = table.schema.columns[position], table.levels(position)
    name = (
        (lambda code: spell(levels[int(code)]))
        if described.holds_strings
        else described.spell_number
    )
    names = [None if np.isnan(value) else name(value) for value in distinct.tolist()]
    return Groups(names, codes)
