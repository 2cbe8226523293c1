"""Shuffled, unstratified folds."""

import heapq

import numpy as np

from coverset.arrays import Ints


def assign_folds(n: int, n_folds: int, seed: int, groups: Ints | None = None) -> Ints:
    """Each row's fold, as even in size as `groups` (counted from 0, never parted) allow."""
    random = np.random.default_rng(seed)
    if groups is None:
        return random.permutation(n) % n_folds
    group_sizes = np.bincount(groups)
    fold_of_group = np.empty(len(group_sizes), np.int64)
    loads = [(0, fold) for fold in range(n_folds)]
    for group in random.permutation(len(group_sizes)).tolist():
        load, fold = loads[0]
        fold_of_group[group] = fold
        heapq.heapreplace(loads, (load + int(group_sizes[group]), fold))
    return fold_of_group[groups]
