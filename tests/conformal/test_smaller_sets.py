"""The scope difficulty, the score auto and pooled labels: by plain loops, and by simulation."""

from dataclasses import asdict

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.ensemble import ExtraTreesClassifier

from coverset.conformal import CalibrationSpec, Calibrator, assign_folds
from coverset.conformal.alternatives import alternatives, needlessly_large
from coverset.conformal.fitting import tuning_split
from coverset.conformal.strata import difficulty_edges
from coverset.conformal.tuning import AUTO_SCORES, apply_temperature, fit_temperature
from coverset.errors import InvalidInput
from tests.conformal import definitions


def draw(n, seed, n_classes=6, sharpness=1.0, prior=0.0):
    """Rows of mixed difficulty. Under a `sharpness` of 1, the model is too unsure."""
    random = np.random.default_rng(seed)
    logits = random.uniform(0.5, 6, (n, 1)) * random.normal(size=(n, n_classes)) + prior
    labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    return softmax(sharpness * logits, axis=1), labels


def restored(fitted, n_classes=6):
    arrays = {name: array for name, array in fitted.arrays.items() if array is not None}
    return Calibrator.restore(fitted.spec, fitted.fit, arrays, range(n_classes))


def several(method, n):
    n_models = {"split": 1, "cv_plus": 4}.get(method, n)
    folds = assign_folds(n, n_models, 0)
    return n_models, folds, {} if method == "split" else {"method": method, "folds": folds}


@pytest.mark.parametrize("method", ["split", "cv_plus", "jackknife_plus", "jackknife_minmax"])
def test_difficulty_equals_the_definitions(method):
    (probabilities, labels), random = draw(80, 0), np.random.default_rng(1)
    (n_models, folds, more), u, new_u = several(method, 80), random.random(80), random.random(6)
    spec = CalibrationSpec(alpha=0.25, scope="difficulty", randomization="fresh")
    fitted = spec.fit(probabilities, labels, u=u, **more)
    tuning, kept = tuning_split(spec, 80)
    tops = sorted(probabilities[tuning].max(axis=1))
    edges = [(tops[at - 1] + tops[at]) / 2 for at in (5, 10, 15)]
    assert list(fitted.fit.difficulty_edges) == edges
    assert fitted.guarantee().proven == (0.75 if method == "split" else None)

    def stratum(p):
        return sum(p.max() >= edge for edge in edges)

    scores = list(map(definitions.score, probabilities, labels, u))
    rows = [(scores[at], folds[at], labels[at], stratum(probabilities[at])) for at in kept]
    new = 0.8 * draw(6, 2)[0] + 0.2 * draw(6 * n_models, 3)[0].reshape(n_models, 6, 6)
    for calibrator in (fitted, restored(fitted)):
        sets = calibrator.predict(new, u=new_u, allow_empty=True, p_values=True)
        for at, found in enumerate(sets.as_lists()):
            own = [[definitions.score(p, y, new_u[at]) for y in range(6)] for p in new[:, at]]
            part = stratum(new[:, at].mean(axis=0))
            expected = definitions.set_and_p_values(rows, own, 0.25, method, "group", part)
            assert (set(found), sets.p_values[at].tolist()) == expected


def test_ties_and_few_rows_give_fewer_strata():
    assert difficulty_edges(np.ones(100), 5) == ()
    assert difficulty_edges(np.repeat([0.5, 0.7, 1.0], [2, 38, 60]), 5) == (0.85,)
    spec = CalibrationSpec(scope="difficulty")
    sizes = [len(spec.fit(*draw(n, 0)).strata.names) for n in (40, 120, 400)]
    assert sizes == [1, 2, 5]


@pytest.mark.parametrize("method", ["split", "cv_plus"])
def test_pooled_labels_equal_the_definitions(method):
    probabilities, labels = draw(60, 0, prior=np.array([4, -5, 4, -5, -5, 4]))
    (n_models, folds, more), random = several(method, 60), np.random.default_rng(1)
    u, new_u = random.random(60), random.random(8)
    spec = CalibrationSpec(alpha=0.2, scope="label", rare_labels="pool", randomization="fresh")
    fitted = spec.fit(probabilities, labels, u=u, **more)
    rare = [label for label in range(6) if list(labels).count(label) < 4]
    assert list(fitted.fit.pooled) == rare
    assert len(rare) > 1
    assert "labels_pooled" in [each.code for each in fitted.promise(0.2)[1]]

    scores = list(map(definitions.score, probabilities, labels, u))
    parts = ["pool" if label in rare else label for label in range(6)]
    rows = [(scores[at], folds[at], labels[at], parts[labels[at]]) for at in range(60)]
    new = draw(8 * n_models, 2)[0].reshape(n_models, 8, 6)
    for calibrator in (fitted, restored(fitted)):
        sets = calibrator.predict(new, u=new_u, allow_empty=True, p_values=True)
        for at, found in enumerate(sets.as_lists()):
            own = [[definitions.score(p, y, new_u[at]) for y in range(6)] for p in new[:, at]]
            for label, part in enumerate(parts):
                kept, p_values = definitions.set_and_p_values(rows, own, 0.2, method, "group", part)
                assert (label in found, sets.p_values[at, label]) == (
                    label in kept,
                    p_values[label],
                )


def test_pooling_needs_the_label_scope_and_is_dropped_with_it():
    with pytest.raises(InvalidInput, match="applies to the scope label"):
        CalibrationSpec().updated({"rare_labels": "pool"})
    pooled = CalibrationSpec(scope="label", rare_labels="pool")
    assert pooled.updated({"alpha": 0.2}).rare_labels == "pool"
    assert pooled.updated({"scope": "marginal"}).rare_labels is None
    assert pooled.updated({"rare_labels": "keep"}).rare_labels is None


@pytest.mark.parametrize("scope", ["marginal", "label", "label_max", "group", "difficulty"])
def test_auto_takes_the_score_whose_tuning_rows_get_the_fewest_labels(scope):
    (probabilities, labels), random = draw(400, 3, 3, sharpness=0.4), np.random.default_rng(1)
    u, groups = random.random(400), np.array([0, 1] * 200)
    spec = CalibrationSpec(alpha=0.2, scope=scope, score="auto", randomization="fresh")
    fit = spec.fit(probabilities, labels, u=u, groups=groups).fit
    tuning = tuning_split(spec, 400)[0]
    labels, u, groups = labels[tuning], u[tuning], groups[tuning]

    def total_size(choice):
        score, temperature = choice
        p = probabilities[tuning]
        p = apply_temperature(p, temperature) if temperature else p
        parts = groups
        if scope == "difficulty":
            parts = p.max(axis=1).argsort().argsort() // 16
        every = [
            [float(definitions.score(p[i], y, u[i], **asdict(score))) for y in range(3)]
            for i in range(80)
        ]
        rows = [(every[i][labels[i]], 0, labels[i], parts[i]) for i in range(80)]
        counted = "group" if scope == "difficulty" else scope
        sets = (
            definitions.set_and_p_values(rows, [every[i]], 0.2, "split", counted, parts[i])[0]
            for i in range(80)
        )
        return sum(max(1, len(each)) for each in sets)

    temperatures = [None, fit_temperature(probabilities[tuning], labels)]
    choices = [(score, each) for each in temperatures for score in AUTO_SCORES]
    assert (fit.score, fit.temperature) == min(choices, key=total_size)
    assert fit.n == 320


def simulate(spec, runs, n, **shape):
    """For each run: the calibrator, new rows and their labels, and their sets."""
    for seed in range(runs):
        calibrator = spec.fit(*draw(n, seed, **shape))
        new, labels = draw(1500, 1000 + seed, **shape)
        yield calibrator, new, labels, calibrator.predict(new, allow_empty=True)


@pytest.mark.parametrize("score", ["lac", "auto"])
def test_difficulty_covers_each_fifth_with_sets_no_larger_than_true_probabilities_give_aps(score):
    shape = {"n_classes": 30, "sharpness": 0.4}
    covered, sizes = [], []
    spec = CalibrationSpec(scope="difficulty", score=score)
    for calibrator, new, labels, sets in simulate(spec, 50, 1000, **shape):
        strata = calibrator.strata_of(calibrator.prepare(new[None]), None)
        covered.append(np.bincount(strata, sets.cover(labels)) / np.bincount(strata))
        sizes.append(sets.sizes.clip(1).mean())
    # A stratum of 160 rows covers with a deviation of 0.024, and 300 new ones add 0.017.
    assert np.mean(covered, axis=0) == pytest.approx([0.903] * 5, abs=3 * 0.03 / 50**0.5)
    assert np.mean(sizes) < 1.05 * CalibrationSpec().fit(*draw(6000, 0, 30)).profile.mean_size
    [(_, new, labels, sets)] = simulate(CalibrationSpec(score="lac"), 1, 1000, **shape)
    assert sets.cover(labels)[new.max(axis=1).argsort()[:300]].mean() < 0.86


def test_auto_covers_with_sets_about_as_small_as_the_best_score_gives():
    def means(score):
        runs = simulate(CalibrationSpec(score=score), 40, 1000, sharpness=0.5)
        return np.mean([(s.cover(y).mean(), s.sizes.clip(1).mean()) for _, _, y, s in runs], axis=0)

    (coverage, size), best = means("auto"), min(means(name)[1] for name in ("lac", "aps"))
    assert coverage == pytest.approx(0.9, abs=0.006)
    assert size < 1.03 * best


def test_pooling_keeps_the_promise_of_the_common_labels_with_smaller_sets():
    shape = {"n_classes": 20, "prior": np.repeat([7.0, 0.0], [3, 17])}
    spec, covered, sizes = CalibrationSpec(scope="label", score="lac"), [], []
    for calibrator, _, labels, sets in simulate(
        spec.updated({"rare_labels": "pool"}), 60, 250, **shape
    ):
        hits, pooled = sets.cover(labels), np.isin(labels, calibrator.fit.pooled)
        covered.append([hits[rows].mean() for rows in (*(labels == y for y in range(3)), pooled)])
        sizes.append(sets.sizes.mean())
    assert np.mean(covered, axis=0) == pytest.approx([0.905] * 4, abs=0.018)
    assert np.mean(sizes) < spec.fit(*draw(250, 0, **shape)).profile.mean_size / 3


def test_the_verdict_does_not_hold_pooled_labels_to_a_promise():
    labels = np.repeat([0, 1, 2], [400, 6, 6])
    spec = CalibrationSpec(scope="label", rare_labels="pool")
    calibrator = spec.fit(draw(412, 0, 3)[0], labels)
    new = np.repeat([0, 1, 2, 3], [4000, 50, 50, 0])
    assert calibrator.judge(0.1, new != 1, new, None).status == "ok"
    assert calibrator.judge(0.1, new != 0, new, None).strata == [0]


@pytest.mark.slow
def test_difficulty_and_auto_cover_under_cv_plus():
    covered, spec = [], CalibrationSpec(scope="difficulty", score="auto", randomization="none")
    for seed in range(30):
        (rows, labels), (new, new_labels) = draw(600, seed), draw(1000, 1000 + seed)
        folds, held_out, outputs = assign_folds(600, 5, seed), np.empty((600, 6)), []
        for fold in range(5):
            forest = ExtraTreesClassifier(20, min_samples_leaf=3, random_state=fold)
            forest.fit(rows[folds != fold], labels[folds != fold])
            held_out[folds == fold] = forest.predict_proba(rows[folds == fold])
            outputs.append(forest.predict_proba(new))
        calibrator = spec.fit(held_out, labels, method="cv_plus", folds=folds)
        strata = calibrator.strata_of(calibrator.prepare(np.array(outputs)), None)
        hits = calibrator.predict(outputs).cover(new_labels)
        covered.append(np.bincount(strata, hits) / np.bincount(strata))
    assert np.mean(covered, axis=0).min() > 0.885


def test_alternatives_and_the_warning_show_what_an_unsure_model_costs():
    random = np.random.default_rng(0)
    labels = random.integers(40, size=2500)
    unsure = softmax(1.2 * np.eye(40)[labels] + 0.3 * random.normal(size=(2500, 40)), axis=1)
    unsure = apply_temperature(unsure, 0.3)
    found = alternatives(CalibrationSpec(), unsure, labels, np.arange(800))
    by_choice = {(each.scope, each.score): each for each in found}
    best = by_choice["difficulty", "auto"]
    assert best.hard_row_coverage > max(0.84, by_choice["marginal", "lac"].hard_row_coverage)
    assert by_choice["marginal", "aps"].mean_size > 1.5 * best.mean_size

    [warning] = needlessly_large(CalibrationSpec().fit(unsure, labels), unsure, labels)
    assert '{"scope": "difficulty", "score": "auto"}' in warning.message
    sound = draw(2500, 0)
    assert needlessly_large(CalibrationSpec().fit(*sound), *sound) == ()
