"""The self-correcting level, in a loop where a row's p-value is all that there is."""

import numpy as np
import pytest

from coverset.conformal.level import Result, Steering, steer

ALPHA, EVERY = 0.1, 250


def run(p_served, p_now, lag):
    """Each batch's level, and whether each row was missed."""
    state, served, levels = Steering(ALPHA, ALPHA, 0), [], []
    for start in range(0, len(p_served), EVERY):
        levels.append(state.level)
        for at in range(start, start + EVERY):
            served.append(Result(bool(p_served[at] <= state.level), state.counted, p_now[at]))
        if start >= lag:
            state = steer(state, served[start - lag : start - lag + EVERY], ALPHA, 2 * ALPHA)
    return np.array(levels), np.array([each.missed for each in served])


@pytest.mark.parametrize("lag", [0, 500, 750, 1000, 5000, 20_000])
def test_it_settles_without_oscillating(lag):
    p_values = np.random.default_rng(lag).random(100_000) * 0.6
    levels, missed = run(p_values, p_values, lag)
    settled = levels[(lag + 10_000) // EVERY :]
    assert settled.std() < 0.015
    assert settled.min() > 0
    assert missed[lag + 10_000 :].mean() == pytest.approx(ALPHA, abs=0.012)


def test_the_served_sets_miss_rate_tends_to_alpha_though_hindsight_looks_fine():
    p_values = np.random.default_rng(0).random(200_000)
    _, missed = run(p_values * 0.6, p_values, 5000)
    assert missed[:20_000].mean() > 0.14
    assert missed[150_000:].mean() == pytest.approx(ALPHA, abs=0.006)
