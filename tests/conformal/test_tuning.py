import subprocess
import sys

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import sem

from coverset.conformal import Calibration, Score
from coverset.conformal.tuning import (
    apply_temperature,
    fit_temperature,
    tune_raps,
)
from tests.shared_data import shared_file

ALPHA = 0.1


def simulate(seed, n, n_classes, temperature=1.0):
    """Probabilities that `temperature` would make right, with labels and u."""
    random = np.random.default_rng(seed)
    logits = 3 * random.standard_normal((n, n_classes))
    labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    return softmax(logits * temperature, axis=1), labels, random.random(n)


def outcome(score, probabilities, labels, u, calibrated, tested, allow_empty=False):
    """Whether each tested row is covered, and its set's size."""
    scores = score.of_true_labels(probabilities[calibrated], labels[calibrated], u[calibrated])
    sets = Calibration(scores, probabilities.shape[1], score).predict(
        probabilities[None, tested], u[tested], ALPHA, allow_empty=allow_empty
    )
    return sets.as_mask()[np.arange(len(sets.sizes)), labels[tested]], sets.sizes


@pytest.mark.parametrize("temperature", [0.3, 1, 4.0])
def test_temperature_divides_the_logits(temperature):
    logits = np.random.default_rng(0).standard_normal((3, 7, 5))
    tempered = apply_temperature(np.asfortranarray(softmax(logits, axis=-1)), temperature)
    np.testing.assert_allclose(tempered, softmax(logits / temperature, axis=-1), rtol=1e-12)
    assert tempered.flags.c_contiguous


@pytest.mark.parametrize("temperature", [1e-4, 0.1, 100.0])
def test_zeros_stay_zero_and_rows_sum_to_one(temperature):
    tempered = apply_temperature(np.array([[0.5, 0, 0.5, 1e-300], [0, 0, 0, 1]]), temperature)
    assert tempered[0, 1] == 0
    assert tempered[1].tolist() == [0, 0, 0, 1]
    assert tempered[0].sum() == pytest.approx(1)


def test_a_row_is_the_same_alone_and_in_a_batch():
    probabilities, _, _ = simulate(0, 50, 13)
    alone = [apply_temperature(row, 1.7) for row in probabilities]
    assert np.array_equal(alone, apply_temperature(probabilities, 1.7))
    assert apply_temperature(probabilities[:0], 1.7).shape == (0, 13)


@pytest.mark.parametrize("temperature", [0, -1, np.inf, np.nan])
def test_a_bad_temperature_is_refused(temperature):
    with pytest.raises(ValueError, match="positive and finite"):
        apply_temperature(np.ones((1, 1)), temperature)


@pytest.mark.parametrize("temperature", [0.4, 1, 3, 20])
def test_the_fit_recovers_the_temperature(temperature):
    probabilities, labels, _ = simulate(0, 5000, 8, temperature)
    assert fit_temperature(probabilities, labels) == pytest.approx(temperature, rel=0.05)


def test_the_fit_stops_at_its_bounds_and_survives_zeros():
    labels = np.array([0, 1])
    # In units of the first logit's lead. A zero counts as 1e-6.
    lowest, highest = np.log(0.6 / 0.4) / 30, np.log(1e6) * 1e4
    right = np.array([[0.6, 0.4, 0], [0.4, 0.6, 0]])
    assert fit_temperature(right, labels) == pytest.approx(lowest, rel=1e-3)
    assert fit_temperature(np.eye(2)[::-1], labels) == pytest.approx(highest, rel=1e-3)


def test_tuning_needs_rows():
    probabilities, labels, u = simulate(0, 0, 3)
    with pytest.raises(ValueError, match="needs rows"):
        fit_temperature(probabilities, labels)
    with pytest.raises(ValueError, match="needs rows"):
        tune_raps(probabilities, labels, u, ALPHA)


def test_a_temperature_from_other_rows_keeps_coverage_and_gives_the_oracles_sizes():
    coverages, sizes, oracle_sizes = [], [], []
    rows = slice(200, 499), slice(499, None)
    for seed in range(60):
        probabilities, labels, u = simulate(seed, 1000, 10, temperature=4)
        tempered = apply_temperature(
            probabilities, fit_temperature(probabilities[:200], labels[:200])
        )
        covered, size = outcome(Score(), tempered, labels, u, *rows, allow_empty=True)
        coverages.append(covered.mean())
        sizes.append(size.mean())
        oracle = outcome(Score(), *simulate(seed, 1000, 10), *rows, allow_empty=True)
        oracle_sizes.append(oracle[1].mean())
    assert np.mean(coverages) == pytest.approx(1 - ALPHA, abs=0.008)
    assert np.mean(sizes) == pytest.approx(np.mean(oracle_sizes), rel=0.02)


@pytest.mark.parametrize("temperature", [0.4, 1, 2])
def test_raps_tuned_on_other_rows_keeps_coverage_with_small_sets(temperature):
    coverages, savings = [], []
    rows = slice(300, 599), slice(599, None)
    for seed in range(40):
        probabilities, labels, u = simulate(seed, 1000, 30, temperature)
        score = tune_raps(probabilities[:300], labels[:300], u[:300], ALPHA)
        covered, _ = outcome(score, probabilities, labels, u, *rows, allow_empty=True)
        coverages.append(covered.mean())
        aps, raps = (outcome(each, probabilities, labels, u, *rows)[1] for each in (Score(), score))
        savings.append(aps.mean() - raps.mean())
    assert np.mean(coverages) == pytest.approx(1 - ALPHA, abs=0.01)
    # A paired test against APS on the same rows, at three standard errors. An overconfident model
    # has no long tail for the penalty to cut, so there RAPS need only be no worse.
    assert np.mean(savings) / sem(savings) > (-3 if temperature < 1 else 3)


@pytest.mark.parametrize("seed", range(4))
def test_tuned_raps_gives_the_smallest_served_sets(seed):
    rows = simulate(seed, 300, 20, temperature=2)

    def total_size(score):
        return outcome(score, *rows, slice(None), slice(None))[1].sum()

    rivals = [Score("raps", penalty, k) for penalty in (0.001, 0.01, 0.1, 1) for k in (1, 2, 5)]
    assert total_size(tune_raps(*rows, ALPHA)) <= min(map(total_size, rivals))


def test_raps_is_mildest_where_no_penalty_matters():
    score = tune_raps(np.eye(2), np.array([0, 1]), np.full(2, 0.5), ALPHA)
    assert score == Score("raps", 0.001, 5)


def test_temperature_lifts_the_worst_confidence_decile_of_cifar100():
    with np.load(shared_file("data/cifar100_softmax.npz")) as arrays:
        random = np.random.default_rng(0)
        order = random.permutation(10_000)
        raw, labels = arrays["probs"][order].astype(float), arrays["y"][order].astype(int)
    raw /= raw.sum(axis=1, keepdims=True)
    u, tested = random.random(10_000), slice(5000, None)
    deciles = np.argsort(raw[tested].max(axis=1)).reshape(10, -1)

    def worst_decile(probabilities):
        covered, _ = outcome(Score(), probabilities, labels, u, slice(1000, 5000), tested)
        assert covered.mean() > 0.885
        return covered[deciles].mean(axis=1).min()

    tempered = apply_temperature(raw, fit_temperature(raw[:1000], labels[:1000]))
    assert worst_decile(tempered) > max(0.85, worst_decile(raw) + 0.03)


def test_importing_loads_no_scipy_submodule():
    code = (
        "import sys, coverset.conformal.tuning, coverset.conformal.diagnostics.metrics;"
        "sys.exit('scipy.optimize' in sys.modules or 'scipy.special' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
