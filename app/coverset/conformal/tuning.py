"""Parameters fitted to labelled rows. Those rows must then stay out of the calibration scores."""

import numpy as np

from coverset.arrays import Floats, Ints, kernel
from coverset.conformal import guarantees
from coverset.conformal.options import Counted
from coverset.conformal.scores import Score

# The best temperature is 0 for rows that are all right, and infinite for rows that are all wrong.
# These bound it, in units of the usual lead of a row's first logit over its second.
_TEMPERATURE_BOUNDS = (1 / 30, 1e4)
_LARGEST_FLOOR = 1e-6
# A logit this low stands for −∞.
_MASKED = -1e38

_RAPS_PENALTIES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0)
_RAPS_FREE_RANKS = (1, 2, 3, 5)

# What `score: auto` tries. Of equally good ones, the first wins.
AUTO_SCORES = (
    Score("lac"),
    Score("aps"),
    *(Score("raps", penalty, k) for penalty in (0.01, 0.1) for k in (1, 3)),
    *(Score("saps", saps_lambda=penalty) for penalty in (0.05, 0.2)),
    Score("top_k"),
)


@kernel
def _temper_rows(outputs: Floats, exponent: float, logits: bool) -> Floats:
    out = np.empty_like(outputs)
    for row in range(len(out)):
        # Starting from the largest keeps one term at 1, so the total cannot underflow.
        largest = outputs[row].max()
        total = 0.0
        for label in range(out.shape[1]):
            own = outputs[row, label]
            term = np.exp((own - largest) * exponent) if logits else (own / largest) ** exponent
            out[row, label] = term
            total += term
        for label in range(out.shape[1]):
            out[row, label] /= total
    return out


def apply_temperature(outputs: Floats, temperature: float, *, logits: bool = False) -> Floats:
    """softmax(log p / temperature) along the last axis, from p or its logits. Zeros stay zero."""
    if not 0 < temperature < np.inf:
        raise ValueError(f"temperature must be positive and finite, not {temperature}")
    rows = np.ascontiguousarray(outputs, np.float64).reshape(-1, outputs.shape[-1])
    return _temper_rows(rows, 1 / temperature, logits).reshape(outputs.shape)


def tempered(outputs: Floats, temperature: float | None, logits: bool) -> Floats:
    """As probabilities. Those that need no temperature keep their very bits."""
    if temperature is None and not logits:
        return outputs
    return apply_temperature(outputs, temperature or 1, logits=logits)


def fit_temperature(outputs: Floats, labels: Ints, *, logits: bool = False) -> float:
    """The temperature with the least log loss on (rows, classes), whatever the logits' scale."""
    from scipy.optimize import minimize_scalar

    _require_rows(outputs, labels)
    if not logits:
        # A zero becomes the least that the model does report, which changes no ranking.
        floor = np.min(outputs, where=outputs > 0, initial=_LARGEST_FLOOR)
        outputs = np.log(np.maximum(outputs, floor), dtype=np.float64)
    behind = outputs - outputs.max(axis=1, keepdims=True)
    # Likewise for a masked logit, which would otherwise outweigh all the other rows.
    behind = np.maximum(behind, np.min(behind, where=outputs > _MASKED, initial=0) or -1)
    leads = -np.partition(behind, -2, axis=1)[:, -2]
    if not leads.any():
        return 1.0
    unit = float(np.median(leads[leads > 0]))
    behind /= unit
    mean_true_logit = behind[np.arange(len(labels)), labels].mean()

    def log_loss(log_temperature: float) -> float:
        exponent = np.exp(-log_temperature)
        totals = np.exp(exponent * behind).sum(axis=1)
        return float(np.log(totals).mean() - exponent * mean_true_logit)

    best = minimize_scalar(log_loss, bounds=np.log(_TEMPERATURE_BOUNDS), method="bounded")
    return unit * float(np.exp(best.x))


def tune_raps(probabilities: Floats, labels: Ints, u: Floats, alpha: float) -> Score:
    """The RAPS score on a grid that gives these rows the smallest sets, counting none as empty.

    Of equally good ones, the one with the mildest penalty.
    """
    _require_rows(probabilities, labels)
    n, n_classes = probabilities.shape
    order = np.argsort(-probabilities, axis=1, kind="stable")
    unpenalised = np.take_along_axis(Score("aps").plausibilities(probabilities, u), order, axis=1)
    true_places = (order == labels[:, None]).argmax(axis=1)
    threshold_place = min(guarantees.rank(n, alpha), n) - 1
    # The fewest top labels that would cover on their own.
    top_k = int(np.sort(true_places)[threshold_place]) + 1

    def total_size(score: Score) -> int:
        # On a sure row whose u is 0, only each rank's penalty is left.
        plausibilities = unpenalised + score.plausibilities(np.eye(1, n_classes), np.zeros(1))
        cutoff = -np.sort(-plausibilities[np.arange(n), true_places])[threshold_place]
        return int(np.count_nonzero(plausibilities[:, 1:] >= cutoff))

    free_ranks = sorted({*_RAPS_FREE_RANKS, top_k}, reverse=True)
    candidates = [Score("raps", penalty, k) for penalty in _RAPS_PENALTIES for k in free_ranks]
    return min(candidates, key=total_size)


def size_on_own_rows(
    plausibilities: Floats, labels: Ints, alpha: float, strata: Ints | None, counted: Counted
) -> int:
    """The labels in all the sets of these rows, if they calibrated themselves. None is empty.

    A stratum with too few of them, as the calibration need not have, takes the threshold of all.
    """
    own = plausibilities[np.arange(len(labels)), labels]

    def cutoff(values: Floats) -> float:
        return float(np.sort(values)[-min(guarantees.rank(len(values), alpha), len(values))])

    cutoffs: Floats = np.array(cutoff(own))
    if strata is not None:
        counts = np.bincount(strata, minlength=plausibilities.shape[1])
        cutoffs = np.full(len(counts), cutoffs)
        for stratum in np.flatnonzero(counts >= guarantees.rows_needed(alpha)).tolist():
            cutoffs[stratum] = cutoff(own[strata == stratum])
        if counted == "group":
            cutoffs = cutoffs[strata, None]
        elif counted == "label_max":
            cutoffs = cutoffs.min()
    return int(np.count_nonzero(plausibilities >= cutoffs, axis=1).clip(1).sum())


def _require_rows(probabilities: Floats, labels: Ints) -> None:
    if not 0 < len(labels) == len(probabilities):
        raise ValueError(
            f"Tuning needs rows with one label each, not {len(probabilities)} rows "
            f"and {len(labels)} labels"
        )
