"""Whether labelled rows show that a promise is not kept."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from coverset.arrays import Bools, Ints
from coverset.conformal import guarantees
from coverset.conformal.diagnostics.metrics import exact_interval
from coverset.conformal.thresholds import Calibration

# The chance that any stratum of a sound version is found at fault.
_RISK = 0.02


@dataclass(frozen=True)
class Verdict:
    """On the promise that was made: overall, and for each label, group or difficulty of the scope.

    `unlucky` is a significant shortfall that a sound calibration of this size may have by chance.
    `strata` are those that undercover, and `unlucky_strata` those that are unlucky.
    """

    status: Literal["ok", "unlucky", "undercovering"]
    strata: list[str | int | float | bool | None]
    unlucky_strata: list[str | int | float | bool | None]


def judge(
    calibration: Calibration,
    alpha: float,
    covered: Bools,
    strata: Ints | None,
    names: Sequence[Any],
) -> Verdict:
    """Strata past `names` are those that the calibration lacked. Negative ones have no promise."""
    target, n = guarantees.target_coverage(alpha), calibration.effective_n
    whole = np.zeros(len(covered), np.int64)
    below = strata_below(covered, whole, target)
    at_fault = beyond_luck(
        covered, whole, below, np.array([n]), np.array([guarantees.rank(n, alpha)])
    )
    short = failing = np.empty(0, np.int64)
    if strata is not None:
        covered, strata = covered[strata >= 0], np.minimum(strata[strata >= 0], len(names))
        names = [*names, None]
        sizes, ranks = calibration.as_if_unweighted(alpha)
        sizes, ranks = np.append(sizes, 0), np.append(ranks, 1)
        short = strata_below(covered, strata, target)
        failing = beyond_luck(covered, strata, short, sizes, ranks)
    is_broken, is_short = len(at_fault) or len(failing), len(below) or len(short)
    return Verdict(
        "undercovering" if is_broken else "unlucky" if is_short else "ok",
        [names[at] for at in failing.tolist()],
        [names[at] for at in np.setdiff1d(short, failing).tolist()],
    )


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
