"""Coverage and set size on data whose true probabilities are known."""

import functools
import itertools

import numpy as np
import pytest

from coverset.conformal import Calibration, Score, assign_folds, guarantees
from coverset.conformal.randomization import hashed_u

ALPHA, N, N_NEW, N_CLASSES, REPETITIONS = 0.2, 120, 60, 4, 100
CENTRES = 1.6 * np.eye(N_CLASSES)
SCORES = {"aps": Score(), "lac": Score("lac"), "raps": Score("raps", 0.05, 1)}


def draw(random, n):
    labels = random.integers(N_CLASSES, size=n)
    return CENTRES[labels] + random.normal(size=(n, N_CLASSES)), labels


def posterior(features, centres):
    """(models, rows, classes) for unit Gaussians around centres (models, classes, features)."""
    logits = features @ centres.transpose(0, 2, 1) - (centres**2).sum(axis=2)[:, None] / 2
    return np.exp(logits) / np.exp(logits).sum(axis=2, keepdims=True)


def fit(features, labels, training):
    """Class means for each row of the (models, rows) mask `training`."""
    weights = training[:, None, :] & (labels == np.arange(N_CLASSES)[:, None])
    return weights @ features / weights.sum(axis=2, keepdims=True).clip(1)


def u_of(features, randomization, random, seed):
    if randomization == "hashed":
        return hashed_u(features[:, 0].copy().view(np.uint64), seed)
    return random.random(len(features)) if randomization == "fresh" else np.ones(len(features))


@functools.cache
def experiment(method, seed):
    random = np.random.default_rng(seed)
    (features, labels), (new, new_labels) = draw(random, N), draw(random, N_NEW)
    if method == "split":
        folds, centres = np.zeros(N, int), fit(*draw(random, N), np.ones((1, N), bool))
    else:
        folds = assign_folds(N, 6 if method == "cv_plus" else N, seed)
        centres = fit(features, labels, folds != np.arange(folds.max() + 1)[:, None])
    held_out = posterior(features, centres)[folds, np.arange(N)]
    return features, labels, folds, held_out, new, new_labels, posterior(new, centres)


@functools.cache
def oracle_size(name, randomization):
    """The mean size with the true probabilities and an exact quantile."""
    random = np.random.default_rng(0)
    features, labels = draw(random, 50_000)
    u = u_of(features, randomization, random, 0)
    scores = SCORES[name].plausibilities(posterior(features, CENTRES[None])[0], u)
    cutoff = np.quantile(scores[np.arange(len(labels)), labels], ALPHA)
    return (scores >= cutoff - 1e-9).sum(axis=1).mean()


@pytest.mark.parametrize(
    ("method", "scope", "name", "randomization"),
    list(
        itertools.product(
            ["split", "cv_plus", "jackknife_plus", "jackknife_minmax"],
            ["marginal", "label", "label_max", "group"],
            SCORES,
            ["hashed", "fresh", "none"],
        )
    ),
)
def test_coverage_and_size(method, scope, name, randomization):
    score, random = SCORES[name], np.random.default_rng(1)
    covered, sizes, strata = [], [], []
    for seed in range(REPETITIONS):
        features, labels, folds, held_out, new, new_labels, predicted = experiment(method, seed)
        groups, new_groups = (features[:, 0] > 0.4).astype(int), (new[:, 0] > 0.4).astype(int)
        calibration = Calibration(
            score.of_true_labels(held_out, labels, u_of(features, randomization, random, seed)),
            N_CLASSES,
            score,
            method=method,
            scope=scope,
            folds=None if method == "split" else folds,
            strata={"marginal": None, "group": groups}.get(scope, labels),
        )
        u = u_of(new, randomization, random, seed)
        sets = calibration.predict(predicted, u, ALPHA, groups=new_groups, allow_empty=True)
        covered.append(sets.as_mask()[np.arange(N_NEW), new_labels])
        sizes.append(sets.sizes)
        strata.append({"marginal": 0 * new_labels, "group": new_groups}.get(scope, new_labels))
    covered, strata = np.concatenate(covered), np.concatenate(strata)

    # Three standard errors, from the calibrations' and the new rows' sampling together.
    def margin(share):
        return 3 * np.sqrt(ALPHA * (1 - ALPHA) / (REPETITIONS * share) * (1 / N + 1 / N_NEW))

    for stratum in np.unique(strata):
        within = strata == stratum
        assert covered[within].mean() >= 1 - ALPHA - margin(within.mean())

    tied = randomization == "none" and name != "lac"
    if method == "split" and scope != "label_max" and not tied:
        n_strata = len(np.unique(strata))
        assert covered.mean() <= 1 - ALPHA + n_strata / (N + 1) + margin(1)
    # Strata cost size, and the two rules that take a maximum cost more.
    allowance = 1.12 + {"marginal": 0, "label_max": 0.4}.get(scope, 0.13)
    allowance += 0.15 * (method == "jackknife_minmax")
    assert 0.9 < np.mean(sizes) / oracle_size(name, randomization) < allowance


@pytest.mark.parametrize(("n", "alpha"), [(9, 0.1), (14, 0.1), (50, 0.25)])
def test_split_coverage_lies_between_its_exact_bounds(n, alpha):
    random = np.random.default_rng(n)
    # With uniform scores, a threshold is its own true coverage.
    coverage = [Calibration(random.random(n), 2, Score()).threshold(alpha) for _ in range(4000)]
    assert 1 - alpha - 0.004 <= np.mean(coverage) <= 1 - alpha + 1 / (n + 1) + 0.004


@pytest.mark.parametrize("alpha", [0.1, 0.25])
@pytest.mark.parametrize("confidence", [0.3, 0.9])
def test_confidence_holds_for_single_calibrations_in_each_stratum(alpha, confidence):
    random = np.random.default_rng(0)
    strata = np.repeat([0, 1], [100, 400])
    options = {"scope": "label", "strata": strata, "confidence": confidence}
    calibrations = [Calibration(random.random(500), 2, Score(), **options) for _ in range(1500)]
    coverage = np.array([1 - each.cutoffs(alpha) for each in calibrations])
    reached = (coverage >= 1 - alpha).mean(axis=0)
    assert (reached >= confidence - 0.025).all()
    assert (reached <= max(confidence + 0.065, 0.64)).all()
    assert (calibrations[0].ranks(alpha) >= [guarantees.rank(n, alpha) for n in (100, 400)]).all()
    floor = calibrations[0].coverage_floor(alpha, 0.95)
    assert (coverage >= floor).mean(axis=0).min() == pytest.approx(0.95, abs=0.02)


def test_rows_needed_is_where_the_rank_first_fits():
    for alpha, confidence in itertools.product([0.01, 0.1, 0.45], [None, 0.5, 0.95]):
        n = guarantees.rows_needed(alpha, confidence)
        assert guarantees.rank(n, alpha, confidence) <= n
        assert guarantees.rank(n - 1, alpha, confidence) > n - 1


def test_hashed_u_covers_with_only_four_distinct_rows():
    truth = np.array([[0.7, 0.2, 0.1], [0.4, 0.35, 0.25], [0.05, 0.9, 0.05], [0.2, 0.2, 0.6]])
    coverage = []
    for seed in range(200):
        random = np.random.default_rng(seed)
        u = hashed_u(np.arange(4, dtype=np.uint64), seed)
        rows = random.integers(4, size=500)
        labels = (random.random((500, 1)) > truth[rows].cumsum(axis=1)).sum(axis=1)
        scores = Score().of_true_labels(truth[rows], labels, u[rows])
        sets = Calibration(scores, 3, Score()).predict(truth[None], u, 0.1)
        coverage.append((sets.as_mask() * truth).sum() / 4)
    assert np.mean(coverage) >= 0.9
    assert min(coverage) >= 0.86
