"""An alarm for undercoverage that may be looked at after every label.

It is a CUSUM of the evidence that a miss has twice the odds that a healthy version could show.
Labels come in the order that their rows were served.
"""

import math

import numpy as np

from coverset.arrays import Bools, Floats, Ints, kernel
from coverset.conformal import guarantees

THRESHOLD = 14.0
# So that the alarm clears soon after a recovery, however long the trouble lasted.
_CEILING = 2 * THRESHOLD
_MISS_EVIDENCE = math.log(2)

# One calibration in 20 misses more often than the first quantile. Odds up to `_SLACK` times the
# allowed ones still leave the alarm quiet, and one in 500 goes past that.
_UNLUCKY, _VERY_UNLUCKY, _SLACK = 0.95, 0.998, 1.17
# However large the calibration, this much more than α's own odds is allowed.
_LEAST_MARGIN = 1.05

# Short stretches show where a one-sided upload begins, long ones a slighter lean.
_STRETCHES = (25, 200)


def healthy_miss_rates(alphas: Floats, n: int) -> Floats:
    """For each α, how often an unlucky but sound calibration on n rows misses."""
    from scipy.special import betaincinv

    ranks = np.array([guarantees.rank(n, alpha, None) for alpha in alphas.tolist()])
    # Past n, sets hold every class, and only a new class can be missed.
    ranks = np.minimum(ranks, n)
    unlucky, worst = (betaincinv(n + 1 - ranks, ranks, q) for q in (_UNLUCKY, _VERY_UNLUCKY))
    candidates = unlucky, _scale_odds(worst, 1 / _SLACK), _scale_odds(alphas, _LEAST_MARGIN)
    rates: Floats = np.maximum.reduce(candidates)
    return rates


def _scale_odds(rates: Floats, factor: float) -> Floats:
    return factor * rates / (factor * rates + 1 - rates)


def allowances(positions: Ints, labels: Ints, class_counts: Ints) -> Floats:
    """By what factor picking rows by their class may have raised the miss rate around each label.

    `positions` count all served rows, and `class_counts` are the calibration's. Labels past its
    classes are new ones, which say nothing about the picking.
    """
    factors = np.ones(len(labels))
    for stretch in _STRETCHES:
        _allow(positions, labels, class_counts, stretch, factors)
    return factors


@kernel
def _allow(positions: Ints, labels: Ints, reference: Ints, stretch: int, factors: Floats) -> None:
    n, n_present = reference.sum(), (reference > 0).sum()
    counts = np.zeros(len(reference), np.int64)
    for first in range(0, len(labels), stretch):
        stop = min(first + stretch, len(labels))
        start = max(stop - stretch, 0)
        # Even if every miss got a label, they would be only this much denser among the labelled.
        sparseness = (positions[stop - 1] - positions[start] + 1) / (stop - start)
        if sparseness == 1:
            continue
        known = labels[start:stop]
        known = known[known < len(reference)]
        for label in known:
            counts[label] += 1
        m, freedom, squares, lean = len(known), n_present - 1, 0.0, 1.0
        for label in known:
            count = counts[label]
            if count:
                counts[label] = 0
                freedom += reference[label] == 0
                squares += count * count / (count + reference[label])
                # The class may be rarer than the calibration made it seem.
                fewest = max(reference[label] - 2 * math.sqrt(reference[label]), 0.0)
                lean = max(lean, count * n / (m * fewest))
        # Pearson's test of the two mixes of classes, at a level of about 0.001.
        pearson = (m + n) ** 2 / (m * n) * (squares - m * m / (m + n))
        if pearson > freedom + 4 * math.sqrt(2 * freedom) + 4:
            for at in range(start, stop):
                factors[at] = max(factors[at], min(lean, sparseness))


def statistics(covered: Bools, miss_rates: Floats) -> Floats:
    """The statistic after each label, given the miss rate that is allowed for each."""
    return _accumulate(_MISS_EVIDENCE * ~covered - np.log1p(np.minimum(miss_rates, 1)))


@kernel
def _accumulate(evidence: Floats) -> Floats:
    path, level = np.empty_like(evidence), 0.0
    for at in range(len(evidence)):
        level = path[at] = min(max(level + evidence[at], 0.0), _CEILING)
    return path
