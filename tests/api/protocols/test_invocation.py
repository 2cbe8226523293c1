import io

import pandas as pd
import pytest

from tests.samples import CLASSES, as_csv, outputs, warning_codes
from tests.servers import ok

ROWS = outputs(30, 1)["rows"]
FRAME = pd.DataFrame(ROWS, columns=CLASSES)[CLASSES[::-1]]


@pytest.mark.parametrize(
    "body",
    [
        {"dataframe_split": FRAME.to_dict("split")},
        {"dataframe_split": pd.DataFrame(ROWS).to_dict("split")},
        {"dataframe_split": {"data": ROWS}},
        {"dataframe_records": FRAME.to_dict("records")},
        {"instances": FRAME.to_dict("records")},
        {"instances": ROWS},
        {"inputs": ROWS},
        {"inputs": FRAME.to_dict("list")},
        {"inputs": {"tensor": ROWS}},
    ],
)
def test_every_shape_gets_the_sets_of_predict_set(server, numeric, body):
    options = {"alpha": 0.6, "allow_empty": True}
    response = server.post(numeric, "invocations", 2, params=options, **body)
    expected = ok(server.post(numeric, "predict_set", rows=ROWS, **options))["sets"]
    assert [] in expected
    assert ok(response) == {"predictions": expected}
    assert response.headers["coverset-version"] == "2"


def test_csv_and_parquet(server, numeric):
    FRAME.to_parquet(parquet := io.BytesIO())
    bodies = {
        "text/csv": as_csv(CLASSES, ROWS),
        "application/vnd.apache.parquet": parquet.getvalue(),
    }
    expected = ok(server.post(numeric, "predict_set", rows=ROWS))["sets"]
    for media_type, content in bodies.items():
        url, headers = f"/models/{numeric}/invocations", {"Content-Type": media_type}
        assert ok(server.http.post(url, content=content, headers=headers)) == {
            "predictions": expected
        }


def test_one_record_with_a_warning(server, mixed):
    record = {"size": None, "colour": "blue"}
    answer = ok(server.post(mixed, "invocations", inputs=record))
    assert answer["predictions"] == ok(server.post(mixed, "predict_set", records=[record]))["sets"]
    assert warning_codes(answer) == ["unseen_category"]


def test_columns_in_an_object_never_bind_by_position(server):
    columns = {name: [1.0] for name in "abcd"}
    assert (
        "The model needs" in ok(server.post("iris", "invocations", inputs=columns), 400)["message"]
    )


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({}, "exactly one"),
        (ROWS, "exactly one"),
        ({"inputs": ROWS, "instances": ROWS}, "exactly one"),
        ({"inputs": []}, "at least one row"),
        ({"inputs": {}}, "at least one row"),
        ({"dataframe_records": ROWS}, "Send an object"),
        ({"dataframe_split": {"columns": CLASSES}}, "dataframe_split.data"),
        ({"inputs": {"ant": [1, 1], "bee": [0], "cow": [0]}}, "has 1 rows"),
        ({"inputs": {"ant": [1], "bee": 0, "cow": [0]}}, "`bee` is 0"),
        ({"inputs": ROWS, "alpha": 0.05}, "`alpha`: No such field"),
        ({"inputs": ROWS, "params": {"alfa": 0.05}}, "alfa"),
    ],
)
def test_bad_requests_are_explained(server, numeric, body, words):
    answer = ok(server.http.post(f"/models/{numeric}/invocations", json=body), 400)
    assert answer == {"error_code": "BAD_REQUEST", "message": answer["message"]}
    assert words in answer["message"]


def test_an_unknown_model(server):
    answer = ok(server.post("absent", "invocations", inputs=ROWS), 404)
    assert answer["error_code"] == "RESOURCE_DOES_NOT_EXIST"
