"""What adaptive sets would be like on a fold's judged rows, at the usual level."""

import numpy as np
from scipy.special import softmax

from coverset.arrays import Floats, Ints

_COVERAGE = 0.9
_SOFTENINGS = (1.0, 0.95, 0.9, 0.85)
_LEAST_ROWS = 500


def mean_size(probabilities: Floats, labels: Ints) -> float:
    return float(_chances(probabilities, labels)[0].sum(axis=1).mean())


def softening(scores: Floats, bias: Floats, labels: Ints) -> float:
    """The first factor on `scores` that covers the least confident fifth, or else the best."""

    def hard_coverage(factor: float) -> float:
        probabilities = softmax(factor * scores + bias, axis=1)
        hardest = np.argsort(probabilities.max(axis=1))[: len(labels) // 5]
        return min(_COVERAGE, float(_chances(probabilities, labels)[1][hardest].mean()))

    return max(_SOFTENINGS, key=hard_coverage) if len(labels) >= _LEAST_ROWS else 1.0


def _chances(probabilities: Floats, labels: Ints) -> tuple[Floats, Floats]:
    """Over u, the chance that a row's set holds each rank, and that it holds the label."""
    order = np.argsort(-probabilities, axis=1)
    masses = np.take_along_axis(probabilities, order, axis=1) + 1e-12
    before = masses.cumsum(axis=1) - masses
    own = order == labels[:, None]
    draws = np.linspace(0.005, 0.995, 100)[:, None]
    threshold = np.quantile(before[own] + draws * masses[own], _COVERAGE)
    chances = np.clip((threshold - before) / masses, 0, 1)
    chances[:, 0] = 1
    return chances, chances[own]
