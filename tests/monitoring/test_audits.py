"""A policy picks rows to label, and they speak for the rest when the other labels are picked."""

import csv
import io
import json

import numpy as np
import pytest
from scipy.stats import binomtest

from coverset.registry.policy import Policy, StoredPolicy
from tests.monitoring.traffic import Day, audit_rate, label, monitor, serve
from tests.samples import CLASSES, as_csv, outputs, probabilities_model, warning_codes
from tests.servers import ok, problem


def waiting(server, name, limit=1000):
    ids, query = [], {"limit": limit}
    while True:
        page = ok(server.http.get(f"/models/{name}/audit", params=query))
        assert len(page["ids"]) <= limit
        ids += page["ids"]
        if page["next"] is None:
            return ids
        query["after"] = page["next"]


def from_feedback(server, name, **window):
    return server.post(name, "calibrate", from_feedback=window)


def test_picks_follow_the_rate_and_the_key_and_no_pattern_of_ids():
    ids = [str(number) for number in range(40_000)]
    low, high, other, every = (
        np.array(StoredPolicy(Policy(audit_rate=rate), key).audits(ids))
        for rate, key in ((0.05, b"a"), (0.3, b"a"), (0.05, b"b"), (1, b"a"))
    )
    assert every.all() and high[low].all()
    for picks, rate in ((low, 0.05), (high, 0.3), (low[::10], 0.05), (other[low], 0.05)):
        assert binomtest(int(picks.sum()), len(picks), rate).pvalue > 0.001


def test_a_policy_is_stored_checked_and_deleted(service, name):
    path = f"/models/{name}/policy"
    for call in (
        service.http.get(path),
        service.http.put(path, json={}),
        service.http.delete(path),
    ):
        problem(call, 404, "not_found")
    problem(service.http.get(f"/models/{name}/audit"), 404, "not_found")
    probabilities_model(service, name)
    assert ok(service.http.get(path))["audit_rate"] is None
    for bad in ({"audit_rate": 5}, {"audit_rate": -0.1}, {"audit_rate": True}, {"audit": 0.1}):
        assert "`audit" in problem(service.http.put(path, json=bad), 422, "invalid_input")
    problem(service.http.get(f"/models/{name}/audit?after=x"), 422, "invalid_input")
    audit_rate(service, name, 0.25)
    assert ok(service.http.get(path))["audit_rate"] == 0.25
    ok(service.http.delete(path), 204)
    assert ok(service.http.get(path))["audit_rate"] is None
    audit_rate(service, name, 1)
    ok(service.http.delete(f"/models/{name}"), 204)
    probabilities_model(service, name)
    assert Day(service, name, 5).audit is None


def test_each_worker_follows_a_change_at_once(service, name):
    probabilities_model(service, name)
    for step in range(12):
        audit_rate(service, name, step % 2)
        body = {"rows": [[0.2, 0.3, 0.5]], "ids": [str(step)]}
        # On a new connection, which any worker may take.
        answer = service.http.post(
            f"/models/{name}/predict_set", json=body, headers={"connection": "close"}
        )
        assert ok(answer)["audit"] == [bool(step % 2)]


def test_a_retry_picks_the_same_whatever_has_changed(service, name):
    probabilities_model(service, name)
    assert Day(service, name, 20, seed=9).audit is None
    audit_rate(service, name, 0.3)
    first = Day(service, name, 2100).audit
    assert 0.24 < first.mean() < 0.36
    assert "audit" not in ok(service.post(name, "predict_set", rows=[[0.2, 0.3, 0.5]]))
    audit_rate(service, name, 1)
    assert not Day(service, name, 20, seed=9).audit.any()
    ok(service.post(name, "calibrate", **outputs(200, 3), activate=True), 201)
    assert (Day(service, name, 100).audit == first[:100]).all()
    ok(service.http.delete(f"/models/{name}/policy"), 204)
    rows = [[f"1-{at}", *row] for at, row in enumerate(outputs(100, 1)["rows"])]
    table = service.http.post(
        f"/models/{name}/predict_set/file",
        files={"file": ("rows.csv", as_csv(["id", *CLASSES], rows))},
        data={"id_column": "id"},
        headers={"accept": "text/csv"},
    )
    flags = [json.loads(row["audit"]) for row in csv.DictReader(io.StringIO(table.text))]
    assert flags == first[:100].tolist()


def test_the_list_holds_each_id_that_a_label_can_reach_once(service, name):
    probabilities_model(service, name)
    audit_rate(service, name, 1)
    ids, labels, _ = serve(service, name, 30)
    ok(service.post(name, "calibrate", **outputs(200, 3), activate=True), 201)
    serve(service, name, 10)
    newer = serve(service, name, 7, seed=2)[0]
    reused = ok(service.post(name, "predict_set", rows=[[0.2, 0.3, 0.5]], ids=ids[:1]))
    assert reused["audit"] == [False]
    label(service, name, ids[5:15], labels[5:15])
    for limit in (1, 4, 19, 26, 1000):
        assert waiting(service, name, limit) == ids[1:5] + ids[15:] + newer
    ok(service.http.delete(f"/models/{name}/versions/2"), 204)
    assert waiting(service, name) == ids[1:5] + newer


def test_reviews_alone_are_unverified_and_audits_make_them_speak(service, name):
    probabilities_model(service, name, 2000, max_error=0.15)
    first = Day(service, name, 1000)
    for chosen in (np.flatnonzero(~first.decided)[:3], ~first.decided):
        report = first.label(chosen)
        assert (report["status"], report["decided_error"]) == ("unverified", None)
        assert "decisions_unchecked" in warning_codes(report)
    assert "audited row" in problem(from_feedback(service, name, audited=True), 422, "too_few_rows")

    audit_rate(service, name, 0.2)
    day = Day(service, name, 2000, seed=2)
    report = day.label(~day.decided)
    assert report["status"] == "unverified"
    assert report["audited_unlabelled"] == (day.audit & day.decided).sum()
    assert "audits_unlabelled" in warning_codes(report)
    unproven = ok(from_feedback(service, name, audited=True, random_sample=True), 201)
    assert (unproven["guarantee"]["proven"], unproven["activated"]) == (None, False)

    report = day.label(day.audit)
    assert (report["status"], report["basis"]) == ("ok", "audited")
    assert warning_codes(report) == ["audited_rows_only"]
    assert report["basis_rows"] == report["audited"] == day.audit.sum() < report["labelled"]
    assert report["coverage"] == pytest.approx(day.covered[day.audit].mean())
    assert report["decided_error"] == pytest.approx(day.wrong[day.audit & day.decided].mean())

    # Audits that are under way hold nothing back.
    Day(service, name, 100, seed=3)
    assert monitor(service, name)["status"] == "ok"
    assert ok(from_feedback(service, name), 201)["guarantee"]["proven"] is None
    version = ok(from_feedback(service, name, audited=True), 201)
    assert (version["n"], version["guarantee"]["proven"]) == (day.audit.sum(), 0.9)
    assert version["activated"] and "audits_unlabelled" in warning_codes(version)


def test_audits_that_ended_or_are_skipped_speak_for_nothing(server, name):
    probabilities_model(server, name, 2000, max_error=0.15)
    audit_rate(server, name, 0.2)
    day = Day(server, name, 1500)
    some = day.audit & (np.arange(1500) % 2 == 0)
    report = day.label(some)
    assert (report["status"], "audits_skipped" in warning_codes(report)) == ("unverified", True)
    assert ok(from_feedback(server, name, audited=True), 201)["guarantee"]["proven"] is None
    assert day.label(day.audit | ~day.decided)["status"] == "ok"
    audit_rate(server, name, 0)
    later = Day(server, name, 500, seed=2)
    report = later.label(~later.decided)
    assert (report["status"], report["basis"]) == ("unverified", "labelled")


def test_complaints_do_not_raise_the_alarm_and_complete_labels_all_count(server, name):
    probabilities_model(server, name, 2000, max_error=0.15)
    audit_rate(server, name, 0.1)
    day = Day(server, name, 3000)
    report = day.label(day.wrong)
    assert (report["status"], report["alarm"]["last_raised_at"]) == ("unverified", None)
    report = day.label(day.audit)
    assert (report["status"], report["basis"]) == ("ok", "audited")
    report = day.label(slice(None))
    assert (report["basis"], report["basis_rows"], report["warnings"]) == ("labelled", 3000, [])


def test_unseen_leaves_out_the_rows_that_the_base_has(service, name):
    probabilities_model(service, name)
    label(service, name, *serve(service, name, 150)[:2])
    assert ok(from_feedback(service, name), 201)["n"] == 150
    assert "sure to be new" in problem(
        from_feedback(service, name, unseen=True), 422, "too_few_rows"
    )
    label(service, name, *serve(service, name, 120, seed=2)[:2])
    for window, n in (({}, 270), ({"latest": 100}, 250), ({"latest": 200}, 270)):
        body = {"from_feedback": {"unseen": True, **window}, "mode": "append", "activate": False}
        version = ok(service.post(name, "calibrate", **body), 201)
        assert (version["n"], version["guarantee"]["proven"]) == (n, 0.9)


def test_unseen_keeps_new_rows_that_repeat_by_nature(server, name):
    def coarse(n, seed):
        rows = np.random.default_rng(seed).permuted(np.tile([0.6, 0.3, 0.1], (n, 1)), axis=1)
        return {"rows": rows.tolist(), "labels": outputs(n, seed)["labels"]}

    probabilities_model(server, name)
    label(server, name, *serve(server, name, 150, data=coarse(150, 1))[:2])
    ok(server.post(name, "calibrate", from_feedback={}, activate=True), 201)
    label(server, name, *serve(server, name, 120, seed=2, data=coarse(120, 2))[:2])
    assert ok(from_feedback(server, name, unseen=True), 201)["n"] == 120
