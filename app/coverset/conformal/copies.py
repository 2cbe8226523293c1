"""Which repeated rows must share a fold. A model that saw a row's copy is too sure of the row."""

import numpy as np

from coverset.arrays import Bools, Floats, Ints

# With so few distinct rows, or a row this common, fresh rows are bound to repeat them.
_FEW_DISTINCT = 20
_COMMON_SHARE, _COMMON_COUNT = 0.02, 9
# The copies that chance must be expected to make of a row for them to count as natural.
_EXPECTED_COPIES = 0.1


def bundle_copies(values: Floats, hashes: Ints, labels: Ints) -> Ints | None:
    """Each row's bundle, counted from 0, or None where each row stands alone.

    `hashes` tell equal rows of `values`, which has the shape (rows, columns). Those share a
    bundle, unless the features are so coarse that fresh rows would repeat them too.
    """
    _, firsts, kinds, counts = np.unique(
        hashes, return_index=True, return_inverse=True, return_counts=True
    )
    if len(counts) == len(hashes) or len(counts) <= _FEW_DISTINCT:
        return None
    natural = counts >= max(_COMMON_COUNT, _COMMON_SHARE * len(hashes))
    natural |= _likely_by_chance(values[firsts], counts > 1)

    # In a file that was sent k times, even a row that repeats by nature comes in k copies.
    pairs = kinds * (int(labels.max()) + 1) + labels
    times_sent = np.gcd.reduce(np.unique(pairs, return_counts=True)[1])
    sendings = np.argsort(np.argsort(pairs, kind="stable")) // times_sent
    keys = np.where(natural[kinds], len(counts) + sendings, kinds)
    distinct, bundles = np.unique(keys, return_inverse=True)
    return bundles if len(distinct) < len(hashes) else None


def _likely_by_chance(distinct: Floats, wanted: Bools) -> Bools:
    """For the `wanted` rows: whether drawing each cell from the other rows would often give it."""
    expected = np.where(wanted, float(len(distinct)), 0.0)
    for column in distinct.T:
        _, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
        expected *= (counts[codes] - 1) / (len(distinct) - 1)
        if expected.max() < _EXPECTED_COPIES:
            break
    return expected >= _EXPECTED_COPIES


def bundle_groups(groups: Ints, copies: Ints) -> Ints:
    """The smallest bundles that part neither a group nor the copies of a row."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    n_groups = int(groups.max()) + 1
    size = n_groups + int(copies.max()) + 1
    links = coo_array((np.ones(len(groups)), (groups, copies + n_groups)), shape=(size, size))
    joined: Ints = connected_components(links, directed=False)[1][groups].astype(np.int64)
    # A few rows that repeat by nature can chain all the groups together.
    return joined if 4 * (joined.max() + 1) >= n_groups else groups
