"""The steps that calibration and prediction share: probabilities, u and groups."""

from collections.abc import Callable
from typing import cast

import numpy as np

from coverset.arrays import Floats, Ints
from coverset.blackbox.base import BadRow, BlackBox, LogitBox
from coverset.conformal.counting import average_models
from coverset.conformal.randomization import choose_gain, hashed_u, phase_weights, smooth_u
from coverset.errors import InvalidInput
from coverset.registry.records import Spec
from coverset.service.rows import feature_hashes
from coverset.tables.fingerprint import fingerprints
from coverset.tables.schema import Schema, spell
from coverset.tables.table import Table

# Probabilities held at once, over all models: 8 MB.
_CHUNK_CELLS = 2**20

Locator = Callable[[int], str]


def chunk_rows(box: BlackBox, n_classes: int) -> int:
    return max(1, _CHUNK_CELLS // (box.n_models * n_classes))


def probabilities_of(
    box: BlackBox, table: Table, locate: Locator, first_row: int = 0, *, logits: bool = False
) -> Floats:
    """Shape (models, rows, classes)."""
    try:
        return cast(LogitBox, box).logits(table) if logits else box.probabilities(table)
    except BadRow as bad:
        raise InvalidInput(f"{locate(first_row + bad.row)}: {bad.reason}") from None


def mean_probabilities(
    box: BlackBox, table: Table, n_classes: int, locate: Locator, *, logits: bool = False
) -> Floats:
    """The average over models, of shape (rows, classes), worked out a chunk at a time."""
    out = np.empty((len(table), n_classes))
    step = chunk_rows(box, n_classes)
    for start in range(0, len(table), step):
        rows = slice(start, start + step)
        outputs = probabilities_of(box, table.take(rows), locate, start, logits=logits)
        out[rows] = outputs[0] if logits else average_models(outputs)
    return out


def _positions(schema: Schema, *kinds: str) -> Ints:
    return np.flatnonzero([column.feature and column.kind in kinds for column in schema.columns])


def u_gain(table: Table, seed: int) -> float:
    return choose_gain(table.values, _positions(table.schema, "number"), seed)


class Randomizer:
    """Gives each row its u."""

    def __init__(self, schema: Schema, options: Spec, gain: float | None) -> None:
        self._mode, self._seed = options.randomization, options.seed
        self._numbers = _positions(schema, "number")
        self._strings = _positions(schema, "category", "text")
        self._weights = None
        if gain is not None:
            self._weights = phase_weights(len(self._numbers), self._seed, gain)
        self._offset = hashed_u(np.full(1, 2**63, np.uint64), self._seed)

    def u(self, table: Table, draws: Floats | None) -> Floats:
        if self._mode == "none":
            return np.ones(len(table))
        if self._mode == "fresh":
            return np.random.default_rng().random(len(table)) if draws is None else draws
        if self._weights is None:
            return hashed_u(feature_hashes(table), self._seed)
        offsets = self._offset
        if len(self._strings):
            offsets = hashed_u(fingerprints(table, self._strings), self._seed)
        return smooth_u(table.values, self._numbers, self._weights, offsets)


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
