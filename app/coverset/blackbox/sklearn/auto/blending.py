"""Weights for learners' scores, which set the blend's temperature too."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

from coverset.arrays import Floats, Ints
from coverset.blackbox.sklearn.steps import levelled

FLOORS = (1e-3, 1e-2, 4e-2)
_LEVELLINGS = (0.0, 0.5, 1.0)
# With fewer, the spread of a row's scores is its confidence, and little else.
_LEAST_LEVELLED_CLASSES = 5
# A learner stays if it lowers the log loss by this share: each one costs time at every request.
_LEAST_GAIN = 0.003
# The loss takes this share of labels for random. No set holds those anyway, and under the plain
# log loss they would flatten every other row's probabilities.
_STRAY_SHARE = 0.01


def fit_weights(
    scores: Sequence[Floats], labels: Ints, row_weights: Floats, prior: Floats | None = None
) -> tuple[Floats, float]:
    """The weights, none negative, of least log loss, and that loss.

    With `prior`, a score for each class, the last weight is that of the prior, and of any sign.
    """
    terms = np.stack([*scores, *([] if prior is None else [np.tile(prior, (len(labels), 1))])])
    terms -= terms.mean(axis=2, keepdims=True)
    spreads = terms.std(axis=(1, 2)) + 1e-6
    terms /= spreads[:, None, None]
    shares = row_weights / row_weights.sum()
    own = terms[:, np.arange(len(labels)), labels]
    flat, chance = terms.reshape(len(terms), -1), _STRAY_SHARE / terms.shape[2]
    # As if half a row had a random label, so that rows without an error give finite weights.
    doubt = 0.5 / len(labels)

    def loss(weights: Floats) -> tuple[float, Floats]:
        logits = (weights @ flat).reshape(terms.shape[1:])
        top = logits.max(axis=1)
        odds = np.exp(logits - top[:, None])
        totals = odds.sum(axis=1)
        log_totals = np.log(totals) + top
        explained = (1 - _STRAY_SHARE) * np.exp(weights @ own - log_totals)
        value = (doubt * log_totals - np.log(explained + chance)) @ shares
        pull = shares * explained / (explained + chance)
        expected = flat @ (odds * ((pull + doubt * shares) / totals)[:, None]).ravel()
        return value, expected - own @ pull

    start = np.where(np.arange(len(terms)) < len(scores), 1 / len(scores), 0)
    bounds = [(0, None)] * len(scores) + [(None, None)] * (prior is not None)
    best = minimize(loss, start, jac=True, bounds=bounds, method="L-BFGS-B", tol=1e-6)
    return best.x / spreads, float(best.fun)


def tempered_loss(scores: Floats, labels: Ints, row_weights: Floats) -> float:
    return fit_weights([scores], labels, row_weights)[1]


def best_floor(probabilities: Floats, labels: Ints, row_weights: Floats) -> float:
    """What to add to votes before their logarithm: how far a class without any is ruled out."""
    return min(FLOORS, key=lambda f: tempered_loss(np.log(probabilities + f), labels, row_weights))


def select(
    scores: Sequence[Floats], labels: Ints, row_weights: Floats, prior: Floats
) -> tuple[list[int], Floats, float]:
    """The learners that earn their place, their weights, and their loss."""

    def fit(chosen: list[int]) -> tuple[Floats, float]:
        return fit_weights([scores[at] for at in chosen], labels, row_weights, prior)

    kept = list(range(len(scores)))
    weights, loss = fit(kept)
    for weakest in np.argsort(weights[:-1] * [spread(each) for each in scores])[:-1].tolist():
        fewer = [at for at in kept if at != weakest]
        their_weights, their_loss = fit(fewer)
        if their_loss < loss * (1 + _LEAST_GAIN):
            kept, weights, loss = fewer, their_weights, their_loss
    return kept, weights[:-1], loss


def best_levelling(
    total: Floats, labels: Ints, row_weights: Floats, prior: Floats
) -> tuple[float, float, float]:
    """The power for `levelled` that suits a blend's scores, their gain, and the prior's weight."""
    powers = _LEVELLINGS if total.shape[1] >= _LEAST_LEVELLED_CLASSES else (0.0,)
    fits = {p: fit_weights([levelled(total, p)], labels, row_weights, prior) for p in powers}
    power = min(fits, key=lambda power: fits[power][1])
    gain, tilt = fits[power][0].tolist()
    return power, gain, tilt


def spread(scores: Floats) -> float:
    """How far apart a learner sets the classes of a row."""
    return float(np.sqrt(scores.var(axis=1).mean()))
