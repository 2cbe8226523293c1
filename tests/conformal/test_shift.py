"""The weighted rule against a plain loop, and the estimated weights by simulation."""

from fractions import Fraction

import numpy as np
import pytest

from benchmarks.shift import clusters, draw_labels, multinomial, trial
from coverset.conformal import Calibration, CalibrationSpec, Calibrator, Score, Target
from coverset.errors import InvalidInput, TooFewRows
from tests.conformal import definitions

SCOPES = ["marginal", "label", "label_max", "group", "difficulty"]


def labelled(n, seed):
    random = np.random.default_rng(seed)
    rows = random.dirichlet(np.full(3, 0.5), n)
    return rows, draw_labels(rows, random), random.integers(2, size=n)


def plain_loop(stratum, candidate, alpha):
    """`stratum` holds (score, weight). Whether the label stays, and its p-value."""
    if not any(weight for _, weight in stratum):
        return True, 1
    total = sum(weight for _, weight in stratum) + max(weight for _, weight in stratum)
    below = sum(weight for score, weight in stratum if score < candidate)
    return below < (1 - Fraction(str(alpha))) * total, float(1 - below / total)


@pytest.mark.parametrize("scope", SCOPES[:4])
@pytest.mark.parametrize("seed", range(4))
def test_the_rule_is_that_of_a_plain_loop(scope, seed):
    rows, labels, groups = labelled(60, seed)
    new, _, new_groups = labelled(15, seed + 100)
    # Eighths tie, and add up exactly.
    rows, new = (np.round(each * 8) / 8 for each in (rows, new))
    weights = np.random.default_rng(seed).choice([0, 0.25, 0.5, 1, 4], 60)
    strata = {"marginal": None, "group": groups}.get(scope, labels)
    calibration = Calibration(
        rows[np.arange(60), labels], 3, Score("lac"), scope=scope, strata=strata, weights=weights
    )
    scored = [
        (definitions.score(row, label, 1, "lac"), Fraction(weight))
        for row, label, weight in zip(rows, labels, weights, strict=True)
    ]
    parts = [
        [each for at, each in enumerate(scored) if strata is None or strata[at] == part]
        for part in range(3)
    ]
    for alpha in (0.05, 0.25, 0.45):
        options = {"groups": new_groups, "allow_empty": True, "check_input": False}
        sets = calibration.predict(new[None], np.ones(15), alpha, p_values=True, **options)
        quick = calibration.predict(new[None], np.ones(15), alpha, **options)
        assert quick.as_lists() == sets.as_lists()
        for at, label in np.ndindex(15, 3):
            counted = {"label_max": range(3), "group": [new_groups[at]]}.get(scope, [label])
            candidate = definitions.score(new[at], label, 1, "lac")
            kept, p_values = zip(
                *(plain_loop(parts[s], candidate, alpha) for s in counted), strict=True
            )
            assert sets.as_mask()[at, label] == any(kept)
            assert sets.p_values[at, label] == pytest.approx(max(p_values))


@pytest.mark.parametrize("scope", SCOPES)
def test_equal_weights_change_no_bit_and_any_weights_are_restored(scope):
    (rows, labels, groups), (new, _, new_groups) = labelled(399, 0), labelled(200, 1)
    spec = CalibrationSpec(scope=scope, max_error=0.3)

    def answers(calibrator):
        sets = [
            calibrator.predict(new, alpha, groups=new_groups, p_values=True)
            for alpha in (0.1, 0.45, 0.001)
        ]
        decisions = calibrator.decide(new, groups=new_groups).labels
        return [part.tobytes() for each in sets for part in (*each, decisions)]

    plain = answers(spec.fit(rows, labels, groups=groups))
    assert answers(spec.fit(rows, labels, groups=groups, weights=np.full(399, 0.1))) == plain
    fitted = spec.fit(rows, labels, groups=groups, weights=1 / rows.max(axis=1) ** 2)
    arrays = {name: each for name, each in fitted.arrays.items() if each is not None}
    assert (
        answers(Calibrator.restore(spec, fitted.fit, arrays, range(3))) == answers(fitted) != plain
    )
    assert fitted.guarantee().proven is fitted.fit.coverage_floor is None
    assert not fitted.decide(new, groups=new_groups).guarantee.proven


def test_decisions_follow_the_weights():
    """The model errs on a kind of row that is rare in the calibration, and common since."""
    random = np.random.default_rng(0)
    tops, tricky = random.uniform(0.6, 1, 20_000), random.random(20_000) < 0.05
    rows, labels = np.column_stack([tops, 1 - tops]), 1 * (tricky & (random.random(20_000) < 0.5))
    spec = CalibrationSpec(max_error=0.05)
    assert spec.fit(rows, labels).decide(rows).guarantee.expected_share > 0.9
    reweighed = spec.fit(rows, labels, weights=np.where(tricky, 19, 1))
    assert reweighed.decide(rows).guarantee.expected_share == 0


def simulate(model, *case, runs):
    """Mean coverage, size and effective rows: plain, reweighed, and on the target's labels."""
    return np.mean([trial(model(np.random.default_rng(seed)), *case) for seed in range(runs)], 0)


def test_a_label_shift_is_repaired():
    plain, reweighed, ideal = simulate(clusters, 1, 30, "label", 0.05, runs=20)
    assert plain[0] < 0.935
    assert reweighed[0] >= 0.95
    assert reweighed[1] < 1.2 * ideal[1]


@pytest.mark.slow
def test_a_covariate_shift_is_repaired_and_none_costs_nothing():
    plain, reweighed, ideal = simulate(multinomial, 0.2, 0.9, "covariate", 0.1, runs=12)
    assert plain[0] < 0.83
    assert reweighed[0] >= 0.895
    assert reweighed[1] < 1.1 * ideal[1]
    plain, reweighed, _ = simulate(multinomial, 0.2, 0.2, "covariate", 0.1, runs=4)
    assert reweighed[1] < 1.02 * plain[1]
    assert reweighed[2] > 1900


def test_a_target_too_far_away_is_refused():
    (rows, labels, _), (new, _, _) = labelled(300, 0), labelled(300, 1)
    apart = np.append(np.linspace(0, 1, 300), np.linspace(2, 3, 300))[:, None]
    with pytest.raises(TooFewRows, match="too far away"):
        CalibrationSpec().fit(rows, labels, target=Target("covariate", new, apart))
    half_apart = np.append(np.linspace(0, 1, 300), np.linspace(0.5, 1.5, 300))[:, None]
    with pytest.raises(TooFewRows, match="too far away"):
        CalibrationSpec().fit(rows, labels, target=Target("covariate", new, half_apart))
    sure = 0.85 * np.eye(3) + 0.05
    for rare in (0, 4):
        few = np.array([2] * rare + [0, 1] * 150)
        with pytest.raises(TooFewRows, match="too far away"):
            CalibrationSpec().fit(sure[few], few, target=Target("label", sure[[2] * 50]))


def test_bad_arguments_are_refused():
    rows, labels, _ = labelled(100, 0)
    for weights in (np.zeros(100), np.full(100, -1), np.full(100, np.nan), np.ones(99)):
        with pytest.raises(ValueError, match="weights"):
            CalibrationSpec().fit(rows, labels, weights=weights)
    with pytest.raises(InvalidInput, match="confidence"):
        CalibrationSpec(confidence=0.9).fit(rows, labels, target=Target("label", rows))
    with pytest.raises(TooFewRows, match="at least 20"):
        Target("label", rows[:5])
