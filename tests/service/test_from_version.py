"""A version's stored rows in place of an upload."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from coverset.service.from_version import _StoredSource
from coverset.service.options import CalibrationOptions, resolve_spec
from coverset.service.rows import labelled_rows
from coverset.settings import Limits
from coverset.tables.read.json.source import JsonSource
from tests.resilience.tools import QUICK_FIT, answer, upload
from tests.samples import CLASSES, as_csv, blobs, probabilities_model, warning_codes
from tests.servers import ok, problem

NAMES = ["heat", "noise", "flow"]


def linear(seed):
    data = blobs(90, seed)
    return LogisticRegression().fit(data["rows"], data["labels"])


@pytest.mark.slow
def test_a_new_upload_is_calibrated_as_on_the_file_itself(server, name):
    file, held = as_csv(NAMES, **blobs(80, 1)), blobs(80, 1)
    ok(upload(server, name, linear(0), file), 201)
    ok(upload(server, name, linear(2)), 201)
    stored = ok(server.post(name, "calibrate", 2, from_version=1), 201)
    sent = ok(server.post_file(name, "calibrate", file, 2, label_column="label"), 201)
    assert (stored["n"], stored["threshold"]) == (80, sent["threshold"])
    # It still knows what the file called its columns.
    backwards = as_csv(NAMES[::-1], [row[::-1] for row in held["rows"]])
    sets = ok(server.post_file(name, "predict_set", backwards, 3))["sets"]
    assert sets == ok(server.post(name, "predict_set", 3, rows=held["rows"]))["sets"]

    job = server.ended(server.post(name, "refit", 3, from_version=1, folds=3))
    assert (job["status"], warning_codes(job)) == ("succeeded", ["training_rows_not_stored"])
    problem(server.post(name, "calibrate", 1, from_version=2), 422, "invalid_input")
    assert "labels" in server.post(name, "calibrate", from_version=1, labels=["ant"]).text
    assert server.post(name, "calibrate", from_version=99).status_code == 404
    again = server.post(name, "calibrate", 1, from_version=1, mode="append")
    assert again.json()["code"] == "rows_already_stored"


@pytest.mark.slow
def test_a_refit_repeats_itself_with_groups_and_weights_and_spares_its_training_rows(server, name):
    groups = [f"site {row // 3}" for row in range(120)]
    sides = {"columns": NAMES, "groups": groups, "weights": list(range(1, 121))}
    server.refitted(server.post(name, "refit", **blobs(120, 3), **sides, **QUICK_FIT))
    server.refitted(server.post(name, "refit", from_version=1))
    assert answer(server, name, 2) == answer(server, name, 1)
    assert server.post(name, "calibrate", from_version=1).json()["code"] == "rows_seen_in_training"

    split = server.refitted(server.post(name, "refit", from_version=1, method="split"))
    assert ok(server.post(name, "calibrate", from_version=3), 201)["n"] == split["n"] == 60
    # A model without names takes the columns in their order.
    ok(upload(server, name, linear(0)), 201)
    assert ok(server.post(name, "calibrate", 5, from_version=3), 201)["n"] == 60


def test_outputs_serve_only_the_model_that_gave_them(server, name):
    first = probabilities_model(server, name)
    again = ok(server.post(name, "calibrate", from_version=2), 201)
    assert (again["n"], again["threshold"]) == (first["n"], first["threshold"])
    ok(server.post(name, "versions", kind="probabilities", classes=CLASSES), 201)
    refused = server.post(name, "calibrate", 4, from_version=2)
    assert "another's" in problem(refused, 422, "invalid_input")


def test_weights_stay_with_their_rows():
    source, spec = JsonSource(Limits(), **blobs(30, 0)), resolve_spec(CalibrationOptions(), None)
    schema, _ = source.infer_schema()
    rows = labelled_rows(source.read(schema, CLASSES), spec)
    stored = _StoredSource(replace(rows, weights=np.arange(30.0)), [], Limits())
    assert labelled_rows(stored.read(schema, CLASSES), spec).weights.tolist() == list(range(30))
