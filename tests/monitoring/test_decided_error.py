"""What /monitor says of decisions, and its alarm for them."""

import numpy as np
import pytest
from scipy.stats import binomtest

from tests.monitoring.traffic import Day, audit_rate, gauges, monitor, wards
from tests.samples import CLASSES, probabilities_model
from tests.servers import ok


def test_figures_match_a_count_by_hand_and_follow_a_correction(service, name):
    probabilities_model(service, name, 2000)
    plain = Day(service, name, 200, seed=3)
    report = plain.label(slice(None))
    assert [report[each] for each in ("decided_rate", "decided_error", "max_error")] == [None] * 3
    days = [Day(service, name, 400, seed, max_error=bound) for seed, bound in ((1, 0.1), (2, 0.2))]
    report = [day.label(slice(None)) for day in days][-1]
    decided, wrong = [day.decided.sum() for day in days], sum(day.wrong.sum() for day in days)
    singles = np.concatenate([day.covered[day.sizes == 1] for day in (plain, *days)])
    expected = {
        "decided_rate": sum(decided) / 800,
        "decided_error": wrong / sum(decided),
        "max_error": np.average([0.1, 0.2], weights=decided),
        "singleton_error": 1 - singles.mean(),
    }
    scraped = gauges(service, name)
    for figure, value in expected.items():
        assert report[figure] == scraped[figure, None] == pytest.approx(value)
    interval = binomtest(int(wrong), int(sum(decided))).proportion_ci()
    assert report["decided_error_interval"] == pytest.approx(interval)
    assert (report["status"], report["alarm"]["causes"]) == ("ok", [])
    days[0].labels[days[0].wrong] = days[0].decisions[days[0].wrong]
    corrected = days[0].label(slice(None))["decided_error"]
    assert corrected == pytest.approx(days[1].wrong.sum() / sum(decided))


def test_wrong_decisions_raise_the_alarm_through_audits_though_coverage_holds(service, name):
    probabilities_model(service, name, 2000, alpha=0.4, max_error=0.08)
    audit_rate(service, name, 0.5)
    day = Day(service, name, 6000)
    day.spoil(day.decided & (np.arange(6000) % 4 == 0))
    assert day.label(~day.decided)["status"] == "unverified"
    report = day.label(day.audit)
    assert (report["status"], report["basis"]) == ("undercovering", "audited")
    assert report["alarm"]["causes"] == ["decided_error"]
    assert gauges(service, name)["decisions_failing", None] == 1
    later = Day(service, name, 3000, seed=2, max_error=0.2)
    report = later.label(later.audit)
    assert (report["alarm"]["causes"], bool(report["alarm"]["last_raised_at"])) == ([], True)


def test_each_group_has_an_alarm_of_its_own(server, name):
    names = ("east", "north", "south", "west")
    ok(server.post(name, "versions", kind="probabilities", classes=CLASSES), 201)
    options = {"group_by": "ward", "alpha": 0.5, "max_error": 0.15}
    ok(server.post(name, "calibrate", **wards(6000, 0, names), **options), 201)
    data = wards(6000, 1, names)
    day = Day(server, name, 6000, data=data)
    west = np.array([row[-1] == "west" for row in data["rows"]])
    day.spoil(day.decided & west & (np.arange(6000) % 4 == 0))
    alarm = day.label(slice(None))["alarm"]
    assert (alarm["causes"], alarm["strata"]) == (["decided_error"], ["west"])
    assert monitor(server, name)["decided_error"] < 1.4 * 0.15
