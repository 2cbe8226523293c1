"""The steps that calibration and prediction share: probabilities, u and groups."""

from collections.abc import Callable

import numpy as np

from coverset.arrays import Floats, Ints
from coverset.blackbox.base import BadRow, BlackBox
from coverset.conformal.counting import average_models
from coverset.conformal.randomization import hashed_u
from coverset.errors import InvalidInput
from coverset.registry.records import Options
from coverset.service.rows import feature_hashes
from coverset.tables.schema import spell
from coverset.tables.table import Table

# Probabilities held at once, over all models: 8 MB.
_CHUNK_CELLS = 2**20

Locator = Callable[[int], str]


def chunk_rows(box: BlackBox, n_classes: int) -> int:
    return max(1, _CHUNK_CELLS // (box.n_models * n_classes))


def probabilities_of(box: BlackBox, table: Table, locate: Locator, first_row: int = 0) -> Floats:
    """Shape (models, rows, classes)."""
    try:
        return box.probabilities(table)
    except BadRow as bad:
        raise InvalidInput(f"{locate(first_row + bad.row)}: {bad.reason}") from None


def mean_probabilities(box: BlackBox, table: Table, n_classes: int, locate: Locator) -> Floats:
    """The average over models, of shape (rows, classes), worked out a chunk at a time."""
    out = np.empty((len(table), n_classes))
    step = chunk_rows(box, n_classes)
    for start in range(0, len(table), step):
        rows = slice(start, start + step)
        out[rows] = average_models(probabilities_of(box, table.take(rows), locate, start))
    return out


def u_of(table: Table, options: Options, draws: Floats | None) -> Floats:
    if options.randomization == "hashed":
        return hashed_u(feature_hashes(table), options.seed)
    if options.randomization == "none":
        return np.ones(len(table))
    return np.random.default_rng().random(len(table)) if draws is None else draws


def groups_of(table: Table, column: str) -> tuple[list[str | None], Ints]:
    """The distinct values of a column, with None for missing, and each row's position in them."""
    position = table.schema.positions[column]
    distinct, codes = np.unique(table.values[:, position], return_inverse=True)
    levels = table.levels(position) if table.schema.columns[position].holds_strings else None
    names = [
        None if np.isnan(value) else spell(value if levels is None else levels[int(value)])
        for value in distinct.tolist()
    ]
    return names, codes
