"""The paper's two simulated models. Each knows its true probabilities, so it is its own oracle."""

import numpy as np
from scipy.special import softmax

from coverset.arrays import Floats, Ints


class Multinomial:
    """Ten classes. The fifth of the rows with X1 = 1 is hard, and the rest, at −8, is easy."""

    n_classes = 10

    def __init__(self, random: np.random.Generator) -> None:
        self._beta = random.standard_normal((10, self.n_classes))
        # With the commonest class first, a label means the same in every repetition.
        shares = self.probabilities(self.features(10_000, random)).mean(axis=0)
        self._beta = self._beta[:, np.argsort(-shares)]

    def features(self, n: int, random: np.random.Generator) -> Floats:
        features = random.standard_normal((n, 10))
        features[:, 0] = np.where(random.random(n) < 1 / 5, 1, -8)
        return features

    def probabilities(self, features: Floats) -> Floats:
        return np.asarray(softmax(features @ self._beta, axis=1))


class Tree:
    """Four classes, from a decision tree on four discrete features. The fifth is noise."""

    n_classes = 4

    def features(self, n: int, random: np.random.Generator) -> Floats:
        signs = np.where(random.random((n, 3)) < [3 / 4, 3 / 4, 1 / 2], 1, -1)
        return np.column_stack([signs, random.integers(1, 5, n), random.standard_normal(n)])

    def probabilities(self, features: Floats) -> Floats:
        x1, x2, x3, x4 = features.T[:4, :, None]
        pair = np.where(x3 < 0, [0.5, 0.5, 0, 0], [0, 0, 0.5, 0.5])
        single = np.where(x4 == np.arange(1, 5), 9 / 10, 1 / 30)
        return np.where(x1 < 0, 1 / 4, np.where(x2 < 0, pair, single))


def draw_labels(probabilities: Floats, random: np.random.Generator) -> Ints:
    return np.asarray(random.multinomial(1, probabilities).argmax(axis=1))
