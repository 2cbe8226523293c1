"""Weights that make calibration rows stand for unlabelled rows of another population."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from coverset.arrays import Bools, Floats, Ints
from coverset.conformal import guarantees
from coverset.conformal.options import check_name
from coverset.conformal.weighting import effective_rows
from coverset.errors import TooFewRows

Shift = Literal["label", "covariate"]

FEWEST_TARGET_ROWS = 20
_FEWEST_EFFECTIVE_ROWS = 50
# The share of the target that the calibration rows may fail to stand for, whatever α is.
_STRAY_SHARE = 0.05
_FOLDS, _MOST_ROWS_FITTED, _MOST_CELLS_FITTED = 3, 10_000, 2**21
_MOST_DEVIATIONS = 4
_REMEDY = "Label some of the target's rows, and calibrate on those."


@dataclass(frozen=True)
class Target:
    """Unlabelled rows as they now come."""

    shift: Shift
    # (target rows, classes), logits if the calibration's are.
    probabilities: Floats
    # For `covariate`: columns of numbers, of the calibration rows and then the target's. NaN is
    # missing. Without them, the probabilities serve.
    features: Floats | None = None

    def __post_init__(self) -> None:
        check_name("shift", self.shift, Shift)
        if (n := len(self.probabilities)) < FEWEST_TARGET_ROWS:
            raise TooFewRows(
                f"A target needs at least {FEWEST_TARGET_ROWS} rows, and this has {n}."
            )


def estimate_weights(
    target: Target, own: Floats, labels: Ints, theirs: Floats, alpha: float, seed: int
) -> Floats:
    """`own` and `theirs` are the probabilities of the calibration rows and of the target's."""
    if theirs.shape[1:] != own.shape[1:]:
        raise ValueError(f"The target's probabilities must have {own.shape[1]} columns")
    if target.shift == "label":
        weights, stray = _by_label(own, labels, theirs)
        cause = "no mix of the calibration's classes explains {:.0%} of the model's outputs on it"
    else:
        both = np.concatenate([own, theirs])
        columns = both if target.features is None else target.features
        weights, stray = _by_odds(columns, both, len(own), seed)
        cause = "{:.0%} of its rows are unlike any calibration row"
    # Even among like rows, a few in n lie beyond all the others.
    if not weights.any() or stray > max(alpha, _STRAY_SHARE) + 3 / len(own):
        raise TooFewRows(f"The target is too far away: {cause.format(stray)}. {_REMEDY}")
    return weights


def require_effective_rows(weights: Floats, alpha: float) -> None:
    n, effective = len(weights), effective_rows(weights)
    keeps_all = weights.sum() < guarantees.rows_needed(alpha) * weights.max()
    if keeps_all or effective < min(_FEWEST_EFFECTIVE_ROWS, n / 2):
        raise TooFewRows(
            f"The target is too far away: reweighed to it, the {n:,} rows count for only "
            f"{effective:.0f}, too few for alpha {alpha:g}. {_REMEDY}"
        )


def _by_label(own: Floats, labels: Ints, theirs: Floats) -> tuple[Floats, float]:
    """Each row's weight, and the share of the target's mean probabilities left unexplained."""
    from scipy.optimize import nnls

    counts = np.bincount(labels, minlength=own.shape[1])
    sums = np.zeros((len(counts), len(counts)))
    np.add.at(sums, labels, own)
    sizes, mean = np.maximum(counts, 1), theirs.mean(axis=0)
    confusion = (sums / sizes[:, None]).T
    shares = nnls(confusion, mean, maxiter=30 * len(counts))[0]
    unexplained = np.maximum(mean - confusion @ shares, 0).sum()
    return (shares / sizes * len(labels))[labels], float(unexplained)


def _by_odds(columns: Floats, probabilities: Floats, n: int, seed: int) -> tuple[Floats, float]:
    """The weights of the first n rows, and the share of the others that would outweigh them all.

    Where the two do not overlap, the weights are all tiny, so their spread alone cannot tell.
    """
    from threadpoolctl import threadpool_limits

    # How sure the model is bears most on coverage, and is hard to learn from the columns.
    features = _standardised(np.column_stack([probabilities.max(axis=1), columns]))
    is_target, random = np.arange(len(features)) >= n, np.random.default_rng(seed)
    sides = random.permutation(n), n + random.permutation(len(features) - n)
    most = int(np.clip(_MOST_CELLS_FITTED // features.shape[1], 500, _MOST_ROWS_FITTED))
    logits = np.empty((len(features), 2))
    for fold in range(_FOLDS):
        held = np.concatenate([side[fold::_FOLDS] for side in sides])
        rest = np.concatenate([np.delete(side, np.s_[fold::_FOLDS])[:most] for side in sides])
        learners = _learners(features.shape[1])
        with threadpool_limits(1, "openmp"):
            for at, learn in enumerate(learners):
                logits[held, at] = learn(features[rest], is_target[rest], features[held])
    blended = _blend(logits, is_target)
    highest = blended[:n].max()
    return np.exp(blended[:n] - highest), float((blended[n:] > highest).mean())


def _standardised(values: Floats) -> Floats:
    """With a missing cell at the mean, and a column more for each that has any."""
    missing = np.isnan(values)
    present = np.maximum((~missing).sum(axis=0), 1)
    centred = np.where(missing, 0, values - np.nansum(values, axis=0) / present)
    centred = np.column_stack([centred, missing[:, missing.any(axis=0)]])
    spread = centred.std(axis=0)
    scaled: Floats = centred / np.where(spread > 0, spread, 1)
    return scaled


def _learners(width: int) -> list[Callable[[Floats, Bools, Floats], Floats]]:
    """A line finds a small move in many columns, and trees any move in a few."""
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.linear_model import LogisticRegression

    def line(rows: Floats, is_target: Bools, new: Floats) -> Floats:
        rows, new = (each.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS) for each in (rows, new))
        model = LogisticRegression(C=1 / width, max_iter=1000).fit(rows, is_target)
        return np.asarray(model.decision_function(new))

    def trees(rows: Floats, is_target: Bools, new: Floats) -> Floats:
        model = HistGradientBoostingClassifier(
            max_iter=40,
            learning_rate=0.15,
            max_depth=2,
            max_bins=63,
            l2_regularization=5,
            min_samples_leaf=10,
            early_stopping=False,
        )
        return np.asarray(model.fit(rows, is_target).decision_function(new))

    return [line, trees]


def _blend(logits: Floats, is_target: Bools) -> Floats:
    """The best sum with no negative factor. A learner that found only noise gets none."""
    from scipy.optimize import minimize
    from scipy.special import expit

    design = np.column_stack([logits - logits.mean(axis=0), np.ones(len(logits))])

    def loss(factors: Floats) -> tuple[float, Floats]:
        odds, ridge = design @ factors, np.append(factors[:-1], 0)
        value = (np.logaddexp(0, odds) - is_target * odds).sum() + ridge @ ridge / 2
        return value, design.T @ (expit(odds) - is_target) + ridge

    bounds = [(0, None)] * logits.shape[1] + [(None, None)]
    best = minimize(loss, np.zeros(design.shape[1]), jac=True, method="L-BFGS-B", bounds=bounds)
    blended: Floats = design @ best.x
    return blended
