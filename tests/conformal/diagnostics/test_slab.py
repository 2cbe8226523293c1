import tracemalloc

import numpy as np
import pytest

from coverset.conformal.diagnostics import slab as slab_module
from coverset.conformal.diagnostics.slab import search_directions, worst_slab


def brute_force(values, covered, min_rows):
    distinct = sorted(set(values))
    slabs = (covered[(a <= values) & (values <= b)] for a in distinct for b in distinct)
    return min(inside.mean() for inside in slabs if len(inside) >= min_rows)


def normal_rows(seed, n, columns):
    random = np.random.default_rng(seed)
    return random.standard_normal((n, columns)), random.random(n)


@pytest.mark.parametrize("distinct", [1, 3, 12, 1000])
def test_each_direction_reaches_the_brute_force_optimum(distinct):
    random = np.random.default_rng(distinct)
    for _ in range(150):
        n = random.integers(1, 40)
        values = random.integers(distinct, size=n).astype(float)
        covered = random.random(n) < random.choice([0, 0.3, 0.6, 0.9, 1])
        min_rows = int(random.integers(1, max(2, n // random.integers(1, 5) + 1)))
        best = brute_force(values, covered, min_rows)
        slabs = search_directions(values[:, None], covered, np.array([[1.0], [-1.0]]), min_rows)
        for sign, (coverage, lower, upper) in zip((1, -1), slabs, strict=True):
            inside = covered[(lower <= sign * values) & (sign * values <= upper)]
            assert len(inside) >= min_rows
            assert coverage == pytest.approx(best) == inside.mean()


def test_projections_that_differ_by_rounding_are_not_parted():
    values = np.repeat([0.3, 0.1 + 0.2], 10)[:, None]
    covered = np.repeat([True, False], 10)
    assert search_directions(values, covered, np.ones((1, 1)), 2)[0, 0] == 0.5


def test_a_planted_slab_is_found():
    features, chance = normal_rows(0, 4000, 3)
    covered = chance < np.where(features[:, 1] > 1, 0.4, 0.98)
    slab = worst_slab(features, covered, seed=1)
    assert slab.coverage == slab.n_covered / slab.n == pytest.approx(0.4, abs=0.08)
    assert abs(slab.direction[1]) > 0.95
    assert np.linalg.norm(slab.direction) == pytest.approx(1)
    projections = features @ slab.direction
    inside = (slab.lower <= projections) & (projections <= slab.upper)
    assert slab.n == pytest.approx(0.75 * inside.sum(), rel=0.1)


def test_the_hold_out_removes_the_bias_of_the_search():
    coverages = []
    for seed in range(60):
        features, chance = normal_rows(seed, 1000, 10)
        coverages.append(worst_slab(features, chance < 0.9, seed, directions=100).coverage)
    assert np.mean(coverages) == pytest.approx(0.9, abs=0.015)


def test_a_category_is_taken_whole():
    category = np.arange(4000) % 4
    slab = worst_slab(np.eye(4)[category], category != 2, seed=0)
    assert slab.coverage == 0
    assert slab.n == pytest.approx(750, abs=50)


@pytest.mark.parametrize("outcome", [True, False])
@pytest.mark.parametrize("columns", [0, 1, 5])
def test_rows_that_all_fare_alike_give_the_whole(outcome, columns):
    features, _ = normal_rows(0, 200, columns)
    slab = worst_slab(features, np.full(200, outcome), seed=0)
    assert (slab.coverage, slab.n) == (outcome, 150)
    assert np.isfinite([slab.lower, slab.upper]).all()


@pytest.mark.parametrize("n", [0, 1, 7])
def test_too_few_rows_give_none(n):
    assert worst_slab(np.zeros((n, 2)), np.ones(n, bool), seed=0) is None


def test_small_inputs_give_a_slab_with_rows_or_none():
    slabs = []
    for seed in range(40):
        features, chance = normal_rows(seed, 12, 2)
        slabs.append(worst_slab(features, chance < 0.5, seed, directions=5))
    assert None in slabs
    assert min(slab.n for slab in slabs if slab) == 1


def test_the_block_size_changes_nothing(monkeypatch):
    features, chance = normal_rows(0, 800, 6)
    whole = worst_slab(features, chance < 0.8, seed=3)
    monkeypatch.setattr(slab_module, "_BLOCK_CELLS", 200 * 7)
    in_blocks = worst_slab(features, chance < 0.8, seed=3)
    assert (in_blocks.n, in_blocks.n_covered) == (whole.n, whole.n_covered)
    assert np.array_equal(in_blocks.direction, whole.direction)


def test_memory_does_not_grow_with_rows_times_directions():
    features, chance = normal_rows(0, 100_000, 2)
    worst_slab(features[:100], chance[:100] < 0.9, seed=0)
    tracemalloc.start()
    try:
        worst_slab(features, chance < 0.9, seed=0, directions=400)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    # All projections at once would take 80 MB.
    assert peak < 30e6


@pytest.mark.parametrize(
    ("features", "options", "message"),
    [
        (np.full((20, 2), np.nan), {}, "finite"),
        (np.zeros((19, 2)), {}, "do not match"),
        (np.zeros((20, 2)), {"delta": 1.5}, "delta"),
        (np.zeros((20, 2)), {"directions": 0}, "directions"),
    ],
)
def test_bad_input_is_refused(features, options, message):
    with pytest.raises(ValueError, match=message):
        worst_slab(features, np.ones(20, bool), seed=0, **options)
