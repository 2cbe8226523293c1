import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coverset.conformal import Calibration, Score
from tests.conformal import definitions
from tests.shared_data import shared_file

METHODS = ["split", "cv_plus", "jackknife_plus", "jackknife_minmax"]
SCOPES = ["marginal", "label", "label_max", "group"]


def dyadic_probabilities(random, shape, n_classes):
    """Sixteenths sum exactly, and are full of ties and zeros."""
    return random.multinomial(16, random.dirichlet(np.ones(n_classes), size=shape)) / 16


@pytest.mark.parametrize("name", ["aps", "lac", "raps", "saps", "top_k"])
@pytest.mark.parametrize("scope", SCOPES)
@pytest.mark.parametrize("method", METHODS)
def test_sets_and_p_values_equal_the_definitions(method, scope, name):
    random = np.random.default_rng([METHODS.index(method), SCOPES.index(scope), len(name)])
    n, n_new, n_classes = 30, 12, 4
    n_models = {"split": 1, "cv_plus": 4}.get(method, n)
    options = {"name": name, "raps_lambda": 0.125, "raps_k": 1, "saps_lambda": 0.25}
    score = Score(**options)
    folds = random.permutation(n) % n_models
    groups, new_groups = np.arange(n) % 3, random.integers(4, size=n_new)
    probabilities = dyadic_probabilities(random, n, n_classes)
    labels = np.array([random.choice(n_classes, p=row) for row in probabilities])
    u, new_u = random.integers(9, size=n) / 8, random.integers(9, size=n_new) / 8
    new = dyadic_probabilities(random, (n_models, n_new), n_classes)

    calibration = Calibration(
        score.of_true_labels(probabilities, labels, u),
        n_classes,
        score,
        method=method,
        scope=scope,
        folds=None if method == "split" else folds,
        strata={"marginal": None, "group": groups}.get(scope, labels),
    )
    scores = [definitions.score(probabilities[i], labels[i], u[i], **options) for i in range(n)]
    rows = list(zip(scores, folds, labels, groups, strict=True))
    for row in range(n_new):
        candidates = [
            [definitions.score(p, label, new_u[row], **options) for label in range(n_classes)]
            for p in new[:, row]
        ]
        ranking = sorted(range(n_classes), key=lambda label: -new[:, row, label].sum())
        for alpha in (0.1, 0.3, 0.65):
            kept, p_values = definitions.set_and_p_values(
                rows, candidates, alpha, method, scope, new_groups[row]
            )
            expected = [label for label in ranking if label in kept]
            for with_p_values in (False, True):
                sets = calibration.predict(
                    new, new_u, alpha, groups=new_groups, allow_empty=True, p_values=with_p_values
                )
                assert sets.as_lists()[row] == expected
            assert sets.p_values[row].tolist() == p_values
            never_empty = calibration.predict(new, new_u, alpha, groups=new_groups)
            assert never_empty.as_lists()[row] == (expected or ranking[:1])


@pytest.mark.parametrize("n_classes", [2, 7, 200])
def test_scores_equal_the_definitions_for_any_number_of_classes(n_classes):
    random = np.random.default_rng(n_classes)
    probabilities, u = dyadic_probabilities(random, 3, n_classes), random.random(3)
    expected = [
        [float(definitions.score(p, label, each_u, "raps")) for label in range(n_classes)]
        for p, each_u in zip(probabilities, u, strict=True)
    ]
    scores = 1 - Score("raps").plausibilities(probabilities, u)
    np.testing.assert_allclose(scores, expected, atol=1e-12)


@pytest.mark.parametrize("index", [0, 1])
def test_scores_and_sets_equal_those_of_the_authors_code(index):
    case = json.loads(shared_file("reference_cases.json").read_text())["cases"][index]
    arrays = {key: np.array(value) for key, value in case.items() if key != "sets"}
    scores = Score().of_true_labels(arrays["probabilities"], arrays["labels"], arrays["u"])
    np.testing.assert_allclose(1 - scores, arrays["scores"], atol=1e-8)
    calibration = Calibration(scores, 4, Score(), method=case["method"], folds=arrays["fold"])
    sets = calibration.predict(
        arrays["test_probabilities"], arrays["test_u"], case["alpha"], allow_empty=True
    )
    assert [sorted(each) for each in sets.as_lists()] == [sorted(each) for each in case["sets"]]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    seed=st.integers(0, 2**32),
    n=st.integers(3, 60),
    n_models=st.integers(1, 3),
    percents=st.lists(st.integers(1, 99), min_size=2, max_size=2).map(sorted),
)
def test_sets_shrink_as_alpha_grows_and_agree_with_p_values(seed, n, n_models, percents):
    random = np.random.default_rng(seed)
    folds = {"method": "cv_plus", "folds": np.arange(n) % n_models} if n_models > 1 else {}
    calibration = Calibration(random.random(n), 5, Score(), **folds)
    new, u = random.dirichlet(np.ones(5), size=(n_models, 20)), random.random(20)
    low, high = (percent / 100 for percent in percents)
    wide = calibration.predict(new, u, low, allow_empty=True, p_values=True)
    narrow = calibration.predict(new, u, high, allow_empty=True)
    assert (wide.as_mask() >= narrow.as_mask()).all()
    assert (wide.as_mask() == (wide.p_values > low)).all()
