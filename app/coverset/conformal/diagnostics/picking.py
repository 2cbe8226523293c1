"""Whether the served sets and decisions show that the rows with labels were picked.

Rows are compared only with their neighbours in the order of serving that had the same α. Labels
that lag, sizes that drift and a changed α therefore show nothing.
"""

import math
from collections.abc import Sequence

import numpy as np

from coverset.arrays import Bools, Floats, Ints

_BLOCK = 32
# The newest blocks show picking that has just begun, and a sample of the others all the rest.
_NEWEST_BLOCKS, _OLDER_BLOCKS = 100, 400
_GOLDEN_RATIO = (1 + 5**0.5) / 2
# In nats. Each comparison of a random sample passes it with a chance under 1 in 10,000.
THRESHOLD = 10.0


def rows_to_compare(labelled: Ints) -> Ints:
    """A bounded number of positions around the labelled ones. Both are in rising order."""
    if not len(labelled):
        return labelled
    first, last = labelled[0], labelled[-1]
    if last - first < len(labelled):
        return labelled[:0]
    blocks, counts = np.unique(labelled // _BLOCK, return_counts=True)
    starts = blocks * _BLOCK
    mixed = blocks[counts < np.minimum(starts + _BLOCK, last + 1) - np.maximum(starts, first)]
    older, newest = mixed[:-_NEWEST_BLOCKS], mixed[-_NEWEST_BLOCKS:]
    # Evenly spread, and much the same from one look to the next.
    sample = np.sort(older[np.argsort(older * _GOLDEN_RATIO % 1)[:_OLDER_BLOCKS]])
    positions = (np.append(sample, newest)[:, None] * _BLOCK + np.arange(_BLOCK)).ravel()
    within: Ints = positions[(first <= positions) & (positions <= last)]
    return within


def evidence(
    positions: Ints, alphas: Floats, sizes: Ints, is_labelled: Bools, decided: Bools | None = None
) -> float:
    """Against a random sample, from the rows of `rows_to_compare`."""
    if not len(positions):
        return 0.0
    blocks = np.unique(positions // _BLOCK, return_inverse=True)[1]
    levels = np.unique(alphas, return_inverse=True)[1]
    keys, peers = np.unique(levels * len(blocks) + blocks, return_inverse=True)
    newest = keys % len(blocks) > blocks[-1] - _NEWEST_BLOCKS
    n, n_labelled = np.bincount(peers), np.bincount(peers, is_labelled)
    strongest = 0.0
    traits = [sizes == 1, sizes > (np.bincount(peers, sizes) / n)[peers]]
    for trait in traits if decided is None else [*traits, decided]:
        # Among peers, the labelled rows with the trait are a hypergeometric count.
        share = np.bincount(peers, trait) / n
        excess = np.bincount(peers, trait & is_labelled) - n_labelled * share
        variance = n_labelled * share * (1 - share) * (n - n_labelled) / np.maximum(n - 1, 1)
        for part in (newest, slice(None)):
            strongest = max(strongest, _surprise(excess[part].sum(), variance[part].sum()))
    return float(strongest)


def _surprise(excess: float, variance: float) -> float:
    """Bernstein's bound, which unlike the normal law holds for rare traits too."""
    return excess**2 / (2 * (variance + abs(excess) / 3)) if excess else 0.0


def favours(n: int, n_marked: int, n_labelled: int, n_both: int) -> bool:
    """Whether, of n rows, the marked ones have more labels than a random sample would give."""
    share = n_marked / n
    excess = n_both - n_labelled * share
    variance = n_labelled * share * (1 - share) * (n - n_labelled) / max(n - 1, 1)
    return excess > 0 and _surprise(excess, variance) >= THRESHOLD


def shows_picking(evidences: Sequence[float]) -> bool:
    """Over several versions' rows, which must be no likelier to look picked than one's."""
    return bool(evidences) and max(evidences) >= THRESHOLD + math.log(len(evidences))
