import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

from coverset.conformal import assign_folds
from tests.conformal import definitions
from tests.samples import CLASSES, as_csv, blobs, coverage, probabilities_model, warning_codes
from tests.servers import ok, problem, wait_for

QUICK = {"estimator": "naive_bayes", "folds": 3}


@pytest.mark.parametrize("method", ["split", "cv_plus", "jackknife_plus", "jackknife_minmax"])
def test_a_refit_equals_the_method_done_by_hand(server, name, method):
    n, data, new = 40, blobs(40, 0), blobs(10, 1)["rows"]
    u, new_u = np.random.default_rng(0).random(n).tolist(), np.linspace(0, 1, 10).tolist()
    options = {"method": method, "randomization": "fresh", "seed": 5, "estimator": "naive_bayes"}
    version = server.refitted(server.post(name, "refit", **data, u=u, **options))
    asked = {
        "u": new_u,
        "alpha": 0.2,
        "allow_empty": True,
        "include": ["p_values", "probabilities"],
    }
    answer = ok(server.post(name, "predict_set", rows=new, **asked))

    folds = assign_folds(n, {"split": 2, "cv_plus": 10}.get(method, n), 5)
    rows, labels = np.array(data["rows"]), np.searchsorted(CLASSES, data["labels"])
    n_models = 1 if method == "split" else folds.max() + 1
    models = [GaussianNB().fit(rows[folds != k], labels[folds != k]) for k in range(n_models)]
    stored = [
        (definitions.score(models[k].predict_proba(rows[[i]])[0], labels[i], u[i]), k, 0, 0)
        for i, k in enumerate(folds)
        if k < n_models
    ]
    assert (version["n"], version["n_models"]) == (len(stored), n_models)
    predicted = np.array([model.predict_proba(new) for model in models])
    np.testing.assert_allclose(answer["probabilities"], predicted.mean(axis=0), atol=1e-6)
    for at in range(10):
        own = [[definitions.score(p, y, new_u[at]) for y in range(3)] for p in predicted[:, at]]
        kept, p_values = definitions.set_and_p_values(stored, own, 0.2, method, "marginal", 0)
        assert set(answer["sets"][at]) == {CLASSES[y] for y in kept}
        assert answer["p_values"][at] == p_values


def test_a_new_model_gets_auto_with_cv_plus_and_covers(server, name):
    response = server.post(name, "refit", **blobs(500, 0))
    assert response.headers["location"] == f"/jobs/{response.json()['id']}"
    job = server.ended(response)
    assert (job["status"], job["progress"]) == ("succeeded", {"done": 10, "total": 10})
    assert ok(server.http.get("/jobs", params={"model": name}))["jobs"] == [job]
    version = ok(server.http.get(f"/models/{name}/versions/1"))
    assert (version["estimator"], version["engine"]) == ("auto", "compiled")
    assert sum(version["chosen"].values()) == pytest.approx(1, abs=0.01)
    assert (version["method"], version["threshold"]) == ("cv_plus", None)
    assert version["guarantee"]["proven"] == pytest.approx(0.8 - 1.8 / 51)
    new = blobs(3000, 1)
    sets = ok(server.post(name, "predict_set", rows=new["rows"]))["sets"]
    assert 0.88 < coverage(sets, new["labels"]) < 0.96
    assert np.mean([len(each) for each in sets]) < 1.6


def test_a_class_that_one_fold_lacks_shifts_no_column(server, name):
    data = blobs(60, 0, ["bee", "cow"])
    data["rows"].append([9.0, 9.0])
    data["labels"].append("ant")
    options = {"estimator": "logistic_regression", "folds": 4}
    assert server.refitted(server.post(name, "refit", **data, **options))["classes"] == CLASSES
    rows = [[4, -2], [-2, 4], [20, 20]]
    answer = ok(server.post(name, "predict_set", rows=rows, include=["probabilities"]))
    assert [each[0] for each in answer["sets"]] == ["bee", "cow", "ant"]
    assert answer["probabilities"][2][0] == pytest.approx(0.75, abs=0.02)


def test_groups_never_straddle_folds_and_prove_nothing(server, name):
    # Each patient has a label of their own, which only a model that saw them can give.
    rows = [[patient + at / 100] for patient in range(4) for at in range(3)]
    patients = [f"p{patient}" for patient in range(4) for _ in range(3)]
    options = {"rows": rows, "labels": patients, "estimator": "naive_bayes", "folds": 4}
    version = server.refitted(server.post(name, "refit", **options, groups=patients))
    assert version["guarantee"]["proven"] is None
    profile = ok(server.http.get(f"/models/{name}/versions/1/profile"))
    assert profile["score_counts"][-1] == 12
    assert "probability 0 on 12 of 12" in version["warnings"][0]["message"]
    response = server.post(name, "refit", **options | {"folds": 5}, groups=patients)
    assert "5 groups" in problem(response, 422, "too_few_rows")


@pytest.mark.parametrize("method", ["cv_plus", "split"])
@pytest.mark.parametrize("grouped", [False, True])
def test_rows_that_were_sent_twice_still_cover(server, name, method, grouped):
    twice = {key: 2 * values for key, values in blobs(400, 0).items()}
    # A tree learns each row by heart, and the second sending has other groups than the first.
    tree = {"name": "extra_trees", "params": {"n_estimators": 20}}
    options = {"estimator": tree, "method": method, "score": "lac"}
    options |= {"groups": [at // 2 for at in range(800)]} if grouped else {}
    version = server.refitted(server.post(name, "refit", **twice, **options))
    assert version["warnings"] == []
    assert ok(server.post(name, "evaluate", **blobs(3000, 1)))["coverage"] > 0.87


def test_rows_that_differ_only_in_their_ids_get_no_warning_of_copies(server, name):
    data = blobs(300, 0)
    rows = [[f"id{at}", *np.round(row)] for at, row in enumerate(data["rows"])]
    table = as_csv(["id", "a", "b", "c"], rows, data["labels"])
    fields = {"label_column": "label", "randomization": "fresh", **QUICK}
    version = server.refitted(server.post_file(name, "refit", table, **fields))
    assert warning_codes(version) == ["columns_ignored"]


@pytest.mark.parametrize("method", ["cv_plus", "jackknife_plus", "jackknife_minmax"])
def test_the_recorded_size_is_that_of_the_methods_own_sets(server, name, method):
    classes = list(range(6))
    options = {"estimator": "naive_bayes", "method": method}
    version = server.refitted(server.post(name, "refit", **blobs(90, 0, classes), **options))
    served = ok(server.post(name, "evaluate", **blobs(3000, 1, classes)))["mean_size"]
    assert version["mean_size"] == pytest.approx(served, rel=0.08)


def test_a_refit_inherits_from_the_last_one_across_a_calibration(server, name):
    server.refitted(server.post(name, "refit", **blobs(100, 0), **QUICK, alpha=0.2, score="lac"))
    ok(server.post(name, "calibrate", **blobs(100, 1), confidence=0.9), 201)
    heir = server.refitted(server.post(name, "refit", **blobs(100, 2)))
    keys = ("base_version", "method", "n_models", "estimator", "alpha", "score", "confidence")
    assert [heir[key] for key in keys] == [2, "cv_plus", 3, "naive_bayes", 0.2, "lac", None]


def test_an_append_adds_rows_labels_and_categories(server, name):
    def records(data, site):
        rows = [
            {"a": row[0], "b": row[1], "site": site[at % 2]} for at, row in enumerate(data["rows"])
        ]
        return {"records": rows, "labels": data["labels"]}

    first, second = records(blobs(60, 0, ["x", "y"]), "ns"), records(blobs(60, 1), "se")
    server.refitted(server.post(name, "refit", **first, **QUICK))
    version = server.refitted(server.post(name, "refit", **second, mode="append"))
    assert (version["n"], version["classes"]) == (120, ["x", "y", *CLASSES])
    assert version["column_details"][2]["categories"] == ["e", "n", "s"]
    assert warning_codes(version) == ["classes_changed"]
    problem(server.post(name, "refit", **first, mode="append"), 422, "rows_already_stored")


def test_columns_keep_their_order_and_stay_excluded(server, name):
    data = blobs(90, 0)
    rows = [[f"id{at}", *row, data["labels"][at]] for at, row in enumerate(data["rows"])]
    header = ["id", "a", "b", "c", "leak"]
    table = as_csv(header, rows, data["labels"])
    fields = {"label_column": "label", **QUICK}
    first = server.refitted(server.post_file(name, "refit", table, exclude="leak", **fields))
    assert first["columns"] == ["id", "a", "b", "c"]
    assert warning_codes(first) == ["columns_ignored"]
    by_position = ok(server.post(name, "predict_set", rows=[[None, 3, 0, 0], ["x", 3, 0, 0]]))
    by_name = ok(server.post(name, "predict_set", records=[{"c": 0, "b": 0, "a": 3}]))
    assert by_position["sets"] == 2 * by_name["sets"] == [["ant"], ["ant"]]

    backwards = as_csv(header[::-1], [row[::-1] for row in rows], data["labels"])
    second = server.refitted(server.post_file(name, "refit", backwards, **fields))
    assert second["columns"] == first["columns"]
    third = server.refitted(
        server.post_file(name, "refit", table, label_column="label", exclude="b")
    )
    assert third["columns"] == ["id", "a", "c"]
    assert "columns_changed" in warning_codes(third)


def test_a_refit_by_a_group_that_the_model_does_not_use(server, name):
    data = blobs(200, 0)
    rows = [[*row, "ns"[at % 2]] for at, row in enumerate(data["rows"])]
    sent = {"columns": ["a", "b", "c", "site"], "rows": rows, "labels": data["labels"]}
    version = server.refitted(
        server.post(name, "refit", **sent, **QUICK, exclude=["site"], group_by="site")
    )
    assert (version["columns"], version["guarantee"]["proven"]) == (sent["columns"], None)
    assert (
        server.refitted(server.post(name, "refit", **sent, **QUICK))["columns"] == sent["columns"]
    )
    answer = ok(server.post(name, "predict_set", rows=[[5, 0, 0, "n"], [5, 0, 0, "w"]]))
    assert [len(each) for each in answer["sets"]] == [1, 3]
    marginal = server.refitted(server.post(name, "refit", **sent, scope="marginal"))
    assert marginal["columns"] == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("options", "status", "code"),
    [
        ({"estimator": {"name": "os.system"}}, 422, "invalid_input"),
        ({"estimator": {"name": "knn", "params": {"metric": "pyfunc"}}}, 422, "invalid_input"),
        ({"estimator": "{"}, 422, "invalid_input"),
        ({"folds": 1}, 422, "invalid_input"),
        ({"folds": 31}, 422, "too_few_rows"),
        ({"method": "split", "folds": 5}, 422, "invalid_input"),
        ({"method": "split", "alpha": 0.05}, 422, "too_few_rows"),
        ({"confidence": 0.9}, 422, "invalid_input"),
        ({"exclude": ["nope"]}, 422, "invalid_input"),
        ({"labels": ["ant"] * 30}, 422, "invalid_input"),
        ({"mode": "append"}, 422, "invalid_input"),
    ],
)
def test_a_bad_refit_is_refused_before_any_job_or_model_exists(server, name, options, status, code):
    problem(server.post(name, "refit", **blobs(30, 0) | options), status, code)
    problem(server.http.get(f"/models/{name}"), 404, "not_found")


def test_a_model_that_runs_elsewhere_cannot_be_refitted(server, name):
    probabilities_model(server, name)
    problem(server.post(name, "refit", **blobs(30, 0)), 409, "not_refittable")


def test_a_refit_that_ends_after_a_recalibration_leaves_live_alone(server, name):
    server.refitted(server.post(name, "refit", **blobs(60, 0), **QUICK))
    endless = {"name": "mlp", "params": {"hidden_layer_sizes": [2000, 2000], "max_iter": 10_000}}
    blocker = ok(server.post(name, "refit", **blobs(2000, 1), estimator=endless), 202)["id"]
    late = server.post(name, "refit", **blobs(60, 2))
    wait_for(lambda: server.job(blocker)["status"] == "running", "the first job")
    assert ok(server.post(name, "predict_set", rows=[[0, 0, 0]]))["version"] == 1
    ok(server.post(name, "calibrate", **blobs(60, 3)), 201)
    assert ok(server.http.post(f"/jobs/{blocker}/cancel"))["status"] == "cancelled"

    job = server.ended(late)
    assert (job["status"], job["version"], job["activated"]) == ("succeeded", 3, False)
    assert warning_codes(job) == ["live_not_moved"]
    assert ok(server.http.get(f"/models/{name}"))["aliases"] == {"live": 2}
    assert ok(server.post(name, "predict_set", version=3, rows=[[0, 0, 0]]))["version"] == 3
