"""Check the trees of a CatBoost file, whose reader checks the layout and trusts the indices.

The file is a tag, a length and a FlatBuffer. Fields are numbered as in CatBoost's model.fbs.
"""

import struct
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coverset.blackbox.boosters.soundness import out_of_range, within

_DIMENSION, _SPLITS, _SIZES, _STARTS, _CATEGORICALS, _NUMBERS, _ONE_HOTS, _COUNTERS = range(8)
_LEAF_VALUES, _STEPS, _NODE_LEAVES, _TEXTS, _ESTIMATES = 8, 10, 11, 12, 13
_BIAS, _EMBEDDINGS = 16, 18
_DEEPEST = 16


@dataclass(frozen=True)
class _Table:
    data: bytes
    at: int

    def _read(self, code: str, at: int) -> int:
        return int(struct.unpack_from(f"<{code}", self.data, at)[0])

    def _find(self, field: int) -> int | None:
        layout = self.at - self._read("i", self.at)
        entry = 4 + 2 * field
        offset = self._read("H", layout + entry) if entry < self._read("H", layout) else 0
        return self.at + offset if offset else None

    def _follow(self, at: int) -> int:
        return at + self._read("I", at)

    def number(self, field: int, default: int) -> int:
        return default if (at := self._find(field)) is None else self._read("i", at)

    def table(self, field: int) -> "_Table":
        return _Table(self.data, self._follow(self._find(field) or len(self.data)))

    def vector(self, field: int, dtype: Any) -> NDArray[Any]:
        if (at := self._find(field)) is None:
            return np.zeros(0, dtype)
        start = self._follow(at)
        return np.frombuffer(self.data, dtype, self._read("I", start), start + 4)

    def tables(self, field: int) -> list["_Table"]:
        if not (count := len(self.vector(field, "<u4"))):
            return []
        first = self._follow(self._find(field) or 0) + 4
        return [_Table(self.data, self._follow(first + 4 * at)) for at in range(count)]


def check_cbm(data: bytes) -> None:
    try:
        trees = _Table(data, 8 + struct.unpack_from("<I", data, 8)[0]).table(1)
        sound = _sound_columns(trees) and _sound_trees(trees)
    except (struct.error, ValueError):
        sound = False
    if not sound:
        raise out_of_range("CatBoost file")


def _sound_columns(trees: _Table) -> bool:
    # Each column has a position among those of its kind, and next to it one among all.
    kinds = ((_NUMBERS, 1), (_CATEGORICALS, 0), (_TEXTS, 0), (_EMBEDDINGS, 0))
    places = [
        [(column.number(at, -1), column.number(at + 1, -1)) for column in trees.tables(kind)]
        for kind, at in kinds
    ]
    overall = sorted(place for kind in places for _, place in kind)
    one_hots = np.array([each.number(0, -1) for each in trees.tables(_ONE_HOTS)])
    return (
        overall == list(range(len(overall)))
        and all([own for own, _ in kind] == list(range(len(kind))) for kind in places)
        and within(one_hots, len(places[1]))
    )


def _sound_trees(trees: _Table) -> bool:
    # A split is a position among all the borders and one-hot values.
    holders = ((_NUMBERS, 3), (_ONE_HOTS, 1), (_COUNTERS, 1), (_ESTIMATES, 3))
    borders = sum(len(one.vector(at, "<u4")) for kind, at in holders for one in trees.tables(kind))
    splits, sizes, starts = (
        trees.vector(field, "<i4").astype(np.int64) for field in (_SPLITS, _SIZES, _STARTS)
    )
    dimension, values = trees.number(_DIMENSION, 0), len(trees.vector(_LEAF_VALUES, "<f8"))
    if not (
        dimension > 0
        and len(trees.vector(_BIAS, "<f8")) in (0, dimension)
        and within(splits, max(borders, 1))
        and within(sizes, len(splits) + 1)
        and sizes.sum() == len(splits)
        and np.array_equal(starts, np.cumsum(sizes) - sizes)
    ):
        return False
    steps = trees.vector(_STEPS, ("<u2", 2)).astype(np.int64)
    if not len(steps):
        return within(sizes, _DEEPEST + 1) and values == dimension * (2**sizes).sum()
    # In a tree that is not symmetric, a node steps forward to each child, or by 0 to its leaf.
    leaves = trees.vector(_NODE_LEAVES, "<u4")
    return bool(
        len(steps) == len(leaves) == len(splits)
        and (np.arange(len(steps)) + steps.max(axis=1) < np.repeat(starts + sizes, sizes)).all()
        and within(leaves[steps.min(axis=1) == 0], values - dimension + 1)
    )
