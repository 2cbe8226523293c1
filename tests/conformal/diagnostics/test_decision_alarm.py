import math

import numpy as np
import pytest

from coverset.conformal.diagnostics import alarm, picking
from tests.conformal.diagnostics import alarm_simulation


@pytest.mark.parametrize("seed", range(5))
def test_it_equals_a_plain_loop(seed):
    random = np.random.default_rng(seed)
    bounds, groups = random.choice([0.02, 0.1], 1500), random.integers(3, size=1500)
    right = random.random(1500) >= np.where(groups == 2, 0.08 * seed, 0.01)
    levels, raised = dict.fromkeys(["all", 0, 1, 2], 0.0), []
    for is_right, bound, group in zip(right, bounds, groups, strict=True):
        for each in ("all", group):
            step = (0 if is_right else math.log(2)) - math.log(1 + bound)
            levels[each] = min(max(levels[each] + step, 0), 28)
        raised.append(max(levels["all"], levels[group]) >= 14)
    seen = alarm.look_at_decisions(right, bounds, groups)
    assert seen.statistic == pytest.approx(max(levels.values()))
    assert seen.failing.tolist() == [each for each in range(3) if levels[each] >= 14]
    assert seen.raised.tolist() == raised


def test_it_is_quiet_at_the_bound_and_quick_above_it():
    assert alarm_simulation.decided_false_alarm_rate((0.02, 0.1), 100, groups=3) <= 0.02
    assert np.quantile(alarm_simulation.decided_delays(0.02, 0.1, 100, 2000), 0.95) < 500


def test_audits_look_favoured_only_when_they_are():
    random = np.random.default_rng(0)
    for _ in range(300):
        audited, labelled = random.random(2000) < 0.05, random.random(2000) < 0.3
        for chosen, expected in ((labelled, False), (labelled | audited, True)):
            counts = audited.sum(), chosen.sum(), (audited & chosen).sum()
            assert picking.favours(2000, *counts) == expected
