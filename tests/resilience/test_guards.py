"""Files and text that a careless or hostile sender could use against the server or its users."""

import csv
import io
import json
import os
import pickle
import urllib.parse

import pytest
import skops.io
from prometheus_client.parser import text_string_to_metric_families
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from coverset.export import to_skops as dump_model
from tests.blackbox.sklearn.files.test_skops_file import set_node
from tests.blackbox.sklearn.upload.test_sandbox import OnLoad
from tests.resilience.tools import QUICK_FIT, ROWS, answer, forest, upload, versions
from tests.samples import as_csv, blobs, outputs, probabilities_model
from tests.servers import ok, problem

LABELS = ["=1+1", "@SUM(A1)", '-2+3";=cmd', "a\r\nSet-Cookie: x=1", "<b>ü</b>{x}%s\\"]


def with_node(field, value):
    model = forest()
    set_node(model[1], field, value)
    return dump_model(model)


def with_function(function):
    return skops.io.dumps(make_pipeline(FunctionTransformer(function), LogisticRegression()))


def test_malformed_models_are_refused_while_live_serves(server, name, tmp_path):
    ok(upload(server, name, forest(), as_csv(["x0", "x1", "x2"], **blobs(60, 1))), 201)
    before, whole, trace = answer(server, name), dump_model(forest()), tmp_path / "unpickled"
    for data, status, code, cause in [
        (with_node("left_child", 10**9), 422, "unsafe_model", "out of range"),
        (with_node("right_child", 0), 422, "unsafe_model", "out of range"),
        (with_node("feature", 10**9), 422, "unsafe_model", "out of range"),
        (with_function(json.dumps), 422, "unsafe_model", "json.dumps"),
        (pickle.dumps(OnLoad(os.mkdir, str(trace))), 415, "unsupported_format", "Pickle"),
        (whole[: len(whole) // 2], 415, "unsupported_format", "cut short"),
    ]:
        assert cause in problem(upload(server, name, data), status, code)
        assert answer(server, name) == before
    assert not trace.exists()
    assert len(versions(server, name)) == 1


@pytest.mark.parametrize(
    "spelling", ["..", "../x", "a\n", "a\r\nX: y", 'a"} 1', "a\x00", "=a", "a b", "é", "a" * 101]
)
def test_a_name_that_is_not_plain_is_refused(server, name, spelling):
    probabilities_model(server, name)
    escaped = urllib.parse.quote(spelling, safe="").replace(".", "%2E")
    for response in (
        server.post(escaped, "versions", kind="logits", classes=[0, 1]),
        server.post(escaped, "predict_set", rows=ROWS),
        server.post(name, "predict_set", spelling, rows=ROWS),
        server.http.put(f"/models/{name}/aliases/{escaped}", json={"version": 2}),
    ):
        assert response.status_code in (404, 422), response.text
        assert "x" not in response.headers
    assert all(json.loads(line)["event"] for line in server.log().splitlines())


def test_labels_and_ids_stay_text(server, name):
    probabilities_model(server, name, classes=LABELS, scope="label")
    rows = outputs(len(LABELS), 1, LABELS)["rows"]
    sets = ok(server.post(name, "predict_set", rows=rows, alpha=0.01))["sets"]
    assert {label for each in sets for label in each} == set(LABELS)

    response = server.http.post(
        f"/models/{name}/predict_set/file",
        files={"file": as_csv(LABELS, rows)},
        data={"include": "p_values", "ids": LABELS, "alpha": 0.01},
        headers={"Accept": "text/csv"},
    )
    assert response.status_code == 200, response.text
    assert "set-cookie" not in response.headers
    table = list(csv.DictReader(io.StringIO(response.text, newline="")))
    assert [len(json.loads(row["set"])) for row in table] == [len(LABELS)] * len(rows)
    for delimiter in ",;\t":
        cells = csv.reader(io.StringIO(response.text, newline=""), delimiter=delimiter)
        assert not [cell for row in cells for cell in row if cell.startswith(tuple("=+-@"))]

    families = text_string_to_metric_families(server.http.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples]
    counted = [s.value for s in samples if "predicted_rows" in s.name and name in s.labels.values()]
    assert counted == [2 * len(rows)]


def test_no_row_reaches_the_log_or_the_metrics(server, name):
    secret, number = "patient-zero", 987654.321
    data = blobs(60, 0, ["ant", "bee", secret])
    data["rows"][0] = [number, 3e38, -3e38]
    server.refitted(server.post(name, "refit", **data, **QUICK_FIT))
    for response in (
        server.post(name, "predict_set", rows=[[number, secret, 0]]),
        server.post(name, "calibrate", rows=[[number, 0, 0]] * 9, labels=[f"{secret}!"] * 9),
        server.post_file(name, "predict_set", f"x0,x1,x2\n{number},{secret},0\n"),
        server.http.post(f"/models/{name}/predict_set", content=f'{{"rows": [[{number}, {secret}'),
    ):
        assert response.status_code == 422
    ok(server.post(name, "predict_set", rows=[[number, 0, 0]], ids=[secret]))
    told = server.log() + server.http.get("/metrics").text
    assert name in server.log()
    assert secret not in told
    assert "987654.32" not in told
