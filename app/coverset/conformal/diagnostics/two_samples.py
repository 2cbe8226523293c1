"""Whether recent rows differ from reference rows, in a test that may be repeated after every row.

Each quantity is a list of events, such as "under the median", "missing" or "red". It has moved if
one event's share differs between the two samples beyond chance, and by enough to matter.
"""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from heapq import nlargest
from typing import Any, Protocol
from zlib import crc32

import numpy as np

from coverset.arrays import Floats

# The short one shows a break soon, and the long one a slighter move.
WINDOWS = (200, 1000)
FEWEST_ROWS = 50

# The log of a likelihood ratio passes t with a chance under exp(−t). This is for one event in
# 100,000 rows, and the log of the number of events is added to it.
_EVIDENCE = 12.0
# Cohen's h: as from 50% to 60%, or from 0 to 1%.
_LEAST_EFFECT = 0.2
_QUANTILES = (0, 0.01, 0.05, *np.linspace(0.1, 0.9, 9), 0.95, 0.99, 1)
# So that a value is the same in float32 and float64.
_ROUNDING = 1e-6
_MOST_LEVELS = 30


class Reference(Protocol):
    def events(self, recent: Any) -> Floats:
        """Shape (4, events): the reference's hits and rows, then the recent hits and rows."""


def _events(hits: Any, rows: int, recent_hits: Any, recent_rows: int) -> Floats:
    events = np.empty((4, len(hits)))
    events[0], events[1], events[2], events[3] = hits, rows, recent_hits, recent_rows
    return events


class Numbers:
    """NaN is a missing cell. Without `ordered`, nothing else is compared."""

    def __init__(self, values: Floats, ordered: bool = True) -> None:
        present = np.sort(values[~np.isnan(values)])
        self._rows, self._present = len(values), len(present)
        edges = np.empty(0)
        if ordered and len(present):
            edges = np.unique(
                present[np.rint(np.multiply(_QUANTILES, len(present) - 1)).astype(int)]
            )
        margins = _ROUNDING * np.abs(edges) + np.finfo(np.float32).tiny
        self._cuts = np.concatenate([edges - margins, edges + margins])
        self._below = present.searchsorted(self._cuts)

    def events(self, recent: Floats) -> Floats:
        present = np.sort(recent[~np.isnan(recent)])
        below = _events(self._below, self._present, present.searchsorted(self._cuts), len(present))
        return np.column_stack([below, (self._present, self._rows, len(present), len(recent))])


class Categories:
    def __init__(self, values: Sequence[Hashable]) -> None:
        self._counts, self._rows = Counter(values), len(values)

    def events(self, recent: Sequence[Hashable]) -> Floats:
        counts = Counter(recent)
        # By both samples: one's commonest levels are rarer in any other, by luck alone.
        pooled = self._counts + counts
        levels = nlargest(_MOST_LEVELS, pooled, key=lambda at: (pooled[at], _tie_break(at)))
        own, theirs = ([each[level] for level in levels] for each in (self._counts, counts))
        return _events(
            [*own, sum(own), self._counts[None]],
            self._rows,
            [*theirs, sum(theirs), counts[None]],
            len(recent),
        )


def _tie_break(level: Hashable) -> int:
    """Breaks ties in favour of neither sample, and alike in every process."""
    return crc32(repr(level).encode())


def moved(references: Mapping[Any, Reference], recent: Mapping[Any, Any]) -> list[Any]:
    """The keys of the quantities that moved, the clearest first. The newest values come last."""
    from scipy.special import rel_entr

    keys, tables = [], []
    for key, reference in references.items():
        for size in {min(window, len(recent[key])) for window in WINDOWS}:
            keys.append(key)
            tables.append(reference.events(recent[key][-size:]))
    if not tables:
        return []
    hits, rows, recent_hits, recent_rows = np.concatenate(tables, axis=1)
    pooled = (hits + recent_hits) / np.maximum(rows + recent_rows, 1)
    evidence, angles = np.zeros(len(hits)), []
    for k, n in ((hits, rows), (recent_hits, recent_rows)):
        evidence += rel_entr(k, n * pooled) + rel_entr(n - k, n * (1 - pooled))
        angles.append(2 * np.arcsin(np.sqrt(k / np.maximum(n, 1))))
    evidence[np.abs(angles[0] - angles[1]) < _LEAST_EFFECT] = 0
    starts = np.cumsum([0, *(table.shape[1] for table in tables[:-1])])
    best = np.maximum.reduceat(evidence, starts)
    clear = np.count_nonzero(best > _EVIDENCE + np.log(len(hits)))
    return list(dict.fromkeys(keys[at] for at in np.argsort(-best, kind="stable")[:clear]))
