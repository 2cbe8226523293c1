"""Coverage and set size on data whose true probabilities are known.

Each bound is a theorem's or the definition's, give or take `Z` standard errors of the simulation.
"""

import functools
import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import beta

from coverset.conformal import Calibration, Score, assign_folds, guarantees
from coverset.conformal.randomization import hashed_u

Z = 3
ALPHA, N, N_NEW, N_CLASSES, REPETITIONS = 0.2, 120, 60, 4, 100
# The repetitions whose sets are compared with the definition, which is slow.
COMPARED = 15
CENTRES = 1.6 * np.eye(N_CLASSES)
SCORES = {
    "aps": Score(),
    "lac": Score("lac"),
    "raps": Score("raps", 0.05, 1),
    "saps": Score("saps"),
    "top_k": Score("top_k"),
}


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
def least_rank(n, alpha):
    """⌈(1 − α)(n + 1)⌉, in exact arithmetic."""
    return math.ceil((1 - Fraction(str(alpha))) * (n + 1))


def of_every_label(score, probabilities, u):
    """1 − E, in the shape of `probabilities`: (models, rows, classes)."""
    rows, u = np.concatenate(probabilities), np.tile(u, len(probabilities))
    each = [score.of_true_labels(rows, np.full(len(u), y), u) for y in range(rows.shape[1])]
    return np.stack(each, axis=1).reshape(probabilities.shape)


def mask_of(sets, n_rows, n_classes):
    return np.stack([sets.cover(np.full(n_rows, y)) for y in range(n_classes)], axis=1)


@functools.lru_cache(maxsize=REPETITIONS)
def scored(method, name, randomization, seed):
    """The calibration scores, the new rows' u, and each model's scores of them if compared."""
    features, labels, _, held_out, new, _, predicted = experiment(method, seed)
    random = np.random.default_rng([1, seed])
    u, new_u = (u_of(rows, randomization, random, seed) for rows in (features, new))
    score = SCORES[name]
    new_scores = of_every_label(score, predicted, new_u) if seed < COMPARED else None
    return score.of_true_labels(held_out, labels, u), new_u, new_scores


def defined_sets(scores, rivals, strata, scope, new_strata, alpha):
    """The definition: a label stays while fewer than `least_rank` rows of a stratum beat it.

    `rivals` holds the new rows' scores that each calibration row is compared with. Scores
    within 1e-9 of each other, relatively, are tied.
    """
    beaten = scores[:, None, None] > rivals + 1e-9 * np.abs(rivals)
    members = [beaten[strata == each] for each in range(strata.max() + 1)]
    kept = np.array([rows.sum(axis=0) < least_rank(len(rows), alpha) for rows in members])
    if scope == "label":
        return kept.diagonal(axis1=0, axis2=2)
    return kept[new_strata, np.arange(len(new_strata))] if scope == "group" else kept.any(axis=0)


@pytest.mark.parametrize(
    ("name", "randomization", "method", "scope"),
    list(
        itertools.product(
            SCORES,
            ["hashed", "fresh", "none"],
            ["split", "cv_plus", "jackknife_plus", "jackknife_minmax"],
            ["marginal", "label", "label_max", "group"],
        )
    ),
)
def test_coverage_and_size(name, randomization, method, scope):
    # The two jackknives share their models.
    fitted = method.replace("minmax", "plus")
    covered, strata, tied = [], [], False
    for seed in range(REPETITIONS):
        features, labels, folds, _, new, new_labels, predicted = experiment(fitted, seed)
        scores, u, new_scores = scored(fitted, name, randomization, seed)
        own, new_strata = (
            {"marginal": 0 * y, "group": (x[:, 0] > 0.4).astype(int)}.get(scope, y)
            for x, y in ((features, labels), (new, new_labels))
        )
        calibration = Calibration(
            scores,
            N_CLASSES,
            SCORES[name],
            method=method,
            scope=scope,
            folds=None if method == "split" else folds,
            strata=None if scope == "marginal" else own,
        )
        groups = new_strata if scope == "group" else None
        sets = calibration.predict(predicted, u, ALPHA, groups=groups, allow_empty=True)
        if seed < COMPARED:
            # Size needs no tolerance: no set may be larger or smaller than the definition's.
            rivals = new_scores.max(axis=0) if method == "jackknife_minmax" else new_scores[folds]
            expected = defined_sets(scores, rivals, own, scope, new_strata, ALPHA)
            assert np.array_equal(mask_of(sets, N_NEW, N_CLASSES), expected)
        covered.append(sets.cover(new_labels))
        strata.append(new_strata)
        tied |= randomization == "none" and len(np.unique(scores)) < N
    covered, strata = np.concatenate(covered), np.concatenate(strata)

    # The calibration rows and the new rows each add the variance of a binomial share.
    def margin(share):
        return Z * np.sqrt(ALPHA * (1 - ALPHA) / (REPETITIONS * share) * (1 / N + 1 / N_NEW))

    # The target. For CV+ and jackknife+ it is more than the theorem's 1 − 2α.
    for stratum in np.unique(strata):
        within = strata == stratum
        assert covered[within].mean() >= 1 - ALPHA - margin(within.mean())

    # Without ties, split exceeds it by at most 1 / (n + 1) in a stratum of n rows.
    if method == "split" and scope != "label_max" and not tied:
        n_strata = len(np.unique(strata))
        assert covered.mean() <= 1 - ALPHA + n_strata / (N + 1) + margin(1)


def true_coverages(random, sizes, alpha, repetitions, **options):
    """Coverages and ranks, (repetitions, strata), of split on `sizes` rows of each label.

    The scores are uniform, so a stratum's threshold is its true coverage. With the threshold at
    rank k of n, that follows Beta(k, n + 1 − k).
    """
    score, labels = Score("lac"), np.repeat(np.arange(len(sizes)), sizes)
    if len(sizes) > 1:
        options |= {"scope": "label", "strata": labels}
    starts, u = np.cumsum(sizes) - sizes, np.ones(len(labels))
    own = random.random((repetitions, len(labels)))
    kept = []
    for scores, rows in zip(own, np.abs(np.eye(2)[1 - labels] - own[..., None]), strict=True):
        sets = Calibration(scores, 2, score, **options).predict(
            rows[None], u, alpha, allow_empty=True
        )
        kept.append(sets.cover(labels))
    ranks = np.add.reduceat(kept, starts, axis=1)
    return np.maximum.reduceat((1 - own) * kept, starts, axis=1), ranks


@pytest.mark.parametrize(("n", "alpha"), [(9, 0.1), (14, 0.1), (50, 0.25)])
def test_split_coverage_lies_between_its_exact_bounds(n, alpha):
    coverage, ranks = true_coverages(np.random.default_rng(n), [n], alpha, 4000)
    k = least_rank(n, alpha)
    assert (ranks == k).all()
    margin = Z * beta.std(k, n + 1 - k) / np.sqrt(len(coverage))
    assert 1 - alpha - margin <= coverage.mean() <= 1 - alpha + 1 / (n + 1) + margin


@pytest.mark.parametrize("alpha", [0.1, 0.25])
@pytest.mark.parametrize("confidence", [0.3, 0.9])
def test_confidence_holds_for_single_calibrations_in_each_stratum(alpha, confidence):
    sizes, random = [100, 400], np.random.default_rng(0)
    coverages, ranks = true_coverages(random, sizes, alpha, 1500, confidence=confidence)

    def share_near(chance):
        return pytest.approx(chance, abs=Z * np.sqrt(chance * (1 - chance) / len(coverages)))

    for n, coverage, rank in zip(sizes, coverages.T, ranks.T, strict=True):
        # The lowest rank that gives both the usual guarantee and the confidence.
        chances = {k: beta.sf(1 - alpha, k, n + 1 - k) for k in range(least_rank(n, alpha), n + 1)}
        k = min(k for k, chance in chances.items() if chance >= confidence)
        assert (rank == k).all()
        assert (coverage >= 1 - alpha).mean() == share_near(chances[k])

    strata = np.repeat([0, 1], sizes)
    options = {"scope": "label", "strata": strata, "confidence": confidence}
    floor = Calibration(random.random(500), 2, Score(), **options).coverage_floor(alpha, 0.95)
    assert (coverages >= floor).mean(axis=0).min() == share_near(0.95)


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
        sets = mask_of(Calibration(scores, 3, Score()).predict(truth[None], u, 0.1), 4, 3)
        rivals = of_every_label(Score(), truth[None], u)
        expected = defined_sets(scores, rivals, 0 * rows, "marginal", None, 0.1)
        # An empty set gets the top label.
        assert np.array_equal(sets, expected | (truth == truth.max(axis=1, keepdims=True)))
        coverage.append((sets * truth).sum() / 4)
    # Ties can only raise a calibration's coverage above its Beta law, whose mean is at least 1 − α.
    assert np.mean(coverage) >= 0.9
    # So, by the union bound, the least of them falls below this less than once in a hundred.
    k = least_rank(500, 0.1)
    assert min(coverage) >= beta.ppf(0.01 / len(coverage), k, 501 - k)
