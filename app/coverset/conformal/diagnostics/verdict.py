"""Whether labelled rows show that a promise is not kept."""

import numpy as np

from coverset.arrays import Bools, Ints
from coverset.conformal.diagnostics.metrics import exact_interval

# The chance that any stratum of a sound version is found at fault.
_RISK = 0.02


def strata_below(covered: Bools, strata: Ints, target: float, level: float = 0.95) -> Ints:
    """The strata (counted from 0) whose coverage is significantly below `target`.

    They share `level` by Bonferroni's rule, so many strata are no likelier to fail than one.
    """
    counts = np.bincount(strata)
    present = np.flatnonzero(counts)
    hits = np.bincount(strata, covered)[present]
    _, upper = exact_interval(hits, counts[present], 1 - (1 - level) / max(len(present), 1))
    return present[upper < target]


def beyond_luck(covered: Bools, strata: Ints, suspects: Ints, sizes: Ints, ranks: Ints) -> Ints:
    """Those of `suspects` that cover too little to blame on an unlucky calibration.

    A stratum's coverage is itself a draw, from the Beta law of its calibration's size and rank,
    so the covered rows of a sound stratum are a beta-binomial count.
    """
    if not len(suspects):
        return suspects
    from scipy.stats import betabinom

    counts, hits = np.bincount(strata), np.bincount(strata, covered)
    size, rank = sizes[suspects], ranks[suspects]
    chances = betabinom.cdf(hits[suspects], counts[suspects], rank, np.maximum(size + 1 - rank, 1))
    at_fault: Ints = suspects[(rank > size) | (chances < _RISK / np.count_nonzero(counts))]
    return at_fault
