"""A policy beside refits, its own and other people's, and across restarts."""

import pytest

from tests.monitoring.traffic import label, serve
from tests.policy.streams import drifted, live, model, set_policy, settled, status, turn
from tests.samples import CLASSES, blobs, coverage, outputs, probabilities_model
from tests.servers import Server, ok, wait_for

LINEAR = {"estimator": "logistic_regression", "folds": 3}


def rotated(n, seed):
    data = blobs(n, seed)
    return {**data, "labels": [CLASSES[CLASSES.index(y) - 1] for y in data["labels"]]}


def test_training_rows_are_left_out_and_an_alarm_brings_a_refit(service, name):
    service.refitted(service.post(name, "refit", **blobs(400, 0), **LINEAR))
    set_policy(service, name, recalibrate={"every": 200}, refit={"on_alarm": True})
    assert "was not trained on" in turn(service, name, 400, 0, blobs(400, 0))["reason"]
    assert turn(service, name, 200, 1, blobs(200, 1))["status"] == "live"
    assert (live(service, name)["method"], live(service, name)["n"]) == ("split", 200)
    assert status(service, name)["last_refit"] is None

    turn(service, name, 200, 2, rotated(200, 2))
    assert "It waits" in status(service, name)["last_refit"]["reason"]
    assert live(service, name)["mean_size"] > 2.5
    turn(service, name, 200, 3, rotated(200, 3))
    refit = status(service, name)["last_refit"]
    assert (refit["status"], refit["version"]) == ("live", live(service, name)["version"])
    fresh = rotated(1000, 4)
    sets = ok(service.post(name, "predict_set", rows=fresh["rows"]))["sets"]
    assert coverage(sets, fresh["labels"]) > 0.87
    assert sum(map(len, sets)) < 1700

    assert turn(service, name, 200, 5, rotated(200, 5))["action"] == "recalibrate"
    assert status(service, name)["last_refit"] == refit
    turn(service, name, 700, 6, rotated(700, 6))
    assert status(service, name)["last_refit"]["job"] != refit["job"]


def test_a_model_that_runs_elsewhere_says_why_it_is_not_refitted(server, name):
    probabilities_model(server, name, 500)
    set_policy(server, name, refit={"on_alarm": True})
    outcome = turn(server, name, 500, 1, drifted(outputs(500, 1), 1))
    assert (outcome["action"], outcome["status"]) == ("refit", "skipped")
    assert "runs elsewhere" in outcome["reason"]


@pytest.mark.slow
def test_it_does_not_wait_for_a_long_refit(service, name):
    service.refitted(service.post(name, "refit", **blobs(200, 0), **LINEAR))
    set_policy(service, name, recalibrate={"every": 100})
    slow = {"estimator": "random_forest", "method": "jackknife_plus"}
    job = ok(service.post(name, "refit", **blobs(300, 1), **slow), 202)["id"]
    try:
        wait_for(lambda: service.job(job)["status"] == "running", "the refit")
        assert turn(service, name, 100, 2, blobs(100, 2))["status"] == "live"
        assert service.job(job)["status"] == "running"
    finally:
        ok(service.http.post(f"/jobs/{job}/cancel"))


@pytest.mark.slow
def test_due_work_outlasts_a_kill(tmp_path):
    with Server(tmp_path / "models", run_jobs=False) as server:
        probabilities_model(server, "m")
        set_policy(server, "m", recalibrate={"every": 100})
        label(server, "m", *serve(server, "m", 100)[:2])
        assert status(server, "m")["pending"]
        server.kill()
    with Server(tmp_path / "models") as server:
        assert settled(server, "m")["last_outcome"]["version"] == 3
        assert len(model(server, "m")["versions"]) == 3
