"""Black boxes that run elsewhere: each row already holds their output, one column per class."""

import numpy as np

from coverset.arrays import Floats, kernel
from coverset.blackbox.base import BadRow
from coverset.tables.read.multi_label import NOT_SERVED
from coverset.tables.table import Table

# Wide enough for float16, bfloat16 and three equal shares rounded to 0.33.
SUM_TOLERANCE = 0.0201


@kernel
def _is_rounded(given: Floats, total: float) -> bool:
    """Whether rounding each of many probabilities to a few decimals can have given this sum."""
    for scale in (1e2, 1e3, 1e4):
        if (np.abs(given - np.rint(given * scale) / scale) <= 1e-6 * given).all():
            # A zero cannot have been rounded up.
            return bool(-len(given) <= 2 * scale * (total - 1) <= np.count_nonzero(given))
    return False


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
        if not (total > 0 and (logits or given.min() >= 0)):
            return row
        if not (logits or abs(total - 1) <= SUM_TOLERANCE or _is_rounded(given, total)):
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
            f"and the sum {given.sum():.4g}. {_likely_cause(given, values[:, :n_classes])}",
        )
    return out


def _likely_cause(given: Floats, rows: Floats) -> str:
    if given.min() >= 0 and abs(given.sum() - 100) <= 100 * SUM_TOLERANCE:
        return "Divide percentages by 100."
    # Sigmoids seldom sum to 1, so a short row among rows that do holds none.
    odd_one = given.sum() < 1 and np.mean(np.abs(rows.sum(axis=1) - 1) <= SUM_TOLERANCE) >= 0.5
    if given.min() < 0 or given.max() > 1 or odd_one:
        return "For raw scores or log-probabilities, register the model as `logits`."
    top_k = "If labels were left out, list only the others in `outputs`. " * bool(given.sum() < 1)
    return f"{top_k}These may be sigmoids, one for each of several tags. {NOT_SERVED}"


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
