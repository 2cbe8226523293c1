"""The hashed u: uniform, unrelated to the model, and barely moved by a number's last digits."""

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import chi2_contingency, kstest

from coverset.conformal import Calibration, Score
from coverset.conformal.randomization import choose_gain, phase_weights, smooth_u

N = 4000


def u_of(values, seed=0, like=None):
    positions = np.arange(values.shape[1])
    gain = choose_gain(values if like is None else like, positions, seed)
    return smooth_u(values, positions, phase_weights(len(positions), seed, gain), np.full(1, 0.3))


def normal(random, width):
    return random.normal(size=(N, width))


TABLES = {
    "one column": lambda r: normal(r, 1),
    "two columns": lambda r: normal(r, 2),
    "wide": lambda r: normal(r, 400),
    "tiny": lambda r: 1e-12 * normal(r, 2),
    "tiny and alone": lambda r: 1e-20 * normal(r, 1),
    "huge": lambda r: 1e25 * normal(r, 3),
    "body temperatures": lambda r: 37 + 0.4 * normal(r, 1),
    "timestamps": lambda r: 1.7e9 + 1e4 * normal(r, 1),
    "one of many varies": lambda r: np.pad(normal(r, 1), ((0, 0), (0, 999)), constant_values=2),
    "with gaps": lambda r: np.where(r.random((N, 6)) < [0, *[0.4] * 5], np.nan, normal(r, 6)),
    "two probabilities": lambda r: softmax(normal(r, 2), axis=1),
    "two overconfident": lambda r: softmax(12 * normal(r, 2), axis=1),
    "ten overconfident": lambda r: softmax(20 * normal(r, 10), axis=1),
}


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("seed", range(3))
def test_it_is_uniform_and_unrelated_to_the_values(table, seed):
    values = TABLES[table](np.random.default_rng(seed))
    u = u_of(values, seed)
    assert kstest(u, "uniform").pvalue > 1e-4
    for figure in (values[:, 0], np.nanmax(values, axis=1)):
        tenths = np.argsort(np.argsort(figure, kind="stable")) * 10 // N
        counts = np.histogram2d(tenths, u, bins=(10, 5))[0]
        assert chi2_contingency(counts).pvalue > 1e-4


@pytest.mark.parametrize("n_classes", [2, 10, 100])
@pytest.mark.parametrize("noise", ["float32", "batched"])
@pytest.mark.parametrize("logits", [False, True])
def test_last_digits_change_few_sets(n_classes, noise, logits):
    random = np.random.default_rng(n_classes)
    raw = 3 * random.normal(size=(3 * N, n_classes))
    labels = (raw + random.gumbel(size=raw.shape)).argmax(axis=1)
    other = raw + (noise == "batched") * 2e-6 * random.normal(size=raw.shape)
    exact, moved = (raw, other) if logits else (softmax(raw, axis=1), softmax(other, axis=1))
    moved = moved.astype(np.float32).astype(np.float64)
    scores = Score().of_true_labels(softmax(raw[:N], axis=1), labels[:N], u_of(exact[:N]))
    calibration = Calibration(scores, n_classes, Score())
    first, second = (
        calibration.predict(softmax(z, axis=1)[None], u_of(rows, like=exact[:N]), 0.1).as_mask()
        for z, rows in ((raw, exact), (other, moved))
    )
    assert (first != second).any(axis=1).mean() < 0.002


def test_it_never_changes():
    values = np.array([[1.5, -2.0, np.nan], [0.0, 1e-9, 3e20], [0.25, 0.5, 0.25]])
    u = smooth_u(values, np.arange(3), phase_weights(3, 7), np.array([0.1, 0.2, 0.3]))
    assert u.tolist() == [0.09310167819674575, 0.6462172974044762, 0.2495613189623782]
