import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from coverset.export import to_skops
from tests.samples import CLASSES, as_csv, blobs, outputs, probabilities_model, warning_codes
from tests.servers import ok, problem


def frame(n, seed):
    data = blobs(n, seed)
    table = pd.DataFrame(data["rows"], columns=["z", "a", "m"])
    table["code"] = np.random.default_rng(seed).choice(["007", "NA", "x"], n)
    return table, data["labels"]


def pipeline(classifier, handle_unknown="ignore"):
    categories = make_pipeline(
        SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown=handle_unknown)
    )
    columns = make_column_transformer(
        (SimpleImputer(), ["z", "a"]), ("passthrough", ["m"]), (categories, ["code"])
    )
    return make_pipeline(columns, classifier).fit(*frame(200, 0))


def labelled_csv(n, seed):
    table, labels = frame(n, seed)
    return table.assign(label=labels).to_csv(index=False).encode()


def upload(server, name, model, calibrate=True):
    files, fields = {"model": model if isinstance(model, bytes) else to_skops(model)}, {}
    if calibrate:
        files["file"], fields["label_column"] = labelled_csv(100, 1), "label"
    return server.http.post(f"/models/{name}/versions/file", files=files, data=fields)


@pytest.mark.parametrize(
    ("classifier", "engine"),
    [(LogisticRegression(), "compiled"), (KNeighborsClassifier(25), "scikit-learn")],
)
def test_an_uploaded_pipeline_serves_its_own_probabilities(server, name, classifier, engine):
    model = pipeline(classifier)
    version = ok(upload(server, name, model), 201)
    assert (version["engine"], version["classes"], version["n"]) == (engine, CLASSES, 100)
    assert version["columns"] == ["z", "a", "m", "code"]
    assert version["column_details"][3]["categories"] == ["007", "NA", "x"]
    assert ("KNeighbors" in (version["engine_obstacle"] or "")) == (engine != "compiled")

    records = [
        {"code": "007", "m": 0, "a": 1, "z": 9},
        {"code": None, "m": 1, "a": None, "z": 0.5},
        {"code": "new", "m": 1, "a": 1, "z": 1},
    ]

    def predict(some):
        return server.post(name, "predict_set", records=some, include=["probabilities"])

    answer = ok(predict(records))
    expected = model.predict_proba(pd.DataFrame(records)[version["columns"]])
    np.testing.assert_allclose(answer["probabilities"], expected, atol=1e-9)
    assert warning_codes(answer) == ["unseen_category"]
    # Concurrent calls may be merged, and one that is refused must not spoil the others.
    with ThreadPoolExecutor(8) as pool:
        alone = list(pool.map(predict, 10 * [*([each] for each in records), [{"a": 1}]]))
    for at, response in enumerate(alone):
        if at % 4 == 3:
            assert "'z'" in problem(response, 422, "invalid_input")
        else:
            assert ok(response)["sets"] == [answer["sets"][at % 4]]
    detail = problem(predict([records[0], records[0] | {"m": None}]), 422, "invalid_input")
    assert "records[1]" in detail
    assert "'m'" in detail


def test_an_uploaded_pipeline_is_refitted_from_clones(server, name):
    ok(upload(server, name, pipeline(LogisticRegression(), "error"), calibrate=False), 201)
    record = {"z": 0, "a": 0, "m": 0, "code": "rare"}
    problem(server.post(name, "predict_set", records=[record]), 409, "not_calibrated")
    problem(server.post(name, "predict_set", version=1, records=[record]), 409, "not_calibrated")
    ok(server.post_file(name, "calibrate", labelled_csv(50, 1), label_column="label"), 201)
    assert "'rare'" in problem(
        server.post(name, "predict_set", records=[record]), 422, "invalid_input"
    )

    table = labelled_csv(120, 2) + b"0,0,0,rare,ant\n"
    for _ in range(2):
        version = server.refitted(
            server.post_file(name, "refit", table, label_column="label", folds=3)
        )
        assert (version["estimator"], version["n_models"]) == ("LogisticRegression", 3)
        assert ok(server.post(name, "predict_set", records=[record]))["warnings"] == []
    response = server.post(name, "predict_set", records=[record | {"code": "other"}])
    problem(response, 422, "invalid_input")


def test_a_model_without_names_is_not_misled_by_a_reordered_file(server, name):
    files = {
        "model": to_skops(LogisticRegression().fit(*blobs(200, 0).values())),
        "file": as_csv("abc", **blobs(100, 1)),
    }
    path, fields = f"/models/{name}/versions/file", {"label_column": "label"}
    ok(server.http.post(path, files=files, data=fields), 201)

    def backwards(seed):
        data = blobs(100, seed)
        return as_csv("cba", [row[::-1] for row in data["rows"]], data["labels"])

    def check():
        for header, row in (("abc", [6, 0, 0]), ("c!ba", [0, 1, 0, 6]), ("pqr", [6, 0, 0])):
            answer = ok(server.post_file(name, "predict_set", as_csv(header, [row])))
            assert answer["sets"] == [["ant"]]
        response = server.post_file(name, "predict_set", as_csv("cqa", [[0, 0, 6]]))
        assert "lacks 'b'" in problem(response, 422, "invalid_input")

    check()
    ok(server.post_file(name, "calibrate", backwards(2), mode="append", **fields), 201)
    check()
    for estimator in ({}, {"estimator": "naive_bayes"}):
        server.refitted(
            server.post_file(name, "refit", backwards(3), folds=2, **fields, **estimator)
        )
        check()


def test_a_frozen_model_is_served_but_never_refitted(server, name):
    ok(upload(server, name, FrozenEstimator(pipeline(LogisticRegression()))), 201)
    response = server.post_file(name, "refit", labelled_csv(50, 2), label_column="label")
    problem(response, 409, "not_refittable")


class Tripwire:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_a_pickle_is_refused_unread(server, name, tmp_path):
    response = upload(server, name, pickle.dumps(Tripwire(tmp_path / "loaded")))
    problem(response, 415, "unsupported_format")
    assert not (tmp_path / "loaded").exists()


def test_promotion_rollback_and_deletion(server, name):
    probabilities_model(server, name)
    ok(server.post(name, "calibrate", **outputs(50, 1), alpha=0.3), 201)
    path = f"/models/{name}"

    def answering(version=None):
        answer = ok(server.post(name, "predict_set", version=version, rows=[[0.2, 0.3, 0.5]]))
        return answer["version"], answer["alpha"]

    assert (answering(), answering(2)) == ((3, 0.3), (2, 0.1))
    ok(server.http.put(f"{path}/aliases/live", json={"version": 2}))
    ok(server.http.put(f"{path}/aliases/canary", json={"version": 3}))
    assert (answering(), answering("canary")) == ((2, 0.1), (3, 0.3))
    problem(server.http.put(f"{path}/aliases/live", json={"version": 1}), 409, "not_calibrated")
    problem(server.http.put(f"{path}/aliases/live", json={"version": 9}), 404, "not_found")
    problem(server.http.put(f"{path}/aliases/3", json={"version": 2}), 422, "invalid_input")

    problem(server.http.delete(f"{path}/versions/3"), 409, "in_use")
    ok(server.http.delete(f"{path}/aliases/canary"), 204)
    ok(server.http.delete(f"{path}/versions/3"), 204)
    problem(server.post(name, "predict_set", version=3, rows=[[0, 0, 1]]), 404, "not_found")
    assert ok(server.post(name, "calibrate", **outputs(50, 1)), 201)["version"] == 4

    assert name in [model["name"] for model in ok(server.http.get("/models"))["models"]]
    ok(server.http.delete(path), 204)
    problem(server.post(name, "predict_set", rows=[[0, 0, 1]]), 404, "not_found")
    probabilities_model(server, name, classes=["x", "y", "z"])
    assert ok(server.post(name, "predict_set", rows=[[0, 0, 1]]))["sets"] == [["z"]]


@pytest.mark.parametrize("classes", [["a"], ["a", "a"], [1, "1"], ["a", " "], ["a", None]])
def test_classes_must_be_two_or_more_and_distinct(server, name, classes):
    problem(server.post(name, "versions", kind="logits", classes=classes), 422, "invalid_input")


def test_unknown_routes_and_methods_are_problems_too(server):
    problem(server.http.get("/nope"), 404, "not_found")
    problem(server.http.get("/models/iris/predict_set"), 405, "method_not_allowed")
    problem(server.http.get("/jobs/nope"), 404, "not_found")
