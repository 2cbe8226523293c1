import json
from dataclasses import replace
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from coverset.blackbox.kinds import KINDS, onnx
from coverset.conformal.options import Scope
from coverset.errors import IncompatibleModel, Unavailable
from coverset.settings import Settings
from coverset.storage.blobs import Draft
from tests.blackbox.onnx.graphs import WEIGHTS, draw, network, softmax
from tests.samples import warning_codes
from tests.servers import Server, ok, problem

CLASSES = ["ant", "bee", "cow"]


def labelled(n, seed):
    rows, codes = draw(n, seed)
    return {"rows": rows.tolist(), "labels": [CLASSES[code] for code in codes]}


def as_csv(data):
    table = pd.DataFrame(data["rows"], columns=list("abcd")).assign(label=data["labels"])
    return table.to_csv(index=False)


def upload(server, name, model, csv=None, **fields):
    files = {"model": model if isinstance(model, bytes) else model.SerializeToString()}
    if csv:
        files["file"], fields["label_column"] = csv, "label"
    return server.http.post(f"/models/{name}/versions/file", files=files, data=fields)


def push_network(server, name, **fields):
    csv, classes = as_csv(labelled(1000, 0)), json.dumps(CLASSES)
    return ok(upload(server, name, network(gain=300), csv, classes=classes, **fields), 201)


def people(n, seed):
    rows, codes = draw(n, seed)
    table = pd.DataFrame({"age (y)": rows[:, 0], "mass": rows[:, 1]}, dtype=np.float32)
    table["2nd"], table["note"] = (rows[:, 2] > 0).astype(np.int64), np.float32(0)
    table["home/town"] = pd.Series(np.where(rows[:, 3] > 0, "Köln", "007"), dtype=object)
    return table, [CLASSES[code] for code in codes]


@pytest.mark.parametrize("at_once", [True, False])
def test_a_pipeline_keeps_its_columns(server, name, at_once):
    columns = make_column_transformer(
        (SimpleImputer(), ["age (y)"]),
        ("passthrough", ["mass"]),
        (OneHotEncoder(), ["2nd"]),
        (OneHotEncoder(handle_unknown="ignore"), ["home/town"]),
    )
    model = make_pipeline(columns, LogisticRegression()).fit(*people(200, 0))
    table, labels = people(100, 1)
    exported, csv = to_onnx(model, table[:1]), table.assign(label=labels).to_csv(index=False)
    version = ok(upload(server, name, exported, csv if at_once else None), 201)
    if not at_once:
        version = ok(server.post_file(name, "calibrate", csv, label_column="label"), 201)
    assert (version["kind"], version["classes"], version["n"]) == ("onnx", CLASSES, 100)
    assert version["columns"] == list(table)
    kinds = [column["kind"] for column in version["column_details"]]
    assert kinds == ["number", "number", "number", "ignored", "category"]
    assert version["column_details"][4]["categories"] == ["007", "Köln"]

    records = [
        {"age (y)": None, "mass": 1, "2nd": 0, "note": 0, "home/town": "007"},
        {"age (y)": 0.5, "mass": -1, "2nd": 1, "note": 0, "home/town": "Oslo"},
    ]
    answer = ok(server.post(name, "predict_set", records=records, include=["probabilities"]))
    expected = model.predict_proba(pd.DataFrame(records))
    np.testing.assert_allclose(answer["probabilities"], expected, atol=1e-6)
    assert warning_codes(answer) == ["unseen_category"]
    for column, cell in (("mass", None), ("2nd", 5)):
        refusal = server.post(name, "predict_set", records=[records[0] | {column: cell}])
        assert repr(column) in problem(refusal, 422, "invalid_input")
    more = server.post(name, "calibrate", records=records, labels=CLASSES[:2], mode="append")
    assert ok(more, 201)["n"] == 102


def test_a_temperature_sees_the_logits_in_every_scope(server, name):
    version = push_network(server, name, temperature="auto")
    assert (version["engine"], version["estimator"]) == ("onnxruntime", "ONNX (logits)")
    fresh = labelled(2000, 1)
    answer = ok(server.post(name, "predict_set", rows=fresh["rows"], include=["probabilities"]))
    assert np.abs(answer["probabilities"] - softmax(fresh["rows"] @ WEIGHTS)).max() < 0.08
    for scope in get_args(Scope):
        data, options = labelled(1000, 2), {"scope": scope}
        if scope == "group":
            options |= {"group_by": "site", "columns": [*"abcd", "site"]}
            data["rows"] = [[*row, "ns"[at % 2]] for at, row in enumerate(data["rows"])]
        number = ok(server.post(name, "calibrate", 1, **data, **options), 201)["version"]
        rows = [[*row, "n"] for row in fresh["rows"]] if scope == "group" else fresh["rows"]
        sets = ok(server.post(name, "predict_set", number, rows=rows))["sets"]
        assert np.mean([y in s for y, s in zip(fresh["labels"], sets, strict=True)]) > 0.86, scope
        assert np.mean(list(map(len, sets))) < 2.2, scope


def test_feedback_other_protocols_and_refits(server, name):
    push_network(server, name)
    data, ids = labelled(60, 3), list(map(str, range(60)))
    sets = ok(server.post(name, "predict_set", rows=data["rows"], ids=ids))["sets"]
    mlflow = ok(server.post(name, "invocations", inputs=data["rows"]))
    assert mlflow["predictions"] == sets
    tensor = {"name": "x", "datatype": "FP64", "shape": [60, 4], "data": data["rows"]}
    inferred = ok(server.http.post(f"/v2/models/{name}/infer", json={"inputs": [tensor]}))
    assert inferred["outputs"][0]["data"] == [label in each for each in sets for label in CLASSES]
    assert server.post(name, "feedback", ids=ids, labels=data["labels"]).is_success
    assert ok(server.post(name, "calibrate", from_feedback={}), 201)["n"] == 60
    refusal = server.post(name, "refit", **data)
    assert "how its model was trained" in problem(refusal, 409, "not_refittable")
    refit = server.post(name, "refit", **data, estimator={"name": "naive_bayes"}, method="split")
    version = server.refitted(refit)
    assert (version["kind"], version["classes"]) == ("sklearn", CLASSES)


def test_bad_uploads(server, name):
    data = network().SerializeToString()
    assert "damaged" in problem(upload(server, name, data[:-30]), 422, "unsafe_model")
    assert "3 classes" in problem(
        upload(server, name, data, classes="[1, 2]"), 422, "invalid_input"
    )


@pytest.mark.slow
def test_a_manifest_and_a_restart(tmp_path):
    folder = tmp_path / "models"
    folder.mkdir()
    (folder / "net.onnx").write_bytes(network().SerializeToString())
    (folder / "rows.csv").write_text(as_csv(labelled(200, 0)))
    manifest = f'model = "net.onnx"\nfile = "rows.csv"\nlabel_column = "label"\nclasses = {CLASSES}'
    (folder / "net.toml").write_text(manifest)
    answers = []
    for _ in range(2):
        with Server(folder) as server:
            answers.append(ok(server.post("net", "predict_set", rows=labelled(50, 1)["rows"])))
    assert answers[0] == answers[1]
    assert {label for each in answers[0]["sets"] for label in each} == set(CLASSES)


class Drafted(Draft):
    read = Draft.__getitem__


def test_opening_checks_the_probe_rows_and_names_the_extra(monkeypatch):
    monkeypatch.setattr(onnx, "in_child", lambda _, check, *arguments: check(*arguments))
    kind, blobs, settings, data = (
        KINDS["onnx"],
        Drafted(),
        Settings(),
        network().SerializeToString(),
    )
    box, _ = kind.admit(data, None, blobs, settings)
    kind.open(box, blobs, settings)
    changed = replace(box, onnx_blob=blobs.add(network(gain=1.01).SerializeToString()))
    with pytest.raises(Unavailable, match="probe rows"):
        kind.open(changed, blobs, settings)
    monkeypatch.setattr(onnx, "find_spec", lambda _: None)
    with pytest.raises(IncompatibleModel, match=r"coverset\[onnx\]"):
        kind.admit(data, None, blobs, settings)
    with pytest.raises(Unavailable, match=r"coverset\[onnx\]"):
        kind.open(box, blobs, settings)
