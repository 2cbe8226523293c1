import numpy as np
import pytest

from benchmarks.shift import first_warning, references_of, steady_columns
from coverset.conformal.diagnostics.two_samples import Categories, Numbers, moved


@pytest.mark.parametrize("n", [1000, 5000])
@pytest.mark.parametrize("column", ["normal", "long tail", "count", "mostly 0", "gaps"])
def test_a_column_times_100_is_named_within_200_rows(column, n):
    random = np.random.default_rng(n)
    references, stream = references_of(steady_columns(random, n)), steady_columns(random, 1200)
    stream[column][1000:] *= 100
    assert moved(references, {name: cells[:1000] for name, cells in stream.items()}) == []
    assert moved(references, stream) == [column]


def test_gaps_and_levels_move_but_rounding_ids_and_dates_do_not():
    random = np.random.default_rng(0)
    steps = random.choice([0.1, 0.7], 1200)
    references = {
        "gaps": Numbers(random.random(500)),
        "levels": Categories(["a", "b"] * 250),
        "float32": Numbers(steps[:200]),
        "ids": Categories(range(200)),
        "dates": Numbers(np.arange(500.0), ordered=False),
        "empty": Numbers(np.full(500, np.nan)),
    }
    recent = {
        "gaps": np.where(random.random(1000) < 0.1, np.nan, random.random(1000)),
        "levels": ["a", "B"] * 500,
        "float32": steps[200:].astype(np.float32).astype(np.float64),
        "ids": range(200, 1200),
        "dates": np.arange(500.0, 1500),
        "empty": np.full(1000, np.nan),
    }
    assert moved(references, recent) == ["levels", "gaps"]


@pytest.mark.slow
def test_steady_streams_stay_quiet():
    for seed in range(9):
        random = np.random.default_rng(seed)
        references = references_of(steady_columns(random, (30, 500, 5000)[seed % 3]))
        assert first_warning(references, steady_columns(random, 100_000), 200) is None
