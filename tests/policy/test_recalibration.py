"""A policy recalibrates on random samples, once for each batch of labels."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from typer.testing import CliRunner

from coverset.cli.main import app
from tests.monitoring.traffic import Day, gauges, grouped_model, label, monitor, serve, wards
from tests.policy.streams import drifted, live, model, point, set_policy, settled, status, turn
from tests.samples import CLASSES, coverage, outputs, probabilities_model, warning_codes
from tests.servers import ok, problem, wait_for

SMALL = {"every": 100, "window": 300}


def sets_of(server, name, rows, **options):
    return ok(server.post(name, "predict_set", rows=rows, **options))


def events(server, name, kind):
    return ok(server.http.get(f"/models/{name}/history", params={"type": kind}))["events"]


def test_the_level_follows_the_misses_of_sets_before_they_are_filled(service, name):
    probabilities_model(service, name, 500)
    assert set_policy(service, name, recalibrate=SMALL)["recalibrate"]["keep"] == 20
    level, padded, seen = 0.1, 0, []
    for seed in (1, 2, 3, 4):
        data = outputs(100, seed)
        bare = sets_of(service, name, data["rows"], allow_empty=True)["sets"]
        ids, labels, _ = serve(service, name, 100, seed)
        for own, y in zip(bare, labels, strict=True):
            level += 0.001 * (0.1 - (y not in own))
        padded += bare.count([])
        seen.append(data)
        label(service, name, ids[:99], labels[:99])
        assert not status(service, name)["pending"]
        label(service, name, ids, labels)
        assert settled(service, name)["last_outcome"]["version"] == 2 + seed
        assert live(service, name)["level"] == pytest.approx(level)
    made = live(service, name)
    assert padded > 0
    assert (made["n"], made["alpha"], made["promise"]) == (300, 0.1, "long_run")
    assert made["guarantee"]["proven"] is made["coverage_floor"] is None
    assert events(service, name, "alias_moved")[0]["actor"] == "policy"

    window = {key: [x for data in seen[1:] for x in data[key]] for key in ("rows", "labels")}
    plain = ok(service.post(name, "calibrate", **window, activate=False), 201)
    assert (plain["promise"], plain["level"]) == ("exchangeable", None)
    rows, twin = outputs(500, 9)["rows"], {"version": plain["version"]}
    answer = sets_of(service, name, rows)
    assert (answer["alpha"], answer["guarantee"]["proven"]) == (0.1, None)
    assert answer["sets"] == sets_of(service, name, rows, alpha=made["level"], **twin)["sets"]
    other = sets_of(service, name, rows, alpha=0.2)
    assert other["sets"] == sets_of(service, name, rows, alpha=0.2, **twin)["sets"]


def test_a_level_under_zero_keeps_every_label_and_the_run_has_one_alarm(service, name):
    probabilities_model(service, name, 500)
    set_policy(service, name, recalibrate={"every": 400})
    data = outputs(400, 1)
    data["labels"] = [CLASSES[np.argmin(row)] for row in data["rows"]]
    turn(service, name, 400, 1, data)
    made = live(service, name)
    assert made["level"] < 0
    assert (made["mean_size"], made["threshold"]) == (3, None)
    assert "every_label_kept" in warning_codes(made)
    assert {len(each) for each in sets_of(service, name, outputs(200, 2)["rows"])["sets"]} == {3}
    assert "replaced_often" in warning_codes(monitor(service, name))
    assert monitor(service, name, all_versions=True)["status"] == "undercovering"
    assert gauges(service, name)["undercovering", None] == 1
    wait_for(lambda: events(service, name, "alarm_raised"), "the alarm")
    turn(service, name, 400, 3)
    wait_for(lambda: events(service, name, "alarm_cleared"), "its end")
    assert len(events(service, name, "alarm_raised")) == 1


def test_pruning_loses_no_row_and_spares_aliases_and_peoples_versions(service, name):
    probabilities_model(service, name, 500)
    set_policy(service, name, recalibrate={**SMALL, "keep": 2})
    turn(service, name, 100, 1)
    point(service, name, "marked", 3)
    turn(service, name, 100, 2)
    late_ids, late_labels, late_sets = serve(service, name, 50, 3)
    serve(service, name, 30, 4, version=2)
    set_policy(service, name, recalibrate={**SMALL, "keep": 2, "random_sample": True})
    for seed in (5, 6, 7):
        turn(service, name, 100, seed)
    assert [each["version"] for each in model(service, name)["versions"]] == [1, 2, 3, 6, 7]
    problem(service.post(name, "predict_set", 4, rows=[[1, 0, 0]]), 404, "not_found")
    before = monitor(service, name, all_versions=True)
    assert (before["served"], before["labelled"]) == (550, 500)
    assert label(service, name, late_ids, late_labels)["matched"] == 50
    after = monitor(service, name, all_versions=True)
    hits = 550 * after["coverage"] - 500 * before["coverage"]
    assert hits == pytest.approx(50 * coverage(late_sets, late_labels))
    assert ok(service.post(name, "calibrate", from_feedback={}, activate=False), 201)["n"] == 550
    both = service.http.get(f"/models/{name}/monitor?all_versions=true&version=2")
    problem(both, 422, "invalid_input")
    ok(service.http.delete(f"/models/{name}"), 204)


def test_all_versions_of_a_single_one_is_its_own_report(server, name):
    probabilities_model(server, name, 1000, max_error=0.2, scope="label")
    assert monitor(server, name, all_versions=True)["status"] == "no_labels"
    set_policy(server, name, audit_rate=0.2)
    day = Day(server, name, 1500)
    own, pooled = day.label(day.audit | ~day.decided), monitor(server, name, all_versions=True)
    for report in (own, pooled):
        del report["calibration_age_seconds"]
    assert own["basis"] == "audited"
    assert pooled == own


def test_a_rollback_pauses_it_until_it_is_resumed(server, name):
    def run(line):
        result = CliRunner().invoke(app, [*line.split(), name, "--url", server.url])
        assert result.exit_code == 0, result.output
        return result.stdout

    probabilities_model(server, name)
    assert "every 100 labels" in run('policy --recalibrate {"every":100}')
    ok(server.post(name, "calibrate", **outputs(300, 8), activate=False), 201)
    assert turn(server, name, 100, 1)["version"] == 4
    point(server, name, "live", 3)
    assert turn(server, name, 100, 2)["version"] == 5
    point(server, name, "live", 3)
    turn(server, name, 100, 3)
    assert status(server, name)["paused"]
    assert "rolled back from version 5 to 3" in run("policy")
    assert live(server, name)["version"] == 3
    resumed = json.loads(run("policy --resume --json"))
    assert (resumed["paused"], resumed["pending"]) == (False, False)
    assert turn(server, name, 100, 4)["version"] == 6
    assert json.loads(run("monitor --all-versions --json"))["labelled"] == 400


def test_an_upload_that_waits_for_its_calibration_is_not_overtaken(server, name):
    probabilities_model(server, name)
    set_policy(server, name, recalibrate=SMALL)
    ok(server.post(name, "versions", kind="probabilities", classes=CLASSES), 201)
    assert turn(server, name, 100, 1)["version"] == 4
    assert "?version=3" in server.post(name, "calibrate", **outputs(100, 2)).json()["detail"]


def test_only_a_random_sample_is_used(service, name):
    probabilities_model(service, name, 500)

    def outcome(seed, pick, **policy):
        set_policy(service, name, **policy)
        day = Day(service, name, 800, seed)
        day.label(rows := pick(day))
        return settled(service, name)["last_outcome"], int(rows.sum())

    some = np.random.default_rng(0).random(800) < 0.3
    declared = {"every": 100, "window": 200, "random_sample": True}
    assert "have no label" in outcome(1, lambda _: some, recalibrate=SMALL)[0]["reason"]
    assert outcome(2, lambda _: some, recalibrate=declared)[0]["status"] == "live"
    picked, _ = outcome(3, lambda day: day.sizes > 1, recalibrate=declared)
    assert (picked["status"], live(service, name)["version"]) == ("skipped", 3)
    assert "whatever `random_sample` says" in picked["reason"]
    policy = {"recalibrate": {"every": 100}, "audit_rate": 0.3}
    assert outcome(4, lambda day: day.audit | (day.sizes > 2), **policy)[0]["status"] == "live"
    assert live(service, name)["n"] == monitor(service, name, all_versions=True)["audited"]


def test_labels_out_of_order_give_the_latest_complete_stretch(server, name):
    probabilities_model(server, name)
    set_policy(server, name, recalibrate={"every": 250})
    day, places = Day(server, name, 500), np.arange(500)
    day.label((places < 300) | (places % 2 == 1))
    assert settled(server, name)["last_outcome"]["status"] == "live"
    assert live(server, name)["n"] == 300


def test_unknown_labels_count_as_missed_and_block_nothing(server, name):
    probabilities_model(server, name)
    set_policy(server, name, recalibrate=SMALL)
    ids, labels, _ = serve(server, name, 1200)
    label(server, name, ids, [*labels[:-20], *["elk"] * 20], new_labels=True)
    settled(server, name)
    assert live(server, name)["n"] == 280
    assert "new_labels" in warning_codes(live(server, name))


@pytest.mark.parametrize(
    "options",
    [
        {"scope": "label", "rare_labels": "pool", "max_error": 0.2},
        {"scope": "label_max", "randomization": "fresh"},
        {"scope": "difficulty", "score": "auto"},
        {"confidence": 0.9, "temperature": "auto"},
        {"group_by": "ward"},
    ],
    ids=lambda options: "-".join(options),
)
def test_it_keeps_the_options(server, name, options):
    make = wards if "group_by" in options else outputs
    if "group_by" in options:
        grouped_model(server, name)
    else:
        probabilities_model(server, name, 1000, **options)
    before = live(server, name)
    set_policy(server, name, recalibrate={"every": 300, "window": 500})
    for seed, n in ((1, 1100), (2, 300)):
        assert turn(server, name, n, seed, drifted(make(n, seed), seed, 0.1))["status"] == "live"
    after = live(server, name)
    kept = ("scope", "max_error", "rare_labels", "randomization", "confidence", "group_by")
    assert [after[key] for key in kept] == [before[key] for key in kept]
    assert after["level"] <= 0.1
    report = monitor(server, name, all_versions=True)
    assert report["labelled"] == 1400
    assert len(report["by_group"]) == 5 * ("group_by" in options)


def test_labels_from_many_callers_are_counted_once(service, name):
    probabilities_model(service, name, 500)
    set_policy(service, name, recalibrate={"every": 100, "random_sample": True})
    # Few enough that no label is late, and so judged by whichever version is live by then.
    data = outputs(700, 1)
    bare = sets_of(service, name, data["rows"], allow_empty=True)["sets"]
    ids, labels, _ = serve(service, name, 700)

    def send(at):
        label(service, name, ids[at : at + 100], labels[at : at + 100])

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(send, [*range(0, 700, 100)] * 2))
    settled(service, name)
    assert live(service, name)["level"] == pytest.approx(0.1 + 0.7 * (coverage(bare, labels) - 0.9))
    jobs = ok(service.http.get("/jobs", params={"model": name}))["jobs"]
    assert len(jobs) == len(model(service, name)["versions"]) - 2 <= 8


@pytest.mark.parametrize("part", [{"every": 0}, {"window": 5}, {"keep": True}, {"evry": 9}, "{"])
def test_a_bad_part_is_named(server, part):
    answer = server.http.put("/models/iris/policy", json={"recalibrate": part})
    assert "`recalibrate" in problem(answer, 422, "invalid_input")
