"""The one counting rule behind every method and scope.

A label stays in the set while fewer than `rank` calibration scores lie strictly below its own.
"""

import numpy as np

from coverset.arrays import Bools, Floats, Ints, kernel
from coverset.conformal.scores import ScoreTerms, rank_labels, score_row

# Which strata's rows are counted for a label.
ROW_STRATUM, OWN_LABEL, ANY_LABEL = 0, 1, 2

# BLAS gives a row different last bits alone and in a batch, so scores this close are tied.
TIE_TOLERANCE = 1e-9


@kernel
def _count_below(scores: Floats, start: int, stop: int, plausibility: float) -> int:
    """How many of scores[start:stop], which are E − 1 in rising order, beat the candidate."""
    bound = -(plausibility + TIE_TOLERANCE * abs(plausibility))
    low, length = start, stop - start
    if length == 0:
        return 0
    while length > 1:
        half = length >> 1
        low += half * (scores[low + half - 1] < bound)
        length -= half
    return low - start + int(scores[low] < bound)


@kernel
def _average_row(probabilities: Floats, row: int, out: Floats) -> None:
    n_models, _, n_classes = probabilities.shape
    for label in range(n_classes):
        total = 0.0
        for model in range(n_models):
            total += probabilities[model, row, label]
        out[label] = total / n_models


@kernel
def average_models(probabilities: Floats) -> Floats:
    """The mean over (models, rows, classes), summed in one order whatever the batch."""
    out = np.empty(probabilities.shape[1:])
    for row in range(len(out)):
        _average_row(probabilities, row, out[row])
    return out


def mean_of(probabilities: Floats) -> Floats:
    """`average_models`, with no copy of a single model's."""
    return probabilities[0] if len(probabilities) == 1 else average_models(probabilities)


@kernel
def decide(
    probabilities: Floats,
    u: Floats,
    strata: Ints,
    terms: ScoreTerms,
    given: Floats,
    scores: Floats,
    starts: Ints,
    weighted_p_values: Floats,
    ranks: Ints,
    counted: int,
    allow_empty: bool,
    with_p_values: bool,
) -> tuple[Ints, Ints, Floats, Bools]:
    """Return the fields of `Sets`.

    `probabilities` is (models, rows, classes). The scores of stratum s and model k lie in
    scores[starts[s, k]:starts[s, k + 1]]. Where `starts` pools all models in one run, a label is
    judged by the model that likes it best. `strata` holds each row's stratum, and puts all in
    stratum 0 if it is empty; for `OWN_LABEL`, it holds each label's.
    Unless `given` is empty, it holds the plausibilities, in place of those that `terms` describe.
    Weights come in through `ranks`, and `weighted_p_values`, which is empty without them.
    """
    n_models, n_rows, n_classes = probabilities.shape
    n_runs = starts.shape[1] - 1
    members = np.empty(n_rows * n_classes, np.int64)
    sizes = np.zeros(n_rows, np.int64)
    p_values = np.zeros((n_rows if with_p_values else 0, n_classes))
    padded = np.zeros(n_rows, np.bool_)
    plausibility = np.empty((n_models, n_classes))
    mean = np.empty(n_classes)
    order = np.empty(n_classes, np.int64)
    # One model's scores rise along its ranking, so the first label left out ends the set.
    nested = n_models == 1 and counted != OWN_LABEL and not with_p_values and not len(given)
    filled = 0
    for row in range(n_rows):
        for model in range(n_models):
            rank_labels(probabilities[model, row], order)
            score_row(probabilities[model, row], order, u[row], terms, plausibility[model])
            for label in range(n_classes if len(given) else 0):
                plausibility[model, label] = given[model, row, label]
        if n_models > 1:
            _average_row(probabilities, row, mean)
            rank_labels(mean, order)
        for model in range(n_runs, n_models):
            for label in range(n_classes):
                plausibility[0, label] = max(plausibility[0, label], plausibility[model, label])

        for place in range(n_classes):
            label = int(order[place])
            if counted == ANY_LABEL:
                first, last = 0, n_classes - 1
            elif counted == OWN_LABEL:
                first = last = strata[label]
            else:
                first = last = strata[row] if len(strata) else 0
            keep = False
            for stratum in range(first, last + 1):
                count = 0
                for run in range(n_runs):
                    start, stop = starts[stratum, run], starts[stratum, run + 1]
                    count += _count_below(scores, start, stop, plausibility[run, label])
                keep |= count < ranks[stratum]
                if with_p_values:
                    n = starts[stratum, n_runs] - starts[stratum, 0]
                    p_value = (n + 1 - count) / (n + 1)
                    if len(weighted_p_values):
                        p_value = weighted_p_values[starts[stratum, 0] + stratum + count]
                    p_values[row, label] = max(p_values[row, label], p_value)
                elif keep:
                    break
            if keep:
                members[filled + sizes[row]] = label
                sizes[row] += 1
            elif nested:
                break
        if sizes[row] == 0 and not allow_empty:
            members[filled] = order[0]
            sizes[row], padded[row] = 1, True
        filled += sizes[row]
    return members[:filled].copy(), sizes, p_values, padded
