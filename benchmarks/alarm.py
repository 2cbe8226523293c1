"""The alarm's false alarms and delays, by simulation: python -m benchmarks.alarm [RUNS]

Each run draws a calibration of its own. Scores are uniform, so a threshold is its own coverage.
"""

import sys

import numpy as np

from coverset.arrays import Bools, Floats, Ints
from coverset.conformal import alarm, guarantees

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


def main(runs: int) -> None:
    for n in (100, 500, 2000, 100_000):
        for alphas in ((0.1,), MIXED, (0.01,), (0.5,)):
            print(f"n {n}, α {alphas}: false alarms {false_alarm_rate(n, alphas, runs):.2%}")
        for past, every in ((0, 1), (HEALTHY_LABELS, 1), (2000, 10)):
            found = delays(n, past, runs, every)
            caught, median = np.mean(found <= DROP_LABELS), np.median(found)
            print(f"n {n}, past {past}, 1 in {every}: caught {caught:.1%}, median {median:.0f}")
    for shares in ([0.1, 0.9], [0.5, 0.5], [1 / 3] * 3, [0.1] * 10):
        rates = (by_class_alarm_rate(np.array(shares), 10_000, runs, on) for on in (True, False))
        print(np.round(shares, 2), "by class: {:.2%}; with no allowance {:.2%}".format(*rates))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
