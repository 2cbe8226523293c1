"""Worst-slab coverage: search a quarter of the rows for a badly covered slab, judge on the rest."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from coverset.arrays import Bools, Floats, Ints, kernel

# The most projections held at once (16 MB), unless one direction alone has more.
_BLOCK_CELLS = 2**21


@dataclass(frozen=True)
class Slab:
    """The rows with lower ≤ direction·x ≤ upper. The counts are of held-out rows alone."""

    coverage: float
    n: int
    n_covered: int
    direction: Floats
    lower: float
    upper: float


def worst_slab(
    features: Floats, covered: Bools, seed: int, *, delta: float = 0.1, directions: int = 1000
) -> Slab | None:
    """The least covered slab with a share `delta` of the rows or more, over random directions.

    None where there are too few rows to search, or none is held out in the slab. Where no slab is
    worse than the whole, the result holds every row and its direction means nothing.
    """
    if features.ndim != 2 or covered.shape != features.shape[:1]:
        raise ValueError(f"features {features.shape} and covered {covered.shape} do not match")
    if not 0 < delta <= 1 or directions < 1:
        raise ValueError("delta must lie in (0, 1], and directions must be at least 1")
    if not np.isfinite(features).all():
        raise ValueError("features must be finite")
    random = np.random.default_rng(seed)
    searched, held_out = np.split(random.permutation(len(covered)), [len(covered) // 4])
    if len(searched) < 2:
        return None
    # Rounding first keeps 0.07 × 100 from asking for 8 rows.
    min_rows = max(1, ceil(round(delta * len(searched), 6)))

    block = max(1, _BLOCK_CELLS // max(len(searched), features.shape[1]))
    search_features, search_covered = features[searched], covered[searched]
    least = np.inf
    for start in range(0, directions, block):
        vectors = random.standard_normal((min(block, directions - start), features.shape[1]))
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        slabs = search_directions(search_features, search_covered, vectors, min_rows)
        worst = slabs[:, 0].argmin()
        if slabs[worst, 0] < least:
            direction = vectors[worst].copy()
            least, lower, upper = slabs[worst]

    projections = features @ direction
    lower, upper = max(lower, projections.min()), min(upper, projections.max())
    inside = covered[held_out[(lower <= projections[held_out]) & (projections[held_out] <= upper)]]
    if not len(inside):
        return None
    hits = int(inside.sum())
    return Slab(hits / len(inside), len(inside), hits, direction, float(lower), float(upper))


def search_directions(features: Floats, covered: Bools, vectors: Floats, min_rows: int) -> Floats:
    """For each unit vector, the worst slab of `min_rows` or more: (coverage, lower, upper).

    A bound lies midway between two distinct projections, or is infinite.
    """
    # Sorting the missed and the covered apart is several times faster than one argsort.
    n_missed = len(covered) - int(np.count_nonzero(covered))
    projections = np.asarray(vectors @ features[np.argsort(covered)].T, np.float64)
    projections[:, :n_missed].sort()
    projections[:, n_missed:].sort()
    # BLAS can give copies of one row different last bits, and no cut may part them.
    longest = np.sqrt(np.einsum("ij,ij->i", features, features).max())
    rounding = 4 * features.shape[1] * np.finfo(np.float64).eps * longest
    return _search_sorted(projections, n_missed, min_rows, float(rounding))


@kernel
def _search_sorted(projections: Floats, n_missed: int, min_rows: int, rounding: float) -> Floats:
    n = projections.shape[1]
    slabs = np.empty((len(projections), 3))
    # For each place to cut: where it is, and the rows and the missed rows below it.
    cuts = np.empty(n + 1)
    rows = np.empty(n + 1, np.int64)
    misses = np.empty(n + 1, np.int64)
    hull = np.empty(n + 1, np.int64)
    for at in range(len(projections)):
        values = projections[at]
        n_cuts, missed, previous = 0, 0, -np.inf
        for below in range(n):
            next_covered = n_missed + below - missed
            is_miss = next_covered == n or (
                missed < n_missed and values[missed] < values[next_covered]
            )
            value = values[missed if is_miss else next_covered]
            if value - previous > rounding:
                cuts[n_cuts], rows[n_cuts], misses[n_cuts] = (previous + value) / 2, below, missed
                n_cuts += 1
            missed += is_miss
            previous = value
        cuts[n_cuts], rows[n_cuts], misses[n_cuts] = np.inf, n, n_missed
        first, last = _steepest_chord(rows[: n_cuts + 1], misses, min_rows, hull)
        slabs[at, 0] = 1 - (misses[last] - misses[first]) / (rows[last] - rows[first])
        slabs[at, 1], slabs[at, 2] = cuts[first], cuts[last]
    return slabs


@kernel
def _steepest_chord(x: Ints, y: Ints, min_width: int, hull: Ints) -> tuple[int, int]:
    """The two points, `min_width` or more apart in x, with the steepest line between them.

    The best start for an end lies on the lower convex hull of the points far enough back. A start
    that its successor beats once can never win later, so each point enters and leaves once.
    """

    def steeper(a: int, b: int, c: int, d: int) -> bool:
        return bool((y[b] - y[a]) * (x[d] - x[c]) > (y[d] - y[c]) * (x[b] - x[a]))

    first, last = 0, len(x) - 1
    head = tail = entering = 0
    for end in range(1, len(x)):
        while x[end] - x[entering] >= min_width:
            while tail - head > 1 and not steeper(
                hull[tail - 1], entering, hull[tail - 2], hull[tail - 1]
            ):
                tail -= 1
            hull[tail] = entering
            tail += 1
            entering += 1
        while tail - head > 1 and steeper(hull[head + 1], end, hull[head], end):
            head += 1
        if tail > head and steeper(hull[head], end, first, last):
            first, last = hull[head], end
    return first, last
