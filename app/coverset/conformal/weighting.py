"""The counting rule with a weight for each score (Tibshirani et al. 2019).

A label stays while the scores below its own weigh less than (1 − α)(W + w), where W is the
stratum's total weight and w its largest. The scores are sorted, so that is a rank again.
"""

from bisect import bisect_left
from fractions import Fraction

import numpy as np

from coverset.arrays import Floats, Ints
from coverset.conformal import guarantees


def effective_rows(weights: Floats) -> float:
    """How many rows of equal weight would tell as much."""
    if not weights.any():
        return 0.0
    relative = weights / weights.max()
    return float(relative.sum() ** 2 / np.square(relative).sum())


def check_weights(weights: Floats, n: int) -> None:
    if weights.shape != (n,) or not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("`weights` must hold one finite number, 0 or more, for each row")
    if not weights.any():
        raise ValueError("`weights` must not all be 0")


def resample(weights: Floats, random: np.random.Generator) -> Ints:
    """Rows that are a plain sample of the population that the weights describe."""
    return np.flatnonzero(random.random(len(weights)) < weights / weights.max())


class Weighting:
    """`weights` follow the sorted scores, and the strata begin at `starts`."""

    def __init__(self, weights: Floats, starts: Ints) -> None:
        self.weights, parts = weights, np.split(weights, starts[1:])
        self.effective_sizes: Ints = np.array([round(effective_rows(each)) for each in parts])
        # In units of the largest, where equal weights add up to whole numbers exactly.
        self._below = [
            np.append(0, np.cumsum(each / each.max() if each.any() else each)) for each in parts
        ]
        # For one stratum after another, the p-value at each count from 0 to its size.
        self.p_values: Floats = np.concatenate(
            [(below[-1] + 1 - below) / (below[-1] + 1) for below in self._below]
        )

    @property
    def nbytes(self) -> int:
        return self.weights.nbytes + 2 * self.p_values.nbytes

    def ranks(self, alpha: float) -> Ints:
        level = 1 - guarantees.exact_level(alpha)
        ranks = [
            bisect_left(below, level * (Fraction(below[-1]) + 1), key=Fraction)
            for below in self._below
        ]
        return np.array(ranks, np.int64)
