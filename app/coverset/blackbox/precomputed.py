"""Black boxes that run elsewhere: each row already holds their output, one column per class."""

import numpy as np

from coverset.arrays import Floats, kernel
from coverset.blackbox.base import BadRow
from coverset.tables.table import Table

# Wide enough for float16, bfloat16 and three equal shares rounded to 0.33.
_SUM_TOLERANCE = 0.0201


@kernel
def _normalise(values: Floats, out: Floats, logits: bool) -> int:
    """Fill `out` with rows that sum to 1. Return the first row that cannot, or −1."""
    n_rows, n_classes = out.shape
    for row in range(n_rows):
        given = values[row, :n_classes]
        top, total = given.max(), 0.0
        for label in range(n_classes):
            out[row, label] = np.exp(given[label] - top) if logits else given[label]
            total += out[row, label]
        if not (total >= 1 if logits else given.min() >= 0 and abs(total - 1) <= _SUM_TOLERANCE):
            return row
        for label in range(n_classes):
            out[row, label] /= total
    return -1


def as_probabilities(values: Floats, n_classes: int, *, logits: bool) -> Floats:
    """The first `n_classes` columns as probabilities of shape (1, rows, classes)."""
    out = np.empty((1, len(values), n_classes))
    row = _normalise(values, out[0], logits)
    if row >= 0:
        given = values[row, :n_classes]
        raise BadRow(
            row,
            f"probabilities must be at least 0 and sum to 1, but the least is {given.min():.4g} "
            f"and the sum {given.sum():.4g}. For raw scores or log-probabilities, register the "
            "model as `logits`.",
        )
    return out


class Precomputed:
    n_models = 1
    nbytes = 0

    def __init__(self, n_classes: int, *, logits: bool) -> None:
        self._n_classes = n_classes
        self._logits = logits
        self.seconds_per_row = n_classes * 1e-8

    def probabilities(self, table: Table) -> Floats:
        return as_probabilities(table.values, self._n_classes, logits=self._logits)

    def logits(self, table: Table) -> Floats:
        return table.values[None, :, : self._n_classes]
