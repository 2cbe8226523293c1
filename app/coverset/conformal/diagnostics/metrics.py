"""How well a batch of sets did: overall, and stratum by stratum."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from coverset.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Coverage:
    n: int
    coverage: float
    coverage_interval: tuple[float, float]


@dataclass(frozen=True)
class Summary(Coverage):
    n_covered: int
    mean_size: float
    # None where no row is covered.
    mean_size_covered: float | None
    empty_rate: float
    singleton_rate: float


@dataclass(frozen=True)
class DecidedFigures:
    """The share of rows decided, and the share of those that are wrong; null if there are none."""

    decided_rate: float | None
    decided_error: float | None
    decided_error_interval: tuple[float, float] | None


def decided_figures(n: int, n_decided: int, n_wrong: int) -> DecidedFigures:
    if not n_decided:
        return DecidedFigures(0.0, None, None)
    lower, upper = exact_interval(n_wrong, n_decided)
    return DecidedFigures(n_decided / n, n_wrong / n_decided, (float(lower), float(upper)))


def singleton_error(covered: Bools, sizes: Ints) -> float | None:
    """The share of the sets of one label that are wrong."""
    missed = ~covered[sizes == 1]
    return float(missed.mean()) if len(missed) else None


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


def coverage_by_stratum(covered: Bools, strata: Ints) -> dict[int, Coverage]:
    """For each code in `strata` (counted from 0) that has rows, in rising order."""
    counts = np.bincount(strata)
    present = np.flatnonzero(counts)
    n, hits = counts[present], np.bincount(strata, covered)[present]
    intervals = zip(*(bound.tolist() for bound in exact_interval(hits, n)), strict=True)
    figures = map(Coverage, n.tolist(), (hits / n).tolist(), intervals)
    return dict(zip(present.tolist(), figures, strict=True))


def summarize_strata(covered: Bools, sizes: Ints, strata: Ints) -> dict[int, Summary]:
    """The same, with the sets' sizes."""
    hits, labels, covered_labels, empty, singletons = (
        np.bincount(strata, weights).tolist()
        for weights in (covered, sizes, sizes * covered, sizes == 0, sizes == 1)
    )
    return {
        at: Summary(
            **vars(own),
            n_covered=int(hits[at]),
            mean_size=labels[at] / own.n,
            mean_size_covered=covered_labels[at] / hits[at] if hits[at] else None,
            empty_rate=empty[at] / own.n,
            singleton_rate=singletons[at] / own.n,
        )
        for at, own in coverage_by_stratum(covered, strata).items()
    }
