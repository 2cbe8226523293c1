"""How much each learner may do, so that `auto` takes no longer than a plain forest would.

Costs are nominal seconds of one core, worked out from the table's shape. No clock is read, so a
seed gives the same model on any machine.
"""

import numpy as np

from coverset.arrays import Floats
from coverset.blackbox.sklearn.auto.lesson import Lesson

# Here the budget is one forest's time. Smaller tables, which are quick anyway, get a few.
_ROWS_OF_PARITY = 45_000
_SAMPLE_ROWS = 2000


def budget(x: Floats, lesson: Lesson) -> float:
    n_rows, width = x.shape
    sample = np.sort(np.nan_to_num(x[:: max(1, n_rows // _SAMPLE_ROWS)]), axis=0)
    # A forest's time goes into sorting, which is quick where a column has few values.
    bits = np.log2(np.maximum(2, 1 + (np.diff(sample, axis=0) > 0).sum(axis=0))).mean()
    forest = 4e-6 * n_rows * np.sqrt(width) * bits * (1 + lesson.n_classes / 20)
    return float(forest * max(1, np.sqrt(_ROWS_OF_PARITY / n_rows)))


def affordable_trees(seconds: float, n_rows: int, features_per_split: int) -> int:
    return int(seconds / (9e-8 * n_rows * (features_per_split + 2)))


def affordable_boosted_trees(seconds: float, n_rows: int, width: int) -> int:
    return int(seconds / (5.3e-9 * n_rows * (width + 3) + 3e-4))


def affordable_epochs(seconds: float, n_rows: int, n_parameters: int) -> int:
    return int(seconds / (n_rows * (1.2e-6 + 8e-11 * n_parameters)))


def affordable_centres(seconds: float, n_rows: int) -> int:
    return int(np.sqrt(seconds / (3e-11 * n_rows)))
