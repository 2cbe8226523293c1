import numpy as np
import pytest

from coverset.conformal.scores import rank_labels

SHAPES = {
    "peaked": lambda random, n: np.exp(random.normal(0, 50, n)),
    "votes": lambda random, n: random.multinomial(100, np.full(n, 1 / n)) / 100,
    "crowded": lambda random, n: np.append(1 + random.integers(n, size=n - 1) * 1e-12, 1e9),
    "extreme": lambda random, n: random.choice([0.0, -0.0, 5e-324, 1e-300, 1.0], n),
    "zero": lambda random, n: np.zeros(n),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("n", [2, 48, 49, 1000])
def test_labels_fall_by_probability_and_ties_keep_class_order(shape, n):
    random, order = np.random.default_rng(n), np.empty(n, np.int64)
    for _ in range(20):
        probabilities = SHAPES[shape](random, n)
        rank_labels(probabilities, order)
        assert order.tolist() == sorted(range(n), key=lambda label: -probabilities[label])
