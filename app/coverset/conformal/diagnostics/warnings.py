"""Warnings about calibrations that keep their promise, but not in a useful way."""

from collections.abc import Hashable, Sequence

import numpy as np

from coverset.arrays import Floats, Ints
from coverset.conformal import guarantees
from coverset.conformal.strata import ByPooledLabel, Strata
from coverset.conformal.thresholds import Calibration
from coverset.errors import ResultWarning, quote_some

_MUCH_REPEATED_SHARE = 0.05

_Warnings = tuple[ResultWarning, ...]


def short_strata(
    calibration: Calibration,
    alpha: float,
    names: Sequence[Hashable],
    strata: Strata,
    positions: Ints | None = None,
) -> _Warnings:
    """`names` are those of the strata at `positions`, by default of all."""
    is_short = calibration.ranks(alpha) > calibration.stratum_sizes
    own = np.flatnonzero(is_short[: len(names)] if positions is None else is_short[positions])
    if not len(own):
        return ()
    where = f"the calibration has {calibration.n}"
    if strata.noun:
        short = [names[at] for at in own.tolist()]
        where = f"there are fewer for the {strata.noun} {quote_some(short)}"
    if calibration.weighting:
        where = f"{where if strata.noun else 'there are fewer'}, at their weights"
    needed = guarantees.rows_needed(alpha, calibration.confidence)
    message = f"At alpha {alpha:g}, {needed} rows are needed and {where}, so {strata.when_short}."
    return (ResultWarning("too_few_rows", message),)


def about_strata(calibration: Calibration, alpha: float, strata: Strata) -> _Warnings:
    short = short_strata(calibration, alpha, strata.names, strata, strata.of_labels)
    if not isinstance(strata, ByPooledLabel):
        return short
    message = (
        f"The labels {quote_some([strata.names[at] for at in strata.pooled])} have too few rows, "
        "so they share one threshold. The promise is not proven for any one of them."
    )
    return (*short, ResultWarning("labels_pooled", message))


def fitting_warnings(
    calibration: Calibration,
    alpha: float,
    strata: Strata,
    row_strata: Ints | None,
    probabilities: Floats,
    labels: Ints,
    classes: Sequence[Hashable],
    hashed_u: Floats | None,
) -> _Warnings:
    ruled_out = probabilities[np.arange(len(labels)), labels] == 0
    return (
        *about_strata(calibration, alpha, strata),
        *_absent_classes(labels, classes),
        *_zero_probabilities(
            calibration, alpha, (0 * labels if row_strata is None else row_strata)[ruled_out]
        ),
        *(() if hashed_u is None else _shared_u(hashed_u)),
    )


def _absent_classes(labels: Ints, classes: Sequence[Hashable]) -> _Warnings:
    counts = np.bincount(labels, minlength=len(classes))
    if not (absent := [classes[at] for at in np.flatnonzero(counts == 0).tolist()]):
        return ()
    message = (
        f"No calibration row has the label {quote_some(absent)}. If it occurs in use, these rows "
        "are not like those that will be served."
    )
    return (ResultWarning("class_without_rows", message),)


def _zero_probabilities(calibration: Calibration, alpha: float, ruled_out: Ints) -> _Warnings:
    """`ruled_out` holds the strata of the rows whose true label had probability 0."""
    sizes = calibration.stratum_sizes
    spare = sizes - calibration.ranks(alpha)
    if not ((spare >= 0) & (np.bincount(ruled_out, minlength=len(sizes)) > spare)).any():
        return ()
    message = (
        f"The model gives the true label probability 0 on {len(ruled_out):,} of {calibration.n:,} "
        f"rows, more than alpha {alpha:g} can miss, so labels of probability 0 stay in the sets. "
        "Use a model with smoother probabilities, or a larger alpha."
    )
    return (ResultWarning("zero_probabilities", message),)


def _shared_u(u: Floats) -> _Warnings:
    counts = np.unique(u, return_counts=True)[1]
    one_dominates = counts.max() >= max(5, _MUCH_REPEATED_SHARE * len(u))
    if not one_dominates and 2 * len(counts) >= len(u):
        return ()
    message = (
        f"Only {len(counts):,} of {len(u):,} rows are distinct. Identical rows share one u "
        "under the randomization hashed, so sets can be larger than needed and one such row can "
        "be covered less often than the rest. The randomization `fresh` avoids both."
    )
    return (ResultWarning("repeated_rows", message),)
