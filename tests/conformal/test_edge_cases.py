import tracemalloc

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.naive_bayes import GaussianNB

from coverset.conformal import Calibration, Score, assign_folds, guarantees
from coverset.conformal.diagnostics.overlap import measure_overlap
from coverset.conformal.randomization import hashed_u

NINETEEN_SCORES = np.arange(1, 20) / 20


def calibrated(scores, n_classes=3, **options):
    return Calibration(1 - np.asarray(scores), n_classes, Score(), **options)


def test_threshold_is_an_order_statistic_at_the_exact_rank():
    assert calibrated(NINETEEN_SCORES).threshold(0.1) == pytest.approx(0.90)
    assert calibrated(np.arange(1, 100) / 100).threshold(0.45) == pytest.approx(0.55)


@pytest.mark.parametrize(("n", "alpha"), [(9, 0.1), (19, 0.05)])
def test_a_label_worse_than_every_row_is_left_out_at_the_smallest_n(n, alpha):
    new, u = np.array([[[0.7, 0.2, 0.1]]]), np.array([1.0])
    assert guarantees.rows_needed(alpha) == n
    assert calibrated(np.linspace(0.1, 0.8, n)).predict(new, u, alpha).as_lists() == [[0, 1]]
    one_fewer = calibrated(np.linspace(0.1, 0.8, n - 1))
    assert one_fewer.predict(new, u, alpha).as_lists() == [[0, 1, 2]]


def test_two_classes():
    scores = 1 - Score().plausibilities(np.array([[0.8, 0.2]]), np.array([0.5]))
    np.testing.assert_allclose(scores, [[0.4, 0.9]])


def test_uniform_probabilities_give_the_oracles_mean_size():
    random, n = np.random.default_rng(0), 40_000
    uniform = np.full((n, 4), 0.25)
    scores = Score().of_true_labels(uniform, random.integers(4, size=n), random.random(n))
    sets = Calibration(scores, 4, Score()).predict(uniform[None], random.random(n), 0.4)
    assert sets.sizes.mean() == pytest.approx(2.4, abs=0.03)


def test_empty_sets_only_when_allowed():
    calibration = calibrated(np.full(19, 0.5))
    u = (np.arange(600) + 0.5) / 600
    new = np.tile([0.3, 0.6, 0.1], (1, 600, 1))
    assert calibration.predict(new, u, 0.1, allow_empty=True).as_lists() == [[]] * 100 + [[1]] * 500
    assert calibration.predict(new, u, 0.1).as_lists() == [[1]] * 600


def test_cv_plus_with_agreeing_folds():
    calibration = calibrated(NINETEEN_SCORES, method="cv_plus", folds=np.arange(19) % 5)
    new = np.tile([0.97, 0.02, 0.01], (5, 1, 1))
    assert calibration.predict(new, np.array([0.5]), 0.1, allow_empty=True).as_lists() == [[0]]


def test_scores_that_differ_in_their_last_bits_are_tied():
    calibration = Calibration(np.full(19, 0.3), 2, Score("lac"))
    new = np.array([[[0.7, 0.3 - 1e-13], [0.7, 0.3 - 1e-8]]])
    assert calibration.predict(new, np.ones(2), 0.1).as_lists() == [[0, 1], [0]]


def test_an_overconfident_model_still_gets_small_sets():
    features, labels = load_digits(return_X_y=True)
    random = np.random.default_rng(0)
    train, held, new = np.split(random.permutation(len(labels)), 3)
    probabilities = GaussianNB().fit(features[train], labels[train]).predict_proba(features)
    u = random.random(len(labels))
    scores = Score().of_true_labels(probabilities[held], labels[held], u[held])
    sets = Calibration(scores, 10, Score()).predict(probabilities[None, new], u[new], 0.05)
    assert sets.sizes.mean() < 3.5
    assert sets.as_mask()[np.arange(len(new)), labels[new]].mean() > 0.92


def test_cv_plus_builds_nothing_of_size_rows_by_n():
    random = np.random.default_rng(0)
    folds = assign_folds(5000, 10, 0)
    calibration = calibrated(random.random(5000), 10, method="cv_plus", folds=folds)
    new, u = random.dirichlet(np.ones(10), size=(10, 1000)), random.random(1000)
    calibration.predict(new[:, :1].copy(), u[:1], 0.1)
    tracemalloc.start()
    calibration.predict(new, u, 0.1, p_values=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 80_000 < peak < 1_000_000


def test_proven_levels():
    assert guarantees.proven_coverage("split", "label", 0.1, 100, 1) == 0.9
    assert guarantees.proven_coverage("jackknife_plus", "marginal", 0.1, 100, 100) == 0.8
    assert guarantees.proven_coverage("jackknife_minmax", "marginal", 0.1, 100, 100) == 0.9
    cv_plus = guarantees.proven_coverage("cv_plus", "marginal", 0.1, 1000, 10)
    assert cv_plus == pytest.approx(0.8 - 1.8 / 101)
    few_rows = guarantees.proven_coverage("cv_plus", "marginal", 0.1, 20, 10)
    assert few_rows == pytest.approx(0.8 - 0.5 / 11)
    assert guarantees.proven_coverage("cv_plus", "label", 0.1, 1000, 10) is None


def test_folds_are_even_and_never_part_a_group():
    assert np.bincount(assign_folds(103, 10, 0)).tolist() == [11] * 3 + [10] * 7
    patients = np.arange(12) % 4
    folds = assign_folds(12, 4, 0, patients)
    assert sorted(set(folds[patients == each].tolist()).pop() for each in range(4)) == [0, 1, 2, 3]
    assert len(set(zip(patients, folds, strict=True))) == 4


def test_hashed_u_is_uniform_keyed_and_fixed():
    rows = np.arange(100_000, dtype=np.uint64)
    u = hashed_u(rows, 0)
    assert np.abs(np.sort(u) - np.linspace(0, 1, len(u))).max() < 0.006
    assert abs(np.corrcoef(u, hashed_u(rows, 1))[0, 1]) < 0.015
    assert u[:2].tolist() == [0.19146995370224906, 0.24895682497607752]


@pytest.mark.parametrize("distinct", [4, 300, 5000, 10**12])
def test_overlap_tells_resent_rows_from_natural_repeats(distinct):
    random = np.random.default_rng(distinct)
    for _ in range(100):
        known, fresh = random.integers(distinct, size=(2, 1000), dtype=np.uint64)
        assert not measure_overlap(known, fresh[:400]).excessive
    assert measure_overlap(known, known[100:500]).excessive
    if distinct > 1000:
        half_resent = np.concatenate([random.permutation(known)[:200], fresh[:200]])
        assert measure_overlap(known, half_resent).excessive


def test_mismatched_shapes_are_refused_before_the_kernel():
    with pytest.raises(ValueError, match="shape"):
        calibrated(NINETEEN_SCORES).predict(np.full((1, 2, 4), 0.25), np.ones(2), 0.1)
    by_group = calibrated(NINETEEN_SCORES, scope="group", strata=np.zeros(19, int))
    with pytest.raises(ValueError, match="between 0 and 1"):
        by_group.predict(np.full((1, 1, 3), 1 / 3), np.ones(1), 0.1, groups=np.array([2]))


SCORES, EVEN = np.linspace(0, 1, 4), np.full((4, 2), 0.5)


@pytest.mark.parametrize(
    ("mistake", "named"),
    [
        (lambda: Score("apss"), "aps, lac, raps"),
        (lambda: Score("raps", raps_lambda=-1), "raps_lambda"),
        (lambda: Calibration(SCORES, 2, Score(), scope="labels", strata=[0, 1, 0, 1]), "label_max"),
        (lambda: Calibration(SCORES, 2, Score(), method="cv+", folds=[0, 1, 0, 1]), "cv_plus"),
        (lambda: Calibration(SCORES, 2, Score(), scope="label", strata=[1, 2, 1, 2]), "strata"),
        (lambda: Calibration(SCORES, 2, Score(), method="cv_plus", folds=[0, 1]), "folds"),
        (lambda: Calibration(SCORES, 2, Score(), confidence=95), "confidence"),
        (lambda: Score().of_true_labels(EVEN, np.array([0, 1, -1, 1]), SCORES), "labels"),
        (lambda: Score().of_true_labels(EVEN, np.array([0, 1]), SCORES), "labels"),
        (lambda: Score().plausibilities(100 * EVEN, SCORES), "sum to 1"),
        (lambda: Score().plausibilities(EVEN, 100 * SCORES), "`u`"),
        (lambda: Calibration(SCORES, 2, Score()).predict(np.log(EVEN)[None], SCORES, 0.5), "sum"),
    ],
)
def test_a_mistake_on_plain_arrays_is_an_error(mistake, named):
    with pytest.raises(ValueError, match=named):
        mistake()
