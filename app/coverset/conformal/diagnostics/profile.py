"""How a calibration's own rows look: for charts, and as the baseline of monitoring."""

from dataclasses import dataclass, replace

import numpy as np

from coverset.arrays import Floats, Ints
from coverset.conformal.diagnostics.metrics import singleton_error
from coverset.conformal.thresholds import Calibration

CURVE_ALPHAS = (0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5)

_MOST_CELLS = 200_000
_HISTOGRAM_BINS = 40
_MOST_MADE_UP_ROWS, _FEWEST_MADE_UP_ROWS, _MOST_MADE_UP_CELLS = 1000, 20, 2**22


@dataclass(frozen=True)
class Profile:
    """The calibration rows' mean set size, also against α, and the histogram of their scores."""

    mean_size: float
    alphas: tuple[float, ...]
    mean_sizes: tuple[float, ...]
    score_edges: tuple[float, ...]
    score_counts: tuple[int, ...]
    # At each α, the share of the sets of one label that are wrong.
    singleton_errors: tuple[float | None, ...] = ()

    def size_at(self, alpha: float) -> float:
        if alpha in self.alphas:
            return self.mean_sizes[self.alphas.index(alpha)]
        return float(np.interp(alpha, self.alphas, self.mean_sizes))


def profile_of(
    as_split: Calibration,
    alpha: float,
    counted_at: float,
    plausibilities: Floats,
    probabilities: Floats,
    labels: Ints,
    u: Floats,
    strata: Ints | None,
) -> Profile:
    """Each row is judged by the one model that did not see it, so folds count as one split."""
    step = -(-probabilities.size // _MOST_CELLS)
    some, some_u = np.ascontiguousarray(probabilities[None, ::step]), u[::step].copy()
    groups = None if strata is None else strata[::step].copy()
    sizes, errors = {}, []
    for level in sorted({*CURVE_ALPHAS, alpha}):
        sets = as_split.predict(
            some, some_u, counted_at if level == alpha else level, groups=groups
        )
        sizes[level] = float(sets.sizes.mean())
        errors.append(singleton_error(sets.cover(labels[::step]), sets.sizes))
    scores = 1 - plausibilities
    span = min(0.0, scores.min()), max(1.0, scores.max())
    counts, edges = (tuple(each.tolist()) for each in np.histogram(scores, _HISTOGRAM_BINS, span))
    return Profile(sizes[alpha], tuple(sizes), tuple(sizes.values()), edges, counts, tuple(errors))


def for_method(
    profile: Profile,
    alpha: float,
    calibration: Calibration,
    as_split: Calibration,
    unseen: Floats,
    strata: Ints | None,
) -> Profile:
    """Scale the sizes by how all the models' sets compare with one's, on rows that none has seen.

    The calibration rows cannot show that, as each trained all the models but one.
    """
    n_models, n_rows, n_classes = map(int, unseen.shape)
    random = np.random.default_rng(0)
    u, groups = random.random(n_rows), None if strata is None else random.choice(strata, n_rows)
    single = unseen[None, np.arange(n_rows) % n_models, np.arange(n_rows)]
    sizes = {}
    for level, size in zip(profile.alphas, profile.mean_sizes, strict=True):
        own = calibration.predict(unseen, u, level, groups=groups).sizes.mean()
        one = as_split.predict(single, u, level, groups=groups).sizes.mean()
        sizes[level] = float(np.clip(size * own / one, 1, n_classes))
    return replace(profile, mean_size=sizes[alpha], mean_sizes=tuple(sizes.values()))


def recombined_rows(values: Floats, labels: Ints, probabilities_per_row: int, seed: int) -> Floats:
    """Unseen rows, which each take half their cells from one row and half from a classmate."""
    n = np.clip(
        _MOST_MADE_UP_CELLS // probabilities_per_row, _FEWEST_MADE_UP_ROWS, _MOST_MADE_UP_ROWS
    )
    random = np.random.default_rng(seed)
    by_class, counts = np.argsort(labels, kind="stable"), np.bincount(labels)
    first = random.integers(len(labels), size=int(n))
    own = labels[first]
    second = by_class[(np.cumsum(counts) - counts)[own] + random.integers(counts[own])]
    return np.where(random.random((int(n), values.shape[1])) < 0.5, values[first], values[second])
