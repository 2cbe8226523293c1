"""The plain-array API."""

import numpy as np
import pytest
from scipy.special import softmax

from coverset.conformal import CalibrationSpec, Calibrator, RowStrata, assign_folds
from coverset.errors import InvalidInput, TooFewRows
from tests.conformal import definitions


def draw(n, seed, n_classes=4):
    random = np.random.default_rng(seed)
    logits = 2 * random.normal(size=(n, n_classes))
    return softmax(logits, axis=1), (logits + random.gumbel(size=logits.shape)).argmax(axis=1)


@pytest.mark.parametrize("scope", ["marginal", "label", "label_max", "group"])
@pytest.mark.parametrize("method", ["split", "cv_plus", "jackknife_minmax"])
def test_fitted_and_restored_calibrators_equal_the_definitions(scope, method):
    (probabilities, labels), random = draw(40, 0), np.random.default_rng(1)
    n_models = {"split": 1, "cv_plus": 4}.get(method, 40)
    u, groups, folds = random.random(40), np.array(list("ab") * 20), assign_folds(40, n_models, 0)
    spec = CalibrationSpec(alpha=0.2, scope=scope, randomization="fresh")
    several = {} if method == "split" else {"method": method, "folds": folds}
    fitted = spec.fit(probabilities, labels, u=u, groups=groups, **several)
    arrays = {name: array for name, array in fitted.arrays.items() if array is not None}
    restored = Calibrator.restore(spec, fitted.fit, arrays, range(4))

    new = draw(n_models * 9, 2)[0].reshape(n_models, 9, 4)
    new_u, new_groups = random.random(9), list("abc") * 3
    scores = map(definitions.score, probabilities, labels, u)
    rows = list(zip(scores, folds, labels, groups, strict=True))
    for calibrator in (fitted, restored):
        sets = calibrator.predict(new, u=new_u, groups=new_groups, allow_empty=True, p_values=True)
        for at, found in enumerate(sets.as_lists()):
            own = [[definitions.score(p, y, new_u[at]) for y in range(4)] for p in new[:, at]]
            expected = definitions.set_and_p_values(rows, own, 0.2, method, scope, new_groups[at])
            assert (set(found), sets.p_values[at].tolist()) == expected


def test_the_defaults_cover_and_give_a_row_one_answer():
    calibrator, (new, labels) = CalibrationSpec().fit(*draw(4000, 0)), draw(8000, 1)
    sets = calibrator.predict(new, allow_empty=True)
    assert sets.cover(labels).mean() == pytest.approx(0.9, abs=0.015)
    assert calibrator.predict(new[5:6], allow_empty=True).as_lists() == sets.as_lists()[5:6]
    assert calibrator.predict(new).sizes.mean() == pytest.approx(calibrator.profile.mean_size, 0.03)
    assert (calibrator.guarantee(0.05).proven, calibrator.warnings) == (0.95, ())


def test_logits_give_the_sets_of_their_probabilities():
    (probabilities, labels), (new, _) = draw(500, 0), draw(50, 1)
    spec = CalibrationSpec(randomization="none")
    from_logits = spec.fit(np.log(probabilities) + 7, labels, logits=True).predict(np.log(new))
    assert from_logits.as_lists() == spec.fit(probabilities, labels).predict(new).as_lists()


class Margin:
    def plausibilities(self, probabilities, u):
        return probabilities - probabilities.max(axis=1, keepdims=True) + u[:, None] / 100


class Backwards:
    """Its best label is the least probable."""

    def plausibilities(self, probabilities, u):
        return -probabilities


class BySureness(RowStrata):
    def of_rows(self, probabilities, groups):
        return (probabilities.max(axis=1) > 0.6).astype(int)


@pytest.mark.parametrize("score", [Margin(), Backwards()])
def test_a_score_and_strata_of_your_own_keep_the_promise(score):
    strata, (new, labels) = BySureness(["unsure", "sure"]), draw(20_000, 1)
    calibrator = CalibrationSpec().fit(*draw(10_000, 0), score=score, strata=strata)
    covered = calibrator.predict(new, allow_empty=True).cover(labels)
    for stratum in (0, 1):
        within = strata.of_rows(new, None) == stratum
        assert covered[within].mean() == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize(
    ("mistake", "error", "named"),
    [
        (lambda: CalibrationSpec(scope="labels"), ValueError, "label_max"),
        (lambda: CalibrationSpec(alhpa=0.1), ValueError, "alhpa"),
        (lambda: CalibrationSpec(raps_k=2), InvalidInput, "raps_k"),
        (lambda: CalibrationSpec().fit(*draw(8, 0)), TooFewRows, "at least 9"),
        (lambda: CalibrationSpec(scope="group").fit(*draw(20, 0)), ValueError, "groups"),
        (lambda: CalibrationSpec().fit(*draw(20, 0), u=np.ones(20)), InvalidInput, "fresh"),
        (lambda: CalibrationSpec().fit(*draw(20, 0), method="cv_plus"), ValueError, "features"),
        (lambda: CalibrationSpec().fit(*draw(20, 0), group=[]), TypeError, "group"),
        (
            lambda: CalibrationSpec(confidence=0.5).fit([], [], method="cv_plus"),
            InvalidInput,
            "split",
        ),
        (
            lambda: CalibrationSpec().fit(*draw(20, 0)).predict(draw(2, 0, 5)[0]),
            ValueError,
            "shape",
        ),
        (
            lambda: CalibrationSpec().fit(*draw(20, 0), features=np.eye(20)).predict(draw(2, 0)[0]),
            ValueError,
            "features",
        ),
    ],
)
def test_a_mistake_is_an_error(mistake, error, named):
    with pytest.raises(error, match=named):
        mistake()
