"""python -m benchmarks.paper.slab_speed: the worst-slab search against a quadratic one."""

import time
from statistics import median

import numpy as np
from threadpoolctl import threadpool_limits

from coverset.arrays import Bools, Floats
from coverset.conformal.diagnostics.slab import search_directions, worst_slab

ROWS, COLUMNS, DIRECTIONS = 5_000, 50, 1_000


def quadratic_search(features: Floats, covered: Bools, vectors: Floats, min_rows: int) -> Floats:
    """Each direction's least coverage, trying every first row against all last rows in NumPy."""
    n = len(covered)
    widths = np.arange(min_rows, n + 1)
    least = np.ones(len(vectors))
    for at, vector in enumerate(vectors):
        hits = np.concatenate([[0], covered[np.argsort(features @ vector)].cumsum()])
        for first in range(len(widths)):
            coverages = (hits[first + min_rows :] - hits[first]) / widths[: len(widths) - first]
            least[at] = min(least[at], coverages.min())
    return least


def main() -> None:
    random = np.random.default_rng(0)
    features, covered = random.standard_normal((ROWS, COLUMNS)), random.random(ROWS) < 0.9
    vectors = random.standard_normal((DIRECTIONS, COLUMNS))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    searched = ROWS // 4
    search = features[:searched], covered[:searched], vectors, searched // 10

    started = time.process_time()
    expected = quadratic_search(*search)
    quadratic = time.process_time() - started
    np.testing.assert_allclose(search_directions(*search)[:, 0], expected)
    times = []
    for seed in range(9):
        started = time.process_time()
        worst_slab(features, covered, seed, directions=DIRECTIONS)
        times.append(time.process_time() - started)
    print(f"{ROWS} rows, {COLUMNS} columns, {DIRECTIONS} directions; the optima agree")
    print(f"quadratic search: {quadratic:.2f} s of CPU")
    print(f"worst_slab: {1000 * median(times):.1f} ms, {quadratic / median(times):.0f}x faster")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
