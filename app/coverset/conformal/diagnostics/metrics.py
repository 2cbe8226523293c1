"""How well a batch of sets did: overall, and stratum by stratum."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from coverset.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Summary:
    n: int
    n_covered: int
    coverage: float
    coverage_interval: tuple[float, float]
    mean_size: float
    # None where no row is covered.
    mean_size_covered: float | None
    empty_rate: float
    singleton_rate: float


def exact_interval(
    successes: ArrayLike, n: ArrayLike, level: float = 0.95
) -> tuple[Floats, Floats]:
    """The Clopper–Pearson bounds, element by element. No trials give (0, 1)."""
    from scipy.special import betaincinv

    hits = np.asarray(successes, np.float64)
    misses = np.asarray(n, np.float64) - hits
    if not 0 < level < 1:
        raise ValueError(f"level must lie strictly between 0 and 1, not {level}")
    if (hits < 0).any() or (misses < 0).any():
        raise ValueError("successes must lie between 0 and n")
    tail = (1 - level) / 2
    lower = np.where(hits > 0, betaincinv(hits, misses + 1, tail), 0.0)
    upper = np.where(misses > 0, betaincinv(hits + 1, misses, 1 - tail), 1.0)
    return lower, upper


def summarize(covered: Bools, sizes: Ints) -> Summary:
    """From whether each row's set holds its true label, and how many labels it holds."""
    if not len(covered):
        raise ValueError("There are no rows to summarize")
    return summarize_strata(covered, sizes, np.zeros(len(covered), np.int64))[0]


def summarize_strata(covered: Bools, sizes: Ints, strata: Ints) -> dict[int, Summary]:
    """A summary for each code in `strata` (counted from 0) that has rows, in rising order."""
    row_counts = np.bincount(strata)
    present = np.flatnonzero(row_counts)
    n = row_counts[present]
    hits, labels, covered_labels, empty, singletons = (
        np.bincount(strata, weights)[present]
        for weights in (covered, sizes, sizes * covered, sizes == 0, sizes == 1)
    )
    lower, upper = exact_interval(hits, n)
    return {
        stratum: Summary(
            n=int(n[at]),
            n_covered=int(hits[at]),
            coverage=float(hits[at] / n[at]),
            coverage_interval=(float(lower[at]), float(upper[at])),
            mean_size=float(labels[at] / n[at]),
            mean_size_covered=float(covered_labels[at] / hits[at]) if hits[at] else None,
            empty_rate=float(empty[at] / n[at]),
            singleton_rate=float(singletons[at] / n[at]),
        )
        for at, stratum in enumerate(present.tolist())
    }
