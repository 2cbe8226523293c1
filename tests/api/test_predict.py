import csv
import io
import json

import numpy as np
import pytest

from tests.samples import CLASSES, as_csv, coverage, outputs, probabilities_model, warning_codes
from tests.servers import ok, problem

FLOWER = [6.1, 2.8, 4.9, 1.6]


def test_the_answer_has_the_documented_shape(server):
    include = ["p_values", "probabilities", "u"]
    answer = ok(server.post("iris", "predict_set", rows=[FLOWER], include=include))
    (p_values,), (probabilities,), (u,) = (answer.pop(extra) for extra in include)
    assert answer == {
        "model": "iris",
        "version": 1,
        "alpha": 0.1,
        "guarantee": {"method": "split", "scope": "marginal", "target": 0.9, "proven": 0.9},
        "sets": [["versicolor", "virginica"]],
        "classes": ["setosa", "versicolor", "virginica"],
        "warnings": [],
    }
    assert [value > 0.1 for value in p_values] == [False, True, True]
    assert sum(probabilities) == pytest.approx(1)
    assert 0 <= u < 1


def test_a_row_gets_one_set_alone_in_any_batch_and_from_a_file(server, name):
    probabilities_model(server, name, 1000)
    data = outputs(400, 1)
    batch = ok(server.post(name, "predict_set", rows=data["rows"]))["sets"]
    singly = [ok(server.post(name, "predict_set", rows=[row]))["sets"][0] for row in data["rows"]]
    assert singly == batch
    assert coverage(singly, data["labels"]) > 0.86
    assert ok(server.post(name, "predict_set", rows=data["rows"][::-1]))["sets"] == batch[::-1]
    records = [dict(zip(CLASSES[::-1], row[::-1], strict=True)) for row in data["rows"]]
    assert ok(server.post(name, "predict_set", records=records))["sets"] == batch
    assert ok(server.post_file(name, "predict_set", as_csv(CLASSES, data["rows"])))["sets"] == batch


def test_a_batch_of_many_chunks_equals_its_parts(server):
    rows = np.random.default_rng(0).integers(17, size=(12_000, 64)).tolist()
    include = ["p_values", "probabilities", "u"]
    whole = ok(server.post("digits", "predict_set", rows=rows, include=include))
    tail = ok(server.post("digits", "predict_set", rows=rows[10_000:], include=include))
    assert whole["guarantee"]["method"] == "cv_plus"
    for field in ("sets", *include):
        assert whole[field][10_000:] == tail[field]


def test_integers_and_floats_are_the_same_row(server):
    def u(text):
        body = f'{{"rows": [{text}], "include": ["u"]}}'
        return ok(server.http.post("/models/iris/predict_set", content=body))["u"]

    from_file = ok(server.post_file("iris", "predict_set", b"6,3,4,2\n", include="u"))["u"]
    assert u("[6, 3, 4, 2]") == u("[6.0, 3.0, 4.0, 2.0]") == from_file != u("[6, 3, 4, 1]")


@pytest.mark.parametrize(
    "classes", [[10, 20, 30], ["ant", "bee", "cow"], [0.5, 1.5, 2.5], [False, True]]
)
def test_labels_keep_their_type_and_change_nothing(server, name, classes):
    codes = list(range(len(classes)))
    probabilities_model(server, name, classes=classes)
    probabilities_model(server, f"{name}-codes", classes=codes)
    rows = outputs(50, 1, classes)["rows"]
    coded = ok(server.post(f"{name}-codes", "predict_set", rows=rows))["sets"]
    expected = [[classes[code] for code in each] for each in coded]
    assert repr(ok(server.post(name, "predict_set", rows=rows))["sets"]) == repr(expected)


def test_an_alpha_too_small_for_the_calibration_gives_every_label(server, name):
    probabilities_model(server, name, 12)
    answer = ok(server.post(name, "predict_set", rows=[[0.98, 0.015, 0.005]], alpha=0.05))
    assert answer["sets"] == [CLASSES]
    assert warning_codes(answer) == ["too_few_rows"]
    assert "19 rows" in answer["warnings"][0]["message"]


def test_probabilities_are_renormalised_or_refused(server, name):
    probabilities_model(server, name)
    rows = [[0.333] * 3, [0.5004, 0.25, 0.25]]
    answer = ok(server.post(name, "predict_set", rows=rows, include=["probabilities"]))
    np.testing.assert_allclose(np.sum(answer["probabilities"], axis=1), 1)
    for bad in ([2.1, -0.3, 0.4], [0.5, 0.3, 0.1], [1.2, -0.2, 0], [0, 0, 0]):
        response = server.post(name, "predict_set", rows=[rows[0], bad])
        detail = problem(response, 422, "invalid_input")
        assert "rows[1]" in detail
        assert "logits" in detail
    response = server.post(name, "predict_set", rows=[[0.5, None, 0.5]])
    assert "'bee'" in problem(response, 422, "invalid_input")


def test_logits_go_through_softmax(server, name):
    ok(server.post(name, "versions", kind="logits", classes=CLASSES), 201)
    data = outputs(50, 0)
    ok(server.post(name, "calibrate", **data | {"rows": np.log(data["rows"]).tolist()}), 201)
    rows = [[1000, 1000 + np.log(3), -1000]]
    answer = ok(server.post(name, "predict_set", rows=rows, include=["probabilities"]))
    np.testing.assert_allclose(answer["probabilities"], [[0.25, 0.75, 0]])


def test_fresh_draws_anew_and_only_it_takes_the_callers_u(server, name):
    probabilities_model(server, name, randomization="fresh")
    rows = [[0.5, 0.3, 0.2]] * 200
    first, second = (
        ok(server.post(name, "predict_set", rows=rows, include=["u"]))["u"] for _ in range(2)
    )
    assert len({*first, *second}) == 400
    assert ok(server.post(name, "predict_set", rows=rows, u=first, include=["u"]))["u"] == first
    response = server.post("iris", "predict_set", rows=[FLOWER], u=[0.5])
    assert "fresh" in problem(response, 422, "invalid_input")


def test_a_group_column_must_come_with_every_request(server, name):
    ok(server.post(name, "versions", kind="probabilities", classes=CLASSES), 201)
    data = outputs(200, 0)
    table = as_csv(
        [*CLASSES, "ward"], [[*row, at % 2] for at, row in enumerate(data["rows"])], data["labels"]
    )
    version = ok(
        server.post_file(name, "calibrate", table, label_column="label", group_by="ward"), 201
    )
    assert (version["scope"], version["columns"]) == ("group", [*CLASSES, "ward"])
    sure = [0.999, 0.0009, 0.0001]
    assert "'ward'" in problem(server.post(name, "predict_set", rows=[sure]), 422, "invalid_input")
    answer = ok(server.post(name, "predict_set", rows=[[*sure, 1.0], [*sure, 5], [*sure, None]]))
    assert answer["sets"] == [["ant"], CLASSES, CLASSES]
    assert "'5', None" in answer["warnings"][0]["message"]


@pytest.mark.parametrize(
    "body",
    [
        '{"rows": [[NaN, 1, 1, 1]]}',
        '{"rows": [[1e999, 1, 1, 1]]}',
        '{"rows": [[1e300, 1, 1, 1]]}',
        '{"rows": [[1, 1, 1, 1]], "alpha": NaN}',
        '{"rows": [[1, 1, 1, 1]], "alpha": 1e999}',
        '{"rows": [[1, 1, 1, 1]], "alpha": "nan"}',
        '{"rows": [[1, 1, 1, 1]], "alpha": 0}',
        '{"rows": [[1, 1, 1, 1]], "alfa": 0.1}',
        '{"rows": [[1, 1, 1]]}',
        '{"rows": [1, 1, 1, 1]}',
        '{"rows": []}',
        "{}",
        "[]",
        "rows",
    ],
)
def test_bad_bodies_get_the_same_refusal_by_either_path(server, body):
    direct = server.http.post("/models/iris/predict_set", content=body)
    # An escaped query goes through FastAPI's own routing.
    routed = server.http.post("/models/iris/predict_set?version=%31", content=body)
    assert problem(direct, 422, "invalid_input") == problem(routed, 422, "invalid_input")


def test_an_option_in_the_address_is_refused_not_passed_over(server):
    response = server.http.post("/models/iris/predict_set?alpha=0.01", json={"rows": [FLOWER]})
    assert "'alpha'" in problem(response, 422, "invalid_input")
    response = server.post_file("iris", "predict_set", b"6,3,4,2\n", alfa="0.01")
    assert "alfa" in problem(response, 422, "invalid_input")


def test_each_twin_points_at_the_other(server):
    response = server.http.post("/models/iris/predict_set", files={"file": b"6,3,4,2\n"})
    assert "/file" in problem(response, 415, "unsupported_format")
    response = server.http.post("/models/iris/predict_set/file", json={"rows": [FLOWER]})
    assert "multipart" in problem(response, 415, "unsupported_format")


def test_a_file_gets_csv_back_on_request(server, name):
    probabilities_model(server, name)
    rows = outputs(20, 1)["rows"]
    table = as_csv(["key", *CLASSES], [[f"{at:03}", *row] for at, row in enumerate(rows)])
    response = server.http.post(
        f"/models/{name}/predict_set/file",
        files={"file": table},
        data={"id_column": "key", "include": "p_values"},
        headers={"Accept": "text/csv"},
    )
    answer = ok(server.post(name, "predict_set", rows=rows, include=["p_values"]))
    lines = list(csv.DictReader(io.StringIO(response.text)))
    assert response.headers["coverset-version"] == "2"
    assert [line["key"] for line in lines] == [f"{at:03}" for at in range(20)]
    assert [json.loads(line["set"]) for line in lines] == answer["sets"]
    assert [float(line["p_value_bee"]) for line in lines] == [p[1] for p in answer["p_values"]]


@pytest.mark.parametrize("query", ["", "?version=live", "?version=%6Cive", "?version=1&version=1"])
def test_every_spelling_of_an_address_reads_the_body_alike(server, query):
    def send(content_type):
        body, headers = json.dumps({"rows": [FLOWER]}), {"Content-Type": content_type}
        return server.http.post(f"/models/iris/predict_set{query}", content=body, headers=headers)

    assert ok(send("text/plain"))["sets"] == [["versicolor", "virginica"]]
    for content_type in ("multipart/form-data", "Multipart/form-data"):
        assert "/file" in problem(send(content_type), 415, "unsupported_format")
