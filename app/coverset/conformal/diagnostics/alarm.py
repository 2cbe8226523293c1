"""An alarm for undercoverage and wrong decisions that may be looked at after every label.

It is a CUSUM of the evidence that a miss has twice the odds that a healthy version could show.
Labels come in the order that their rows were served. Where each stratum has a promise, each has a
CUSUM too. They need no higher threshold, since together they take one step for each label.
"""

import math
from typing import NamedTuple

import numpy as np

from coverset.arrays import Bools, Floats, Ints, kernel
from coverset.conformal import guarantees

THRESHOLD = 14.0
# So that the alarm clears soon after a recovery, however long the trouble lasted.
_CEILING = 2 * THRESHOLD
_MISS_EVIDENCE = math.log(2)

# One calibration in 20 misses more often than the first quantile. Odds up to `_SLACK` times the
# allowed ones still leave the alarm quiet, and one in 500 goes past that.
_UNLUCKY, _RISK, _SLACK = 0.95, 0.002, 1.17
# The chance that any of a calibration's strata goes past it.
_RISK_OF_ALL_STRATA = 0.006
# Among many strata each has few labels, so it stays quiet at higher odds. Found by simulation.
_SLACK_POWER, _MOST_SLACK = 0.03, 1.35
# However large the calibration, this much more than α's own odds is allowed.
_LEAST_MARGIN = 1.05

# Short stretches show where a one-sided upload begins, long ones a slighter imbalance.
_STRETCHES = (25, 200)


def healthy_miss_rates(alphas: Floats, n: int, n_strata: int = 1) -> Floats:
    """For each α, how often an unlucky but sound calibration on n rows misses.

    The rows may be one of `n_strata` strata, of which the unluckiest must leave the alarm quiet.
    """
    from scipy.special import betaincinv

    ranks = np.array([guarantees.rank(n, alpha, None) for alpha in alphas.tolist()])
    quantiles = _UNLUCKY, 1 - min(_RISK, _RISK_OF_ALL_STRATA / n_strata)
    # Past n, sets hold every class that the version knows, and luck has no part.
    unlucky, worst = (
        np.where(ranks > n, 0, betaincinv(n + 1 - ranks, ranks, q)) for q in quantiles
    )
    slack = min(_SLACK * n_strata**_SLACK_POWER, _MOST_SLACK)
    candidates = unlucky, _scale_odds(worst, 1 / slack), _scale_odds(alphas, _LEAST_MARGIN)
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
        m, freedom, squares, excess = len(known), n_present - 1, 0.0, 1.0
        for label in known:
            count = counts[label]
            if count:
                counts[label] = 0
                freedom += reference[label] == 0
                squares += count * count / (count + reference[label])
                # The class may be rarer than the calibration made it seem.
                fewest = max(reference[label] - 2 * math.sqrt(reference[label]), 0.0)
                excess = max(excess, count * n / (m * fewest))
        # Pearson's test of the two mixes of classes, at a level of about 0.001.
        pearson = (m + n) ** 2 / (m * n) * (squares - m * m / (m + n))
        if pearson > freedom + 4 * math.sqrt(2 * freedom) + 4:
            for at in range(start, stop):
                factors[at] = max(factors[at], min(excess, sparseness))


def statistics(
    covered: Bools, miss_rates: Floats, strata: Ints | None = None, positions: Ints | None = None
) -> Floats:
    """The statistic of each label's stratum after it, given the miss rate that is allowed for it.

    With `positions` among all served rows, each row without a label counts as covered in every
    stratum. What evidence is left then holds however the labelled rows were picked.
    """
    zeros = np.zeros(len(covered), np.int64)
    unlabelled = zeros if positions is None else positions - np.arange(len(covered))
    reliefs = np.log1p(np.minimum(miss_rates, 1))
    return _accumulate(covered, reliefs, zeros if strata is None else strata, unlabelled)


@kernel
def _accumulate(covered: Bools, reliefs: Floats, strata: Ints, unlabelled: Ints) -> Floats:
    path = np.empty_like(reliefs)
    n_strata = strata.max() + 1 if len(strata) else 0
    levels, passed = np.zeros(n_strata), np.zeros(n_strata, np.int64)
    for at in range(len(path)):
        own = strata[at]
        level = max(levels[own] - (unlabelled[at] - passed[own]) * reliefs[at], 0.0)
        level += (0.0 if covered[at] else _MISS_EVIDENCE) - reliefs[at]
        levels[own] = path[at] = min(max(level, 0.0), _CEILING)
        passed[own] = unlabelled[at]
    return path


class Look(NamedTuple):
    # The highest that stands now, overall or in a stratum.
    statistic: float
    # The strata whose own stands at the threshold or above.
    failing: Ints
    # After which labels any did.
    raised: Bools


def _look(overall: Floats, own: Floats | None = None, strata: Ints | None = None) -> Look:
    if own is None or strata is None:
        return Look(float(overall[-1]), np.arange(0), overall >= THRESHOLD)
    newest = np.full(strata.max() + 1, -1)
    np.maximum.at(newest, strata, np.arange(len(strata)))
    standing = np.where(newest < 0, 0, own[newest])
    highest, failing = max(overall[-1], standing.max()), np.flatnonzero(standing >= THRESHOLD)
    return Look(float(highest), failing, np.maximum(overall, own) >= THRESHOLD)


def look_at_decisions(
    right: Bools, bounds: Floats, groups: Ints | None = None, positions: Ints | None = None
) -> Look:
    """The alarm over decided rows, each held to its own `max_error`, and that of each group.

    A bound allows for an unlucky calibration already. `positions` count all decided rows.
    """
    own = None if groups is None else statistics(right, bounds, groups, positions)
    return _look(statistics(right, bounds, positions=positions), own, groups)


class Watch:
    """The alarms of one calibration: over all rows, and in each stratum that has a promise."""

    def __init__(self, n: int, stratum_sizes: Ints | None) -> None:
        self._n, self._stratum_sizes = n, stratum_sizes
        # By a calibration's rows and strata, the allowed miss rate at each α that was met.
        self._miss_rates: dict[tuple[int, int], Floats] = {}

    def look(
        self,
        covered: Bools,
        alphas: Floats,
        levels: Ints,
        strata: Ints,
        factors: tuple[Floats | float, Floats | float],
        positions: Ints | None = None,
    ) -> Look:
        """`levels` are positions in `alphas`, which may only grow from one look to the next.
        `factors` are the allowances overall, and within a stratum.
        """
        rates = self._rates(alphas, self._n, 1)[levels] * factors[0]
        path = statistics(covered, rates, positions=positions)
        if self._stratum_sizes is None:
            return _look(path)
        n_strata = int(np.count_nonzero(self._stratum_sizes))
        # The last, with no rows, stands for all strata that the calibration lacked.
        sizes, size_of = np.unique(np.append(self._stratum_sizes, 0), return_inverse=True)
        table = np.array([self._rates(alphas, n, n_strata) for n in sizes.tolist()])
        rates = table[size_of.take(strata, mode="clip"), levels] * factors[1]
        return _look(path, statistics(covered, rates, strata, positions), strata)

    def _rates(self, alphas: Floats, n: int, n_strata: int) -> Floats:
        known = self._miss_rates.get((n, n_strata), np.empty(0))
        if len(known) < len(alphas):
            known = np.append(known, healthy_miss_rates(alphas[len(known) :], n, n_strata))
            self._miss_rates[n, n_strata] = known
        return known
