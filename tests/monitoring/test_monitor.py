import re
import subprocess
from datetime import UTC, datetime

import numpy as np
import pytest
from scipy.stats import binomtest

from tests.conftest import ROOT
from tests.monitoring.traffic import gauges, grouped_model, label, monitor, serve, wards
from tests.samples import CLASSES, coverage, probabilities_model, warning_codes
from tests.scale.programs import program
from tests.servers import ok, problem


def test_before_any_label_it_compares_sizes_at_each_alpha(service, name):
    probabilities_model(service, name, n=2000)
    empty = monitor(service, name)
    assert (empty["status"], empty["mean_size"], empty["target"]) == ("no_labels", None, 0.9)
    assert 0 <= empty["calibration_age_seconds"] < 120
    wide = serve(service, name, 1000, seed=1, alpha=0.02)[2]
    narrow = serve(service, name, 1000, seed=2, alpha=0.3)[2]
    report = monitor(service, name)
    assert (report["status"], report["labelled_share"]) == ("no_labels", 0)
    for figures, sets in ((report, wide + narrow), (report["recent"], narrow)):
        assert figures["mean_size"] == pytest.approx(np.mean(list(map(len, sets))))
        assert figures["calibration_mean_size"] == pytest.approx(figures["mean_size"], abs=0.06)


def test_figures_match_a_count_by_hand_here_and_in_prometheus(service, name):
    probabilities_model(service, name, n=500)
    batches = serve(service, name, 300, alpha=0.05), serve(service, name, 200, seed=2, alpha=0.3)
    ids, labels, sets = ((first + second)[:400] for first, second in zip(*batches, strict=True))
    label(service, name, ids, labels)
    report, scraped = monitor(service, name), gauges(service, name)
    hits = sum(truth in each for truth, each in zip(labels, sets, strict=True))
    assert (report["status"], report["labelled_share"]) == ("ok", 0.8)
    assert report["target"] == pytest.approx(0.75 * 0.95 + 0.25 * 0.7)
    assert report["coverage"] == scraped["coverage", None] == hits / 400
    assert report["coverage_interval"] == pytest.approx(binomtest(hits, 400).proportion_ci())
    assert warning_codes(report) == ["partly_labelled"]
    assert [each["label"] for each in report["by_label"]] == CLASSES
    for each in report["by_label"]:
        own = [each["label"] in s for s, y in zip(sets, labels, strict=True) if y == each["label"]]
        assert (each["n"], each["coverage"]) == (len(own), pytest.approx(np.mean(own)))
        assert scraped["label_coverage", each["label"]] == each["coverage"]
    assert sum(each["n"] * each["coverage"] for each in report["over_time"]) == pytest.approx(hits)
    start = datetime.fromisoformat(report["over_time"][0]["start"])
    assert 0 <= (datetime.now(UTC) - start).total_seconds() < 180


def test_a_drop_raises_the_alarm_and_a_recovery_clears_it(service, name):
    probabilities_model(service, name, n=500)
    label(service, name, *serve(service, name, 3000)[:2])
    assert monitor(service, name)["alarm"]["last_raised_at"] is None
    ids, labels, sets = serve(service, name, 500, seed=2)
    shifted = [np.random.default_rng(row).choice(CLASSES) for row in range(500)]
    labels = [shifted[row] if row % 5 < 2 else labels[row] for row in range(500)]
    assert 0.72 < coverage(sets, labels) < 0.78
    label(service, name, ids, labels)
    assert monitor(service, name)["status"] == "undercovering"
    assert gauges(service, name)["undercovering", None] == 1
    label(service, name, *serve(service, name, 1000, seed=3)[:2])
    report = monitor(service, name)
    assert report["status"] == "ok"
    assert report["alarm"]["last_raised_at"]


def test_labels_sorted_by_class_leave_it_quiet(service, name):
    def rare_class_is_missed(n, seed):
        labels = np.random.default_rng(seed).choice(CLASSES, n, p=[0.08, 0.46, 0.46]).tolist()
        rows = np.random.default_rng(seed).dirichlet([1, 30, 30], n).tolist()
        return {"rows": rows, "labels": labels}

    ok(service.post(name, "versions", kind="probabilities", classes=CLASSES), 201)
    ok(service.post(name, "calibrate", **rare_class_is_missed(500, 0)), 201)
    ids, labels, _ = serve(service, name, 3000, data=rare_class_is_missed(3000, 1))
    reports = []
    for each in CLASSES:
        own = [row_id for row_id, truth in zip(ids, labels, strict=True) if truth == each]
        label(service, name, own, [each] * len(own))
        reports.append(monitor(service, name))
    assert reports[0]["coverage"] < 0.5
    assert "uneven_labels" in warning_codes(reports[0])
    assert [report["alarm"]["last_raised_at"] for report in reports] == [None] * 3
    assert [report["status"] for report in reports] == ["unverified", "unverified", "ok"]
    assert reports[-1]["warnings"] == []


def test_only_a_calibrated_version_is_monitored(server, name):
    problem(server.http.get(f"/models/{name}/monitor"), 404, "not_found")
    probabilities_model(server, name)
    problem(server.http.get(f"/models/{name}/monitor?version=1"), 409, "not_calibrated")


def test_the_rules_and_the_page_name_only_metrics_that_exist(server, name):
    grouped_model(server, name)
    ok(server.post(name, "calibrate", **wards(3000, 2), max_error=0.5), 201)
    label(server, name, *serve(server, name, 5, data=wards(5, 1))[:2])
    exposed = set(re.findall(r"^coverset_\w+", server.http.get("/metrics").text, re.MULTILINE))
    for path in ("deploy/alerts.yml", "docs/guides/monitoring.md"):
        named = set(re.findall(r"coverset_\w+", (ROOT / path).read_text()))
        assert named
        assert named <= exposed


@pytest.mark.slow
@pytest.mark.parametrize(
    "command", ["check rules deploy/alerts.yml", "test rules deploy/alerts_test.yml"]
)
def test_promtool_passes_the_rules(command):
    subprocess.run([program("promtool"), *command.split()], cwd=ROOT, check=True)
