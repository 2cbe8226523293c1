import math

import numpy as np
import pytest
from scipy.stats import beta

from coverset.conformal.diagnostics import alarm
from tests.conformal.diagnostics import alarm_simulation


def test_the_statistic_is_a_bounded_sum_of_log_likelihood_ratios():
    random = np.random.default_rng(0)
    rates = random.choice([0.02, 0.12, 0.3], 3000)
    covered = random.random(3000) > rates * np.repeat([1, 3, 1], 1000)
    expected, level = [], 0
    for hit, rate in zip(covered, rates, strict=True):
        odds = 2 * rate / (1 - rate)
        worse = odds / (1 + odds)
        level += math.log((1 - worse) / (1 - rate) if hit else worse / rate)
        expected.append(level := min(max(level, 0), 2 * alarm.THRESHOLD))
    assert max(expected) == 2 * alarm.THRESHOLD
    assert expected[-1] < alarm.THRESHOLD
    assert alarm.statistics(covered, rates) == pytest.approx(expected)


def test_a_small_calibration_is_allowed_more_misses():
    rates = [alarm.healthy_miss_rates(np.array([0.1]), n)[0] for n in (9, 99, 499, 9999)]
    assert rates == sorted(rates, reverse=True)
    assert rates[2] >= beta.ppf(0.95, 50, 450) - 1e-12
    assert 0.1 < rates[3] < 0.11


def test_an_alpha_too_small_for_the_calibration_has_a_rate_too():
    assert 0 < alarm.healthy_miss_rates(np.array([1e-9]), 20)[0] < 1


@pytest.mark.parametrize(
    ("n", "alphas"), [(500, (0.1,)), (500, alarm_simulation.MIXED), (100_000, (0.1,))]
)
def test_healthy_labels_rarely_raise_it(n, alphas):
    assert alarm_simulation.false_alarm_rate(n, alphas, runs=200) < 0.01


@pytest.mark.parametrize(("past", "every"), [(0, 1), (100_000, 1), (2000, 10)])
def test_a_drop_is_caught_within_500_labels(past, every):
    assert np.mean(alarm_simulation.delays(500, past, 100, every) <= 500) >= 0.95


@pytest.mark.parametrize("shares", [[0.1, 0.9], [1 / 3] * 3, [0.1] * 10])
def test_one_class_at_a_time_does_not_raise_it(shares):
    assert alarm_simulation.by_class_alarm_rate(np.array(shares), 4000, 20, allow=False) > 0.9
    assert alarm_simulation.by_class_alarm_rate(np.array(shares), 4000, 200) < 0.01


def test_no_allowance_is_made_where_every_row_has_a_label():
    one_class, counts = np.zeros(300, np.int64), np.array([100, 400])
    assert (alarm.allowances(np.arange(300), one_class, counts) == 1).all()
    assert alarm.allowances(2 * np.arange(300), one_class, counts) == pytest.approx(2, abs=0.05)


def test_no_allowance_is_made_for_a_new_class():
    assert (alarm.allowances(9 * np.arange(300), np.full(300, 2), np.array([99, 99])) == 1).all()


def test_each_stratum_has_the_statistic_of_its_own_labels():
    random = np.random.default_rng(0)
    covered, strata = random.random(900) < 0.7, random.integers(3, size=900)
    rates = random.choice([0.1, 0.2], 900)
    path = alarm.statistics(covered, rates, strata)
    for own in (strata == each for each in range(3)):
        assert path[own] == pytest.approx(alarm.statistics(covered[own], rates[own]))


def test_with_positions_the_unlabelled_rows_count_as_covered():
    random = np.random.default_rng(0)
    has_label = random.random(900) < 0.5
    covered, rates = ~has_label | (random.random(900) < 0.6), np.full(900, 0.12)
    path = alarm.statistics(covered[has_label], rates[has_label], None, np.flatnonzero(has_label))
    assert path.max() > alarm.THRESHOLD
    assert path == pytest.approx(alarm.statistics(covered, rates)[has_label])


@pytest.mark.parametrize(("k", "n"), [(2, 100), (10, 30), (100, 100)])
def test_healthy_strata_together_rarely_raise_it(k, n):
    assert alarm_simulation.strata_false_alarm_rate(k, n, runs=200) <= 0.02


@pytest.mark.parametrize("k", [2, 10, 100])
def test_one_short_stratum_is_caught_and_so_is_an_overall_drop(k):
    assert np.mean(alarm_simulation.strata_delays(k, 500, 60) <= 600) >= 0.95
    assert np.mean(alarm_simulation.strata_delays(k, 500, 60, everywhere=True) <= 500) >= 0.95
