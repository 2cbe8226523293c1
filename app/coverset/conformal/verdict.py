"""Whether labelled rows show that a promise is not kept."""

import numpy as np

from coverset.arrays import Bools, Ints
from coverset.conformal.metrics import exact_interval


def strata_below(covered: Bools, strata: Ints, target: float, level: float = 0.95) -> Ints:
    """The strata (counted from 0) whose coverage is significantly below `target`.

    They share `level` by Bonferroni's rule, so many strata are no likelier to fail than one.
    """
    counts = np.bincount(strata)
    present = np.flatnonzero(counts)
    hits = np.bincount(strata, covered)[present]
    _, upper = exact_interval(hits, counts[present], 1 - (1 - level) / max(len(present), 1))
    return present[upper < target]
