"""The alarm's false alarms and delays, and how often labels look picked, by simulation.

Each run draws a calibration of its own. Scores are uniform, so a threshold is its own coverage.
"""

import numpy as np

from coverset.arrays import Bools, Floats, Ints
from coverset.conformal import guarantees
from coverset.conformal.diagnostics import alarm, picking

HEALTHY_LABELS, DROP_LABELS, DROPPED_COVERAGE = 100_000, 500, 0.75
MIXED = (0.01, 0.05, 0.1, 0.2)


def healthy_labels(
    random: np.random.Generator, n: int, alphas: tuple[float, ...], count: int
) -> tuple[Bools, Floats]:
    """Whether each row is covered, at an α picked at random, and the miss rate allowed for it."""
    ranks = np.array([guarantees.rank(n, alpha) for alpha in alphas])
    thresholds = np.sort(random.random(n))[ranks - 1]
    levels = random.integers(len(alphas), size=count)
    allowed = alarm.healthy_miss_rates(np.array(alphas), n)
    return random.random(count) <= thresholds[levels], allowed[levels]


def false_alarm_rate(n: int, alphas: tuple[float, ...], runs: int) -> float:
    random = np.random.default_rng(0)
    paths = (
        alarm.statistics(*healthy_labels(random, n, alphas, HEALTHY_LABELS)) for _ in range(runs)
    )
    return float(np.mean([path.max() >= alarm.THRESHOLD for path in paths]))


def delays(n: int, past: int, runs: int, every: int = 1) -> Floats:
    """Labels from a drop to the alarm, at α = 0.1, where one row in `every` has a label."""
    random, found = np.random.default_rng(1), np.full(runs, np.inf)
    allowed = alarm.healthy_miss_rates(np.array([0.1]), n)
    for run in range(runs):
        healthy, _ = healthy_labels(random, n, (0.1,), past)
        covered = np.append(healthy, random.random(2 * DROP_LABELS) < DROPPED_COVERAGE)
        positions = random.geometric(1 / every, len(covered)).cumsum()
        labels, counts = random.integers(3, size=len(covered)), random.multinomial(n, [1 / 3] * 3)
        path = alarm.statistics(covered, allowed * alarm.allowances(positions, labels, counts))
        if len(raised := np.flatnonzero(path[past:] >= alarm.THRESHOLD)):
            found[run] = raised[0] + 1
    return found


def by_class_alarm_rate(shares: Floats, count: int, runs: int, allow: bool = True) -> float:
    """Healthy labels come in one file per class, and the first class has all the misses it can.

    The first half of the rows has its labels already. The alarm is looked at after each file.
    """
    random, raised = np.random.default_rng(2), 0
    for _ in range(runs):
        covered, allowed = healthy_labels(random, 500, (0.1,), count)
        # The worst-covered rows take the lowest labels.
        labels: Ints = np.empty(count, np.int64)
        worst_first = np.argsort(covered + random.random(count))
        labels[worst_first] = np.sort(random.choice(len(shares), count, p=shares))
        counts, peak = random.multinomial(500, shares), 0.0
        for newest in range(len(shares)):
            sent = np.flatnonzero((labels <= newest) | (np.arange(count) < count // 2))
            factors = alarm.allowances(sent, labels[sent], counts) if allow else 1
            peak = max(peak, alarm.statistics(covered[sent], allowed[sent] * factors).max())
        raised += peak >= alarm.THRESHOLD
    return raised / runs


class Strata:
    """A calibration with n rows in each of k equally common strata, at α = 0.1."""

    def __init__(self, random: np.random.Generator, k: int, n: int) -> None:
        rank = guarantees.rank(n, 0.1)
        self._random, self.coverages = random, random.beta(rank, n + 1 - rank, k)
        self._overall = alarm.healthy_miss_rates(np.array([0.1]), n * k)[0]
        self._own = alarm.healthy_miss_rates(np.array([0.1]), n, k)[0]

    def raised(self, count: int) -> tuple[Bools, Ints]:
        """Whether the overall alarm or its stratum's stands after each label, and the strata."""
        strata = self._random.integers(len(self.coverages), size=count)
        covered = self._random.random(count) < self.coverages[strata]
        overall = alarm.statistics(covered, np.full(count, self._overall))
        own = alarm.statistics(covered, np.full(count, self._own), strata)
        return np.maximum(overall, own) >= alarm.THRESHOLD, strata


def strata_false_alarm_rate(k: int, n: int, runs: int) -> float:
    random = np.random.default_rng(3)
    return float(
        np.mean([Strata(random, k, n).raised(HEALTHY_LABELS)[0].any() for _ in range(runs)])
    )


def strata_delays(k: int, n: int, runs: int, everywhere: bool = False) -> Floats:
    """The first stratum's labels to the alarm when it covers 0.73, or all labels when all drop."""
    random, found = np.random.default_rng(4), np.full(runs, np.inf)
    for run in range(runs):
        version = Strata(random, k, n)
        if everywhere:
            version.coverages[:] = DROPPED_COVERAGE
        else:
            version.coverages[0] = 0.73
        raised, strata = version.raised(2000 if everywhere else 1100 * k)
        if raised.any():
            before = strata[: raised.argmax() + 1]
            found[run] = len(before) if everywhere else (before == 0).sum()
    return found


def looks_picked(sizes: Ints, is_labelled: Bools, alphas: Floats | float = 0.1) -> bool:
    rows = picking.rows_to_compare(np.flatnonzero(is_labelled))
    levels = np.broadcast_to(alphas, len(sizes))[rows]
    return picking.evidence(rows, levels, sizes[rows], is_labelled[rows]) >= picking.THRESHOLD


def picked_rate(count: int, single: float, several: float, runs: int, looks: int = 1) -> float:
    """Sets of one label, about 60% of all, and of several get a label with these chances."""
    random, found = np.random.default_rng(5), 0
    for _ in range(runs):
        sizes = random.geometric(0.6, count)
        is_labelled = random.random(count) < np.where(sizes == 1, single, several)
        ends = np.linspace(0, count, looks + 1)[1:].astype(int)
        found += any(looks_picked(sizes[:end], is_labelled[:end]) for end in ends)
    return found / runs


def uneven_rate(k: int, count: int, runs: int) -> float:
    """How often `count` labels of a random tenth of the rows look picked among k classes."""
    random, shares = np.random.default_rng(6), []
    for _ in range(runs):
        positions, labels = random.geometric(0.1, count).cumsum(), random.integers(k, size=count)
        factors = alarm.allowances(positions, labels, random.multinomial(500, [1 / k] * k))
        shares.append(np.mean(factors > 1))
    return float(np.mean(np.array(shares) > 0.1))


def decided_false_alarm_rate(bounds: tuple[float, ...], runs: int, groups: int = 1) -> float:
    """Each decision is wrong exactly as often as its bound, which is picked at random, allows."""
    random, raised = np.random.default_rng(7), 0
    for _ in range(runs):
        own = random.choice(bounds, HEALTHY_LABELS)
        strata = random.integers(groups, size=HEALTHY_LABELS) if groups > 1 else None
        right = random.random(HEALTHY_LABELS) >= own
        raised += bool(alarm.look_at_decisions(right, own, strata).raised.any())
    return raised / runs


def decided_delays(bound: float, error: float, runs: int, most: int = 20_000) -> Floats:
    """Labelled decisions from a rise in their error to the alarm, after 2,000 at the bound."""
    random, found, past = np.random.default_rng(8), np.full(runs, np.inf), 2000
    errors = np.repeat([bound, error], [past, most])
    for run in range(runs):
        right = random.random(len(errors)) >= errors
        raised = alarm.look_at_decisions(right, np.full(len(errors), bound)).raised[past:]
        if raised.any():
            found[run] = raised.argmax() + 1
    return found
