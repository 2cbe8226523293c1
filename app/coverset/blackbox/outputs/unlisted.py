"""Warnings that α asks for more labels than `outputs` listed."""

import numpy as np

from coverset.arrays import Ints
from coverset.conformal import Sets
from coverset.errors import ResultWarning
from coverset.tables.source import Reading, where

_CODE = "too_few_outputs"
_FIX = "Send more labels for each row (a larger top k), or raise alpha."


def true_labels_unlisted(
    reading: Reading, alpha: float, strata: Ints | None = None
) -> list[ResultWarning]:
    """If the listed labels alone cannot cover 1 − α of the rows, or of one of their `strata`."""
    if reading.unlisted is None or reading.labels is None:
        return []
    known = reading.labels < reading.unlisted.shape[1]
    missed = known & reading.unlisted[np.arange(len(known)), reading.labels * known]
    codes = np.zeros(len(missed), np.int64) if strata is None else strata
    worst = (np.bincount(codes, missed) / np.maximum(np.bincount(codes), 1)).max()
    if worst <= alpha:
        return []
    share = f"{worst:.1%}" if strata is None else f"{worst:.1%} in the worst label or group"
    message = (
        f"Alpha {alpha:g} is too small for the top k that were sent: `outputs` leaves out the true "
        f"label on {missed.sum():,} of {len(missed):,} rows ({share}). The promise holds, but only "
        f"by filling sets with unlisted labels, in no useful order. {_FIX}"
    )
    return [ResultWarning(_CODE, message)]


def sets_with_unlisted(reading: Reading, alpha: float, sets: Sets) -> list[ResultWarning]:
    assert reading.unlisted is not None
    rows = np.repeat(np.arange(len(sets.sizes)), sets.sizes)
    if not len(reaching := np.unique(rows[reading.unlisted[rows, sets.members]])):
        return []
    place = reading.locate(int(reaching[0]))
    message = (
        f"Alpha {alpha:g} is too small for the top k that were sent: {len(reaching):,} of "
        f"{len(sets.sizes):,} sets (first at {place}) hold labels that `outputs` left out, in no "
        f"useful order. {_FIX}"
    )
    return [ResultWarning(_CODE, message, where(place))]
