"""Warnings about calibrations that keep their promise, but not in a useful way."""

from collections.abc import Sequence

import numpy as np

from coverset.arrays import Bools, Hashes, Ints
from coverset.conformal import Calibration, guarantees
from coverset.errors import ResultWarning, quote_some
from coverset.tables.schema import Label

_MUCH_REPEATED_SHARE = 0.05


def too_few_rows(calibration: Calibration, alpha: float, names: Sequence[object]) -> ResultWarning:
    """`names` are those of the short strata."""
    needed = guarantees.rows_needed(alpha, calibration.confidence)
    where, effect = {
        "marginal": (f"the calibration has {calibration.n}", "every set holds every label"),
        "label": (f"there are fewer for the labels {quote_some(names)}", "every set holds those"),
        "label_max": (
            f"there are fewer for the labels {quote_some(names)}",
            "every set holds every label",
        ),
        "group": (
            f"there are fewer for the groups {quote_some(names)}",
            "their sets hold every label",
        ),
    }[calibration.scope]
    message = f"At alpha {alpha:g}, {needed} rows are needed and {where}, so {effect}."
    return ResultWarning("too_few_rows", message)


def short_strata(
    calibration: Calibration, alpha: float, names: Sequence[object]
) -> tuple[ResultWarning, ...]:
    """`names` holds every stratum's."""
    short = [names[at] for at in calibration.short_strata(alpha) if at < len(names)]
    return (too_few_rows(calibration, alpha, short),) if short else ()


def absent_classes(labels: Ints, classes: Sequence[Label]) -> tuple[ResultWarning, ...]:
    counts = np.bincount(labels, minlength=len(classes))
    if not (absent := [classes[at] for at in np.flatnonzero(counts == 0).tolist()]):
        return ()
    message = (
        f"No calibration row has the label {quote_some(absent)}. If it occurs in use, these rows "
        "are not like those that will be served."
    )
    return (ResultWarning("class_without_rows", message),)


def zero_probabilities(
    calibration: Calibration, alpha: float, ruled_out: Bools, strata: Ints | None
) -> tuple[ResultWarning, ...]:
    """`ruled_out` marks the rows whose true label had probability 0."""
    sizes = calibration.stratum_sizes
    spare = sizes - calibration.ranks(alpha)
    hit = np.zeros(ruled_out.sum(), np.int64) if strata is None else strata[ruled_out]
    if not ((spare >= 0) & (np.bincount(hit, minlength=len(sizes)) > spare)).any():
        return ()
    message = (
        f"The model gives the true label probability 0 on {ruled_out.sum():,} of {calibration.n:,} "
        f"rows, more than alpha {alpha:g} can miss, so labels of probability 0 stay in the sets. "
        "Use a model with smoother probabilities, or a larger alpha."
    )
    return (ResultWarning("zero_probabilities", message),)


def shared_u(features: Hashes) -> tuple[ResultWarning, ...]:
    counts = np.unique(features, return_counts=True)[1]
    one_dominates = counts.max() >= max(5, _MUCH_REPEATED_SHARE * len(features))
    if not one_dominates and 2 * len(counts) >= len(features):
        return ()
    message = (
        f"Only {len(counts):,} of {len(features):,} rows are distinct. Identical rows share one u "
        "under the randomization hashed, so sets can be larger than needed and one such row can "
        "be covered less often than the rest. The randomization `fresh` avoids both."
    )
    return (ResultWarning("repeated_rows", message),)
