from statistics import mean

import numpy as np
import pytest
from scipy.stats import binom, binomtest

from coverset.conformal.diagnostics.metrics import exact_interval, summarize, summarize_strata


@pytest.mark.parametrize("level", [0.8, 0.95])
def test_the_interval_matches_scipy(level):
    pairs = [(0, 1), (1, 1), (0, 30), (27, 30), (30, 30), (90_000, 100_000)]
    expected = [tuple(binomtest(k, n).proportion_ci(level)) for k, n in pairs]
    bounds = exact_interval(*np.transpose(pairs), level)
    np.testing.assert_allclose(np.transpose(bounds), expected, atol=1e-9)


def test_the_interval_holds_the_truth_often_enough_at_every_rate():
    successes = np.arange(41)
    lower, upper = exact_interval(successes, 40)
    for rate in np.linspace(0.01, 0.99, 99):
        assert binom.pmf(successes, 40, rate)[(lower <= rate) & (rate <= upper)].sum() >= 0.95


def test_no_trials_say_nothing():
    assert exact_interval(0, 0) == (0, 1)


@pytest.mark.parametrize("arguments", [(3, 2), (-1, 2), (1, 2, 1.0)])
def test_an_impossible_interval_is_refused(arguments):
    with pytest.raises(ValueError, match="must lie"):
        exact_interval(*arguments)


def test_a_summary_of_four_rows():
    summary = summarize(np.array([True, False, True, False]), np.array([1, 0, 4, 1]))
    assert (summary.n, summary.n_covered, summary.coverage) == (4, 2, 0.5)
    assert (summary.mean_size, summary.mean_size_covered) == (1.5, 2.5)
    assert (summary.empty_rate, summary.singleton_rate) == (0.25, 0.5)


def test_no_covered_row_leaves_no_size_given_coverage():
    assert summarize(np.zeros(3, bool), np.ones(3, int)).mean_size_covered is None


def test_no_rows():
    nothing = np.empty(0, np.int64)
    assert summarize_strata(nothing > 0, nothing, nothing) == {}
    with pytest.raises(ValueError, match="no rows"):
        summarize(nothing > 0, nothing)


def test_strata_match_a_plain_loop():
    random = np.random.default_rng(0)
    sizes, strata = random.integers(4, size=300), random.choice([0, 2, 7], 300)
    covered = (sizes > 0) & (random.random(300) < 0.8)
    summaries = summarize_strata(covered, sizes, strata)
    assert list(summaries) == [0, 2, 7]
    for stratum, summary in summaries.items():
        own = [int(sizes[row]) for row in range(300) if strata[row] == stratum]
        hit = [int(sizes[row]) for row in range(300) if strata[row] == stratum and covered[row]]
        assert summary.coverage == len(hit) / len(own)
        assert summary.coverage_interval == exact_interval(len(hit), len(own))
        assert (summary.mean_size, summary.mean_size_covered) == (mean(own), mean(hit))
        assert summary.empty_rate == own.count(0) / len(own)
        assert summary.singleton_rate == own.count(1) / len(own)
