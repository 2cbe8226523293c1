import json
import struct

import numpy as np
import pytest

from tests.samples import CLASSES, blobs, outputs
from tests.servers import ok

ROWS = outputs(40, 1)["rows"]
MATRIX = np.array(ROWS)


def tensor(name, values, datatype="FP64", **changes):
    values = np.array(values, dtype=object)
    fields = {"shape": list(values.shape), "data": values.ravel().tolist()}
    return {"name": name, "datatype": datatype, **fields, **changes}


def binary(name, shape, data, datatype="FP64"):
    size = {"binary_data_size": len(data)}
    return {"name": name, "datatype": datatype, "shape": shape, "parameters": size}


def infer(server, model, *inputs, tail=b"", **fields):
    text = json.dumps({"inputs": inputs, **fields}).encode()
    headers = {"Inference-Header-Content-Length": str(len(text))} if tail else {}
    return server.http.post(f"/v2/models/{model}/infer", content=text + tail, headers=headers)


def arrays(answer):
    return {each["name"]: np.reshape(each["data"], each["shape"]) for each in answer["outputs"]}


def mask(server, model, **body):
    answer = ok(server.post(model, "predict_set", **body))
    return [[label in each for label in answer["classes"]] for each in answer["sets"]]


def error(response, status, code):
    body = ok(response, status)
    assert list(body) == ["error"]
    assert response.headers["content-type"] == "application/json"
    assert response.headers["coverset-error"] == code
    return body["error"]


def test_health_and_metadata(server, numeric, mixed):
    assert ok(server.http.get("/v2/health/live")) == {"live": True}
    assert ok(server.http.get("/v2/health/ready"))["ready"]
    assert ok(server.http.get("/v2"))["extensions"] == ["binary_tensor_data"]
    described = ok(server.http.get(f"/v2/models/{numeric}"))
    assert described == ok(server.http.get(f"/v2/models/{numeric}/versions/2"))
    assert described["versions"] == ["2"]
    assert described["inputs"] == [{"name": "rows", "datatype": "FP64", "shape": [-1, 3]}]
    inputs = ok(server.http.get(f"/v2/models/{mixed}"))["inputs"]
    assert {each["name"]: each["datatype"] for each in inputs} == {
        "size": "FP64",
        "colour": "BYTES",
    }


def test_only_a_calibrated_version_is_ready(server, numeric):
    model = f"/v2/models/{numeric}"
    assert ok(server.http.get(f"{model}/versions/live/ready")) == {"name": numeric, "ready": True}
    error(server.http.get(f"{model}/versions/1/ready"), 409, "not_calibrated")
    error(server.http.get(f"{model}/versions/9/ready"), 404, "not_found")
    error(server.http.get("/v2/models/absent/ready"), 404, "not_found")
    error(server.http.get("/v2/repository/index"), 404, "not_found")
    error(server.http.get(f"{model}/infer"), 405, "method_not_allowed")


BY_COLUMN = list(zip(CLASSES, MATRIX.T, strict=True))[::-1]


@pytest.mark.parametrize(
    ("inputs", "tail"),
    [
        ([tensor("anything", ROWS)], b""),
        ([tensor("rows", ROWS, data=ROWS)], b""),
        ([tensor(name, column) for name, column in BY_COLUMN], b""),
        ([tensor(n, c[:, None], data=c[:, None].tolist()) for n, c in BY_COLUMN], b""),
        ([binary("rows", [40, 3], MATRIX.tobytes())], MATRIX.tobytes()),
        ([binary(n, [40], c.tobytes()) for n, c in BY_COLUMN], MATRIX.T[::-1].tobytes()),
        (
            [binary("cow", [40], bytes(320)), *(tensor(n, c) for n, c in BY_COLUMN[1:])],
            MATRIX[:, 2].tobytes(),
        ),
    ],
    ids=["flat", "nested", "columns", "nested columns", "binary", "binary columns", "both"],
)
def test_every_layout_gets_the_sets_of_predict_set(server, numeric, inputs, tail):
    options = {"alpha": 0.6, "allow_empty": True}
    answer = ok(infer(server, numeric, *inputs, tail=tail, parameters=options, id="7"))
    expected = mask(server, numeric, rows=ROWS, **options)
    assert expected != mask(server, numeric, rows=ROWS, alpha=0.6)
    assert arrays(answer)["sets"].tolist() == expected
    assert arrays(answer)["classes"].tolist() == CLASSES
    assert (answer["id"], answer["model_name"], answer["model_version"]) == ("7", numeric, "2")
    assert answer["parameters"]["target"] == 0.4


def test_requested_outputs_are_as_the_metadata_says(server, numeric):
    described = ok(server.http.get(f"/v2/models/{numeric}"))["outputs"]
    wanted = [{"name": each["name"]} for each in described]
    answer = ok(infer(server, f"{numeric}/versions/2", tensor("x", ROWS), outputs=wanted))
    for promised, given in zip(described, answer["outputs"], strict=True):
        shape = [40 if size == -1 else size for size in promised["shape"]]
        assert given == promised | {"shape": shape, "data": given["data"]}
    extras = ["probabilities", "p_values", "u"]
    native = ok(server.post(numeric, "predict_set", rows=ROWS, include=extras))
    assert all(arrays(answer)[extra].tolist() == native[extra] for extra in extras)


def test_binary_strings_missing_values_and_warnings(server, mixed):
    sizes, colours = np.array([0.5, np.nan, 2], "<f4").tobytes(), ["grün", "red", "blue"]
    packed = b"".join(struct.pack("<I", len(c.encode())) + c.encode() for c in colours)
    inputs = binary("colour", [3], packed, "BYTES"), binary("size", [3, 1], sizes, "FP32")
    answer = ok(infer(server, mixed, *inputs, tail=packed + sizes))
    rows = list(zip([0.5, None, 2], colours, strict=True))
    assert arrays(answer)["sets"].tolist() == mask(
        server, mixed, rows=rows, columns=["size", "colour"]
    )
    assert answer["outputs"][1]["datatype"] == "INT64"
    assert answer["parameters"]["warnings"].startswith("unseen_category: ")


def test_a_binary_answer(server, numeric):
    wanted = [{"name": "sets"}, {"name": "classes", "parameters": {"binary_data": False}}]
    everything = {"binary_data_output": True}
    response = infer(server, numeric, tensor("x", ROWS), outputs=wanted, parameters=everything)
    length = int(response.headers["inference-header-content-length"])
    sets, classes = json.loads(response.content[:length])["outputs"]
    assert (sets["parameters"], classes["data"]) == ({"binary_data_size": 120}, CLASSES)
    assert response.content[length:] == np.array(mask(server, numeric, rows=ROWS)).tobytes()


def test_a_large_body(server, numeric):
    rows = outputs(40_000, 2)["rows"]
    answer = ok(infer(server, numeric, tensor("x", rows)))
    assert arrays(answer)["sets"].tolist() == mask(server, numeric, rows=rows)


ONE = [[0.2, 0.3, 0.5]]
INFINITE = np.array([0, np.inf, 0]).tobytes()


@pytest.mark.parametrize(
    ("inputs", "fields", "words"),
    [
        ([], {}, "`inputs`"),
        ([tensor("x", ONE, shape=[2, 3])], {}, "has 3 values"),
        ([tensor("x", ONE, shape=[0, 3], data=[])], {}, "is empty"),
        ([tensor("x", ONE, shape=[1, 1, 3])], {}, "shape"),
        ([tensor("x", ONE * 2, data=[[0.2, 0.3], [0.5, 0.2, 0.3, 0.5]])], {}, "nested"),
        ([tensor("x", ONE, data="abc")], {}, "Send a list"),
        ([tensor("x", ONE, data=None)], {}, "either `data`"),
        ([tensor("x", [[0.2, "0.3", 0.5]])], {}, "column 'bee'"),
        ([tensor("x", [[0.5, 0.5]])], {}, "the model takes 3"),
        ([tensor("x", ONE, "BF16")], {}, "datatype"),
        ([tensor("x", ONE, parameters={"content_type": "base64"})], {}, "content_type"),
        ([tensor("ant", [0.2, 0.3, 0.5])], {}, "needs 'bee', 'cow'"),
        ([tensor(name, [0.3]) for name in [*CLASSES, "ant"]], {}, "same name"),
        ([tensor("ant", [1, 1]), tensor("bee", [0]), tensor("cow", [0])], {}, "has 1 rows"),
        ([tensor("x", ONE), tensor("y", ONE)], {}, "must be a column"),
        ([tensor("x", ONE)], {"parameters": {"alfa": 0.05}}, "alfa"),
        ([tensor("x", ONE)], {"parameters": {"alpha": 1}}, "alpha"),
        ([tensor("x", ONE)], {"outputs": [{"name": "predict"}]}, "'sets'"),
        ([binary("x", [1, 3], bytes(24))], {}, "Inference-Header-Content-Length"),
        ([binary("x", [1, 3], bytes(23))], {"tail": bytes(23)}, "do not fit that datatype"),
        ([binary("x", [1, 3], bytes(24))], {"tail": bytes(25)}, "belong to no input"),
        ([binary("x", [1, 3], INFINITE)], {"tail": INFINITE}, "out of range"),
        ([binary("x", [1, 1], bytes(5), "BYTES")], {"tail": b"\x09\0\0\0a"}, "do not add up"),
        ([binary("x", [1, 1], bytes(5), "BYTES")], {"tail": b"\x01\0\0\0\xff"}, "UTF-8"),
    ],
)
def test_bad_requests_are_explained(server, numeric, inputs, fields, words):
    assert words in error(infer(server, numeric, *inputs, **fields), 400, "invalid_input")


def test_bad_envelopes(server, numeric):
    def post(headers, query=""):
        url = f"/v2/models/{numeric}/infer{query}"
        return server.http.post(url, json={"inputs": [tensor("x", ONE)]}, headers=headers)

    error(post({"Content-Encoding": "br"}), 415, "unsupported_format")
    error(post({"Inference-Header-Content-Length": "999"}), 400, "invalid_input")
    error(post({"Inference-Header-Content-Length": "-1"}), 400, "invalid_input")
    error(post({}, "?alpha=0.05"), 400, "invalid_input")
    error(infer(server, numeric, tensor("x", ONE, shape=[10**12, 3])), 413, "too_large")


def test_binary_numbers_pass_over_an_ignored_column(server, name):
    data = blobs(90, 0)
    rows = np.insert(data["rows"], 1, 7.0, axis=1)
    training = {"rows": rows.tolist(), "labels": data["labels"], "method": "split"}
    version = server.refitted(server.post(name, "refit", **training, estimator={"name": "knn"}))
    assert version["column_details"][1]["kind"] == "ignored"
    expected = mask(server, name, rows=rows.tolist())
    rows[:, 1] = np.inf
    whole = infer(server, name, binary("x", [90, 4], rows.tobytes()), tail=rows.tobytes())
    used = {version["columns"][at]: rows[:, at].tobytes() for at in (3, 0, 2)}
    inputs = [binary(column, [90], values) for column, values in used.items()]
    by_name = infer(server, name, *inputs, tail=b"".join(used.values()))
    assert arrays(ok(whole))["sets"].tolist() == arrays(ok(by_name))["sets"].tolist() == expected
