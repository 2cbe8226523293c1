from datetime import UTC, datetime

import numpy as np
import pytest

from tests.monitoring.traffic import label, monitor, serve
from tests.samples import CLASSES, blobs, outputs, probabilities_model, warning_codes
from tests.servers import ok, problem

QUICK_FIT = {"estimator": {"name": "naive_bayes"}, "method": "split"}


def calibrate(server, name, window, **options):
    return server.post(name, "calibrate", from_feedback=window, **options)


def now():
    return datetime.now(UTC).isoformat()


def test_it_calibrates_as_an_upload_of_the_same_rows_would(service, name):
    probabilities_model(service, name)
    label(service, name, *serve(service, name, 300)[:2])
    serve(service, name, 20, seed=2)
    version = ok(calibrate(service, name, {"latest": 100}), 201)
    newest = {field: values[200:] for field, values in outputs(300, 1).items()}
    uploaded = ok(service.post(name, "calibrate", **newest), 201)
    assert (version["n"], version["guarantee"]["proven"]) == (100, 0.9)
    assert version["threshold"] == uploaded["threshold"]


def test_nothing_is_proven_where_labels_may_have_been_picked(service, name):
    probabilities_model(service, name)
    start = now()
    label(service, name, *serve(service, name, 50)[:2])
    middle = now()
    ids, labels, _ = serve(service, name, 100, seed=2)
    label(service, name, ids[::2], labels[::2])
    for window, n, proven in (
        ({"since": start, "until": middle}, 50, 0.9),
        ({"since": middle}, 50, None),
        ({"since": middle, "random_sample": True}, 50, 0.9),
        ({"latest": 1000}, 100, None),
        ({"latest": 30}, 30, None),
    ):
        trial = ok(calibrate(service, name, window, dry_run=True))
        version = ok(calibrate(service, name, window), 201)
        assert (version["n"], version["guarantee"]["proven"]) == (n, proven), window
        assert trial["guarantee"] == version["guarantee"]
        assert ("partly_labelled" in warning_codes(version)) == (proven is None)
        assert version["activated"] == (proven is not None)
    answer = ok(service.post(name, "predict_set", version["version"], rows=[[1, 0, 0]]))
    assert answer["guarantee"]["proven"] is None


def test_a_row_that_two_versions_answered_comes_once(service, name):
    probabilities_model(service, name)
    ok(service.post(name, "calibrate", **outputs(200, 5)), 201)
    serve(service, name, 50, version=2)
    label(service, name, *serve(service, name, 50)[:2])
    assert ok(calibrate(service, name, {}), 201)["n"] == 50


def test_the_outputs_of_another_model_are_left_out(service, name):
    probabilities_model(service, name)
    label(service, name, *serve(service, name, 50)[:2])
    ok(service.post(name, "versions", kind="probabilities", classes=CLASSES), 201)
    assert "left out" in problem(calibrate(service, name, {}, version=3), 422, "too_few_rows")
    ok(service.post(name, "calibrate", version=3, **outputs(200, 5)), 201)
    label(service, name, *serve(service, name, 30, seed=2)[:2])
    version = ok(calibrate(service, name, {}), 201)
    assert version["n"] == 30
    assert "versions_left_out" in warning_codes(version)


def test_deleting_a_version_does_not_part_its_heirs_from_its_base(service, name):
    probabilities_model(service, name)
    label(service, name, *serve(service, name, 50)[:2])
    for seed in (5, 6):
        ok(service.post(name, "calibrate", **outputs(200, seed)), 201)
    ok(service.http.delete(f"/models/{name}/versions/3"), 204)
    version = ok(calibrate(service, name, {}), 201)
    assert (version["n"], version["warnings"]) == (50, [])


def test_the_callers_u_does_not_reach_a_calibration(server, name):
    probabilities_model(server, name, randomization="fresh")
    label(server, name, *serve(server, name, 300, u=[0] * 300)[:2])
    uploaded = ok(server.post(name, "calibrate", **outputs(300, 1)), 201)
    assert ok(calibrate(server, name, {}), 201)["threshold"] == uploaded["threshold"]
    ok(calibrate(server, name, {}, randomization="hashed"), 201)


def test_rows_are_not_appended_twice(server, name):
    probabilities_model(server, name)
    label(server, name, *serve(server, name, 50)[:2])
    assert ok(calibrate(server, name, {}, mode="append"), 201)["n"] == 250
    again = calibrate(server, name, {}, mode="append")
    assert "from_feedback.since" in problem(again, 422, "rows_already_stored")


@pytest.mark.parametrize("route", ["calibrate", "refit"])
def test_bad_requests_are_explained(server, name, route):
    probabilities_model(server, name)
    for body, code, words in (
        ({"from_feedback": {}}, "too_few_rows", "/feedback"),
        ({"from_feedback": {}, **outputs(20, 1)}, "invalid_input", "Leave out `rows`"),
        ({"from_feedback": {"latest": 0}}, "invalid_input", "latest"),
        ({"from_feedback": {"last": 5}}, "invalid_input", "No such field"),
        ({"rows": [[1, 0, 0]]}, "invalid_input", "`labels`"),
    ):
        assert words in problem(server.post(name, route, **body), 422, code)


def shop(n, seed, towns):
    data, random = blobs(n, seed), np.random.default_rng(seed)
    rows = [[*row, towns[random.integers(len(towns))], 1] for row in data["rows"]]
    return {"rows": rows, "labels": data["labels"]}


@pytest.mark.slow
def test_a_refit_learns_the_categories_that_were_served(service, name):
    columns = ["a", "b", "c", "town", "constant"]
    first = shop(100, 0, ["Ayr", "Ely"])
    service.refitted(service.post(name, "refit", **first, columns=columns, **QUICK_FIT))
    served = shop(200, 1, ["Ayr", "Rye", None, "Wick"])
    label(service, name, *serve(service, name, 200, data=served)[:2])
    unseen = np.mean([row[3] in ("Rye", "Wick") for row in served["rows"]])
    assert monitor(service, name)["unseen_category_share"] == pytest.approx(unseen)

    uploaded = service.refitted(service.post(name, "refit", **served, activate=False))
    for options in ({}, QUICK_FIT):
        response = service.post(name, "refit", version=1, from_feedback={}, **options)
        version = service.refitted(response)
        assert version["threshold"] == uploaded["threshold"]
        assert version["columns"] == uploaded["columns"]
    assert "since" in problem(calibrate(service, name, {}), 422, "rows_seen_in_training")

    wider = {"rows": [[*row, row[0] ** 2] for row in first["rows"]], "labels": first["labels"]}
    service.refitted(service.post(name, "refit", **wider, columns=[*columns, "d"], **QUICK_FIT))
    assert "lack columns" in problem(calibrate(service, name, {}), 422, "too_few_rows")
