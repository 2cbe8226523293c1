"""One repetition's rows. Every black box and method of that repetition gets the same ones."""

from dataclasses import dataclass
from zlib import crc32

import numpy as np

from benchmarks.paper.black_boxes import Predictor, fit_black_box
from benchmarks.paper.grid import TEST_ROWS
from benchmarks.paper.real import Pool
from benchmarks.paper.simulated import Multinomial, Tree, draw_labels
from coverset.arrays import Floats, Ints


@dataclass(frozen=True)
class Sample:
    """Rows in random order: `n` to fit and calibrate on, then the test rows."""

    features: Floats
    labels: Ints
    u: Floats
    n: int
    n_classes: int
    seed: int
    # None for real data.
    oracle: Predictor | None

    @property
    def test(self) -> slice:
        return slice(self.n, None)

    def fit(self, black_box: str, rows: Ints | slice) -> Predictor:
        if black_box == "oracle" and self.oracle is not None:
            return self.oracle
        return fit_black_box(
            black_box,
            self.features[rows],
            self.labels[rows],
            n_classes=self.n_classes,
            simulated=self.oracle is not None,
            seed=self.seed,
        )


def draw_sample(dataset: str, n: int, repetition: int, pool: Pool | None) -> Sample:
    """From `pool`, or without one from the simulated model of that name."""
    random = np.random.default_rng([crc32(dataset.encode()), n, repetition])
    if pool is None:
        model = Multinomial(random) if dataset == "multinomial" else Tree()
        features = model.features(n + TEST_ROWS, random)
        labels = draw_labels(model.probabilities(features), random)
        n_classes, oracle = model.n_classes, model.probabilities
    else:
        rows = random.permutation(len(pool.labels))[: n + TEST_ROWS]
        features, labels = pool.features[rows], pool.labels[rows]
        n_classes, oracle = int(pool.labels.max()) + 1, None
    u, seed = random.random(len(labels)), int(random.integers(2**31))
    return Sample(features, labels, u, n, n_classes, seed, oracle)
