"""Telling rows that were sent again from rows that repeat by nature, by their hashes."""

from typing import NamedTuple

import numpy as np

from coverset.arrays import Hashes

# Far below the usual levels: repeats come in clusters, which the test does not model.
_SIGNIFICANCE = 1e-5


class Overlap(NamedTuple):
    matching_rows: int
    # The share of fresh rows that would match by nature.
    natural_rate: float
    excessive: bool


def measure_overlap(known: Hashes, new: Hashes) -> Overlap:
    """Whether `new` rows match `known` ones more often than those match each other."""
    distinct, counts = np.unique(known, return_counts=True)
    if not len(distinct):
        return Overlap(0, 0.0, False)
    # Searching for sorted values is many times faster.
    ordered = np.sort(new)
    nearest = np.searchsorted(distinct, ordered).clip(max=len(distinct) - 1)
    matching = int((distinct[nearest] == ordered).sum())
    repeats = int(counts[counts > 1].sum())
    rate = repeats / len(known)
    if matching == len(new):
        # Where nearly every row repeats, only their order can give a resent file away.
        log_chance = np.log(counts[nearest] / len(known)).sum() + np.log(len(known))
        if len(new) > 1 and log_chance < np.log(_SIGNIFICANCE) and new.tobytes() in known.tobytes():
            return Overlap(matching, rate, True)
    if matching <= rate * len(new):
        return Overlap(matching, rate, False)
    from scipy.stats import hypergeom

    chance = hypergeom.sf(matching - 1, len(known) + len(new), repeats + matching, len(new))
    return Overlap(matching, rate, bool(chance < _SIGNIFICANCE))
