"""Decisions: equal to a plain loop, and within their bound as often as the confidence says."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from coverset.conformal import CalibrationSpec, Calibrator, assign_folds
from coverset.conformal.decisions import Decider, TopLabels
from tests.conformal import definitions
from tests.shared_data import shared_file


def in_tenths(truth):
    counts = np.round(10 * truth)
    return counts / counts.sum(axis=1, keepdims=True)


MODELS = {
    "true": lambda truth: truth,
    "overconfident": lambda truth: softmax(25 * np.log(truth), axis=1),
    "tied": in_tenths,
    # Its surest rows are its worst, so the error falls with the threshold.
    "backwards": lambda truth: softmax(
        (1.5 - truth.max(axis=1, keepdims=True)) * (truth == truth.max(axis=1, keepdims=True)), 1
    ),
}


def draw(n, seed, model="true"):
    """The model's probabilities, the labels, and the true probabilities."""
    random = np.random.default_rng(seed)
    logits = 4 * random.normal(size=(n, 3))
    truth = softmax(logits, axis=1)
    return MODELS[model](truth), (logits + random.gumbel(size=(n, 3))).argmax(axis=1), truth


def decider_of(probabilities, labels, confidence=0.95):
    return Decider(TopLabels.of(probabilities, labels), (), confidence, True)


def by_loop(probabilities, labels, new, max_error, confidence=0.95):
    wrong = (probabilities.argmax(axis=1) != labels).tolist()
    tops = probabilities.max(axis=1).tolist()
    least = definitions.decision_threshold(tops, wrong, max_error, confidence)
    return [int(p.argmax()) if least is not None and p.max() >= least else -1 for p in new]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("n", "max_error"), [(25, 0.2), (90, 0.1), (330, 0.05), (330, 0.15)])
def test_decisions_and_typicality_equal_a_plain_loop(model, n, max_error):
    (probabilities, labels, _), new = draw(n, n, model), draw(200, 1, model)[0]
    new = np.concatenate([new, probabilities])
    calibrator = CalibrationSpec(max_error=max_error).fit(probabilities, labels)
    decided, guarantee = calibrator.decide(new)
    assert decided.tolist() == by_loop(probabilities, labels, new, max_error)
    assert guarantee.expected_share == (decided[200:] >= 0).mean()
    tops = probabilities.max(axis=1)
    typical = [(1 + sum(top <= p.max() + 1e-9 * (1 - top) for top in tops)) / (n + 1) for p in new]
    assert calibrator.decider.typicality(new).tolist() == typical


def test_each_group_has_its_own_threshold_also_once_restored():
    (probabilities, labels, _), new = draw(600, 0), draw(90, 1)[0]
    groups = np.array(["good", "noisy"] * 300)
    labels[1::10] = (labels[1::10] + 1) % 3
    spec = CalibrationSpec(scope="group", group_by="site", max_error=0.1, confidence=0.9)
    fitted = spec.fit(probabilities, labels, groups=groups)
    arrays = {name: array for name, array in fitted.arrays.items() if array is not None}
    for calibrator in (fitted, Calibrator.restore(spec, fitted.fit, arrays, range(3))):
        for group in ("good", "noisy"):
            own = groups == group
            expected = by_loop(probabilities[own], labels[own], new, 0.1, 0.9)
            assert calibrator.decide(new, groups=[group] * 90).labels.tolist() == expected
            assert (max(expected) >= 0) == (group == "good")
        assert set(calibrator.decide(new, groups=["new"] * 90).labels) == {-1}
    [warning] = fitted.warnings
    assert (warning.code, "'noisy'" in warning.message) == ("nothing_decided", True)


def test_too_few_rows_decide_nothing_and_say_how_many_would():
    sure = np.tile([0.99, 0.01], (149, 1))
    spec = CalibrationSpec(max_error=0.02, randomization="none")
    assert spec.fit(sure, np.zeros(149, int)).decide(sure).guarantee.expected_share == 1
    short = spec.fit(sure[1:], np.zeros(148, int))
    assert set(short.decide(sure).labels) == {-1}
    [message] = [each.message for each in short.warnings if each.code == "nothing_decided"]
    assert "only 148 rows" in message
    assert "149" in message


def test_rounding_moves_no_row_across_the_threshold():
    probabilities, labels, _ = draw(2000, 0, "tied")
    calibrator = CalibrationSpec(max_error=0.06).fit(probabilities, labels)
    decided = calibrator.decide(probabilities).labels
    assert 0 < (decided >= 0).mean() < 1
    assert (calibrator.decide(probabilities * (1 - 1e-15)).labels == decided).all()


def true_error(decided, truth):
    rows = np.flatnonzero(decided >= 0)
    return 1 - truth[rows, decided[rows]].mean() if len(rows) else 0


@pytest.mark.parametrize(
    ("model", "n", "max_error", "confidence", "least_share"),
    [
        ("true", 1000, 0.05, 0.95, 0.55),
        ("true", 1000, 0.05, 0.7, 0.6),
        ("true", 60, 0.1, 0.95, 0.15),
        ("overconfident", 500, 0.08, 0.95, 0.4),
        ("tied", 500, 0.05, 0.95, 0.35),
        ("backwards", 500, 0.15, 0.95, 0),
    ],
)
def test_the_bound_holds_over_a_thousand_calibrations(model, n, max_error, confidence, least_share):
    # Rows are drawn from these with replacement, so their error is the true one.
    everything, labels, _ = draw(10_000, 0, model)
    truth, broken, shares = np.eye(3)[labels], 0, []
    for rows in np.random.default_rng(1).integers(10_000, size=(1000, n)):
        decider = decider_of(everything[rows], labels[rows], confidence)
        broken += true_error(decider.decide(everything, None, max_error), truth) > max_error
        shares.append(decider.rule(max_error).guarantee.expected_share)
    assert broken <= 1000 * (1 - confidence)
    assert np.mean(shares) >= least_share


@pytest.mark.slow
@pytest.mark.parametrize(
    "learner", [LogisticRegression(), DecisionTreeClassifier(min_samples_leaf=15, random_state=0)]
)
def test_the_bound_holds_for_cv_plus_too(learner):
    new, _, truth = draw(3000, 10**6)
    broken, shares, runs = 0, [], 1000
    for seed in range(runs):
        (rows, labels, _), folds = draw(300, seed), assign_folds(300, 3, seed)
        held_out, mean = np.empty((300, 3)), np.zeros_like(new)
        for fold in range(3):
            learner.fit(rows[folds != fold], labels[folds != fold])
            held_out[folds == fold] = learner.predict_proba(rows[folds == fold])
            mean += learner.predict_proba(new) / 3
        decided = decider_of(held_out, labels).decide(mean, None, 0.1)
        broken += true_error(decided, truth) > 0.1
        shares.append((decided >= 0).mean())
    assert broken <= 0.05 * runs
    assert np.mean(shares) > 0.4


@pytest.mark.parametrize(
    ("data", "max_error", "share"), [("cifar10", 0.02, 0.79), ("cifar100", 0.05, 0.38)]
)
def test_it_decides_most_of_what_could_be_on_public_data(data, max_error, share):
    with np.load(shared_file(f"data/{data}_softmax.npz")) as file:
        labels, probabilities = sorted((file[key] for key in file.files), key=lambda a: a.size)[-2:]
    random, shares = np.random.default_rng(0), []
    for _ in range(100):
        rows = random.choice(len(labels), 2000, replace=False)
        decider = decider_of(probabilities[rows].astype(float), labels[rows])
        shares.append(decider.rule(max_error).guarantee.expected_share)
    assert np.mean(shares) > share
