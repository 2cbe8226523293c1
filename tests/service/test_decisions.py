"""Decisions and the options for smaller sets, through every route."""

import csv
import io
import json

import numpy as np
import pytest

from tests.samples import CLASSES, as_csv, blobs, outputs, probabilities_model, warning_codes
from tests.servers import ok, problem

ROWS = [[0.995, 0.003, 0.002], [0.4, 0.35, 0.25], [0.001, 0.001, 0.998]]
DECIDED = ["ant", None, "cow"]


@pytest.fixture(scope="module")
def deciding(server):
    probabilities_model(server, "deciding", 3000, max_error=0.1)
    return "deciding"


def test_every_interface_gives_the_same_decisions(server, deciding):
    answer = ok(server.post(deciding, "predict_set", rows=ROWS, include=["typicality"]))
    promise = answer["decision_guarantee"]
    assert answer["decisions"] == DECIDED
    assert promise == {
        "max_error": 0.1,
        "confidence": 0.95,
        "proven": True,
        "expected_share": pytest.approx(0.25, abs=0.1),
    }
    tops = np.max(outputs(3000, 0)["rows"], axis=1)
    assert answer["typicality"] == [(1 + (tops <= max(row)).sum()) / 3001 for row in ROWS]

    reply = server.http.post(
        f"/models/{deciding}/predict_set/file",
        files={"file": as_csv(CLASSES, ROWS)},
        data={"include": "typicality"},
        headers={"Accept": "text/csv"},
    )
    table = list(csv.DictReader(io.StringIO(reply.text)))
    assert [row["decision"] or None for row in table] == DECIDED
    assert [float(row["typicality"]) for row in table] == answer["typicality"]
    assert json.loads(reply.headers["Coverset-Decision-Guarantee"]) == promise

    scored = ok(server.post(deciding, "invocations", inputs=ROWS))
    assert (scored["decisions"], scored["decision_guarantee"]) == (DECIDED, promise)

    tensor = {"name": "rows", "shape": [3, 3], "datatype": "FP64", "data": ROWS}
    body = {"inputs": [tensor], "parameters": {"max_error": 0.4}}
    inferred = ok(server.http.post(f"/v2/models/{deciding}/infer", json=body))
    assert inferred["outputs"][-1]["data"] == [0, 0, 2]
    assert inferred["parameters"]["decision_max_error"] == 0.4


def test_the_level_is_inherited_chosen_per_request_and_turned_off(server, name):
    assert probabilities_model(server, name, 3000)["max_error"] is None
    assert "decisions" not in ok(server.post(name, "predict_set", rows=ROWS))
    assert ok(server.post(name, "predict_set", rows=ROWS, max_error=0.1))["decisions"] == DECIDED
    strict = ok(server.post(name, "predict_set", rows=ROWS, max_error=1e-4))
    assert (strict["decisions"], warning_codes(strict)) == ([None] * 3, ["nothing_decided"])
    problem(server.post(name, "predict_set", rows=ROWS, max_error=2), 422, "invalid_input")

    ok(server.post(name, "calibrate", **outputs(500, 1), max_error=0.2), 201)
    assert ok(server.post(name, "calibrate", **outputs(500, 2)), 201)["max_error"] == 0.2
    off = ok(server.post(name, "calibrate", **outputs(500, 3), max_error=0), 201)
    assert off["max_error"] is None


def test_evaluation_and_profile_give_the_share_against_the_error(server, deciding):
    data = outputs(4000, 7)
    report = ok(server.post(deciding, "evaluate", **data))
    answer = ok(server.post(deciding, "predict_set", rows=data["rows"]))
    truth = data["labels"]
    wrong = [d != y for d, y in zip(answer["decisions"], truth, strict=True) if d]
    singles = [s != [y] for s, y in zip(answer["sets"], truth, strict=True) if len(s) == 1]
    expected = {
        "decided_rate": len(wrong) / 4000,
        "decided_error": np.mean(wrong),
        "singleton_error": np.mean(singles),
    }
    [point] = [each for each in report["curve"] if each["max_error"] == 0.1]
    for figures in (report, point):
        assert {key: figures[key] for key in expected} == pytest.approx(expected)
        low, high = figures["decided_error_interval"]
        assert low < figures["decided_error"] < high

    curve = ok(server.http.get(f"/models/{deciding}/versions/2/profile"))["curve"]
    [point] = [each for each in curve if each["max_error"] == 0.1]
    assert point["decided_rate"] == answer["decision_guarantee"]["expected_share"]
    assert point["singleton_error"] == pytest.approx(expected["singleton_error"], abs=0.04)
    assert all((each["decided_error"] or 0) < each["max_error"] for each in curve)


def test_evaluation_counts_a_class_that_the_model_lacks_when_asked(server, deciding):
    data = {"rows": ROWS, "labels": ["dog", "ant", "cow"]}
    assert "new_labels" in problem(server.post(deciding, "evaluate", **data), 422, "unknown_label")
    report = ok(server.post(deciding, "evaluate", **data, new_labels=True))
    assert (report["decided_error"], warning_codes(report)) == (0.5, ["new_labels"])
    assert {each["label"]: each["coverage"] for each in report["by_label"]}["dog"] == 0


@pytest.mark.parametrize("method", ["split", "cv_plus", "jackknife_minmax"])
def test_a_refit_takes_the_new_options_and_passes_them_on(server, name, method):
    chosen = {"scope": "difficulty", "score": "auto", "max_error": 0.3}
    data = blobs(130 if method == "jackknife_minmax" else 700, 0)
    fit = {"estimator": "naive_bayes", "method": method}
    version = server.refitted(server.post(name, "refit", **data, **fit, **chosen))
    assert version["score"] != "auto"
    assert version["guarantee"]["proven"] == (0.9 if method == "split" else None)

    report = ok(server.post(name, "evaluate", **blobs(2000, 1)))
    assert len(report["by_difficulty"]) == len(version["difficulty_edges"]) + 1 > 1
    assert report["coverage"] > 0.85
    assert report["decided_rate"] > 0.5
    assert report["decided_error"] < 0.3
    assert report["decision_guarantee"]["proven"] == (method == "split")

    again = ok(server.post(name, "calibrate", **blobs(500, 2)), 201)
    assert (again["scope"], again["max_error"], again["n"]) == ("difficulty", 0.3, 400)


def test_pooled_labels_are_named(server, name):
    classes = [f"c{at}" for at in range(12)]
    version = probabilities_model(server, name, 110, classes, scope="label", rare_labels="pool")
    labels = outputs(110, 0, classes)["labels"]
    assert version["pooled_labels"] == [each for each in classes if labels.count(each) < 9]
    answer = ok(server.post(name, "predict_set", rows=outputs(1, 1, classes)["rows"]))
    assert warning_codes(answer) == ["labels_pooled"]


def test_a_dry_run_lists_alternatives(server, deciding):
    trial = ok(server.post(deciding, "calibrate", **outputs(2000, 4), dry_run=True))
    by_choice = {(each["scope"], each["score"]): each for each in trial["alternatives"]}
    own = by_choice["marginal", "aps"]
    assert own["mean_size"] == pytest.approx(trial["candidate"]["mean_size"], rel=0.05)
    assert by_choice["marginal", "lac"]["mean_size"] < own["mean_size"]
    assert by_choice["difficulty", "auto"]["hard_row_coverage"] > 0.84
