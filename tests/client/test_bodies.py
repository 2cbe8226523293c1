"""What is sent for `outputs`, `weights` and streams, and where pyarrow is absent."""

import io

import numpy as np
import orjson
import pandas as pd
import polars as pl
import pytest

from coverset.errors import InvalidInput, UnknownLabel
from coverset_client import batches
from coverset_client.bodies import body_of
from tests.client import pumps
from tests.samples import CLASSES, outputs

TABLE = pd.DataFrame({"heat": [1.5, 2.5], "w": [1.0, 3.0], "fault": ["a", "b"]})


@pytest.fixture
def without_pyarrow(monkeypatch):
    monkeypatch.setattr("coverset_client.rows.find_spec", lambda name: None)
    monkeypatch.setattr(batches, "_PARQUET_CELLS", 1)


@pytest.mark.parametrize(
    "given", [{"weights": "w"}, {"weights": TABLE["w"]}, {"weight_column": "w"}]
)
def test_a_column_of_weights_is_named_for_the_server_to_remember(given):
    assert orjson.loads(body_of(TABLE, {"labels": "fault", **given}).json) == {
        "rows": [[1.5, 1], [2.5, 3]],
        "columns": ["heat", "w"],
        "labels": ["a", "b"],
        "weight_column": "w",
    }


def test_weights_name_a_files_column_and_count_the_rows():
    body = body_of(io.StringIO("é"), {"weights": "w"})
    assert (body.fields, body.files["file"][1]) == ({"weight_column": "w"}, "é".encode())
    with pytest.raises(InvalidInput, match="name of the column"):
        body_of(io.BytesIO(), {"weights": [1, 2]})
    with pytest.raises(InvalidInput, match="3 entries for 2 rows"):
        body_of(TABLE, {"weights": np.ones(3)})


def test_outputs_go_in_place_of_rows():
    given = [[{"label": "a", "score": np.float32(0.5)}], {np.int64(7): 2, False: 1, "c": -np.inf}]
    assert orjson.loads(body_of(None, {"outputs": given, "labels": np.array([7, 7])}).json) == {
        "outputs": [[{"label": "a", "score": 0.5}], {"7": 2, "false": 1, "c": -1.79e308}],
        "labels": [7, 7],
    }
    for data in (TABLE, io.BytesIO()):
        with pytest.raises(InvalidInput, match="`outputs`"):
            body_of(data, {"outputs": given})


def test_outputs_get_the_answers_of_rows_from_the_server(client, name, monkeypatch):
    monkeypatch.setattr(batches, "_PIECE_ROWS", 25)
    rows, labels = outputs(60, 0).values()
    objects = [dict(zip(CLASSES, row, strict=True)) for row in rows]
    lists = [[{"label": k, "score": v} for k, v in each.items()] for each in objects]
    client.register(name, CLASSES)
    assert client.calibrate(name, outputs=lists, labels=labels, randomization="none").n == 60
    answer = client.predict_set(name, outputs=objects, ids=range(60))
    assert (answer.sets, len(answer.ids)) == (client.predict_set(name, rows).sets, 60)
    assert client.predict_set(name, outputs=[]).sets == []
    assert client.evaluate(name, outputs=objects[:9], labels=labels[9:18]).n == 9


def test_weights_reach_the_servers_fits(client, name):
    rows, labels = pumps.frame(60, 0)
    table = rows.assign(fault=labels, w=np.where(labels == "ant", 100.0, 1.0))
    options = {"estimator": "logistic_regression", "folds": 2, "weights": "w"}
    for number, data in enumerate((table, io.StringIO(table.to_csv(index=False)))):
        assert client.refit(f"{name}-{number}", data, "fault", **options).columns == list(rows)


@pytest.mark.usefixtures("without_pyarrow")
def test_without_pyarrow_the_answers_are_the_same(server, relay, relayed, name):
    model, (rows, labels) = pumps.pipeline(), pumps.frame(80, 1)
    polars = pl.DataFrame(rows.assign(fault=labels).to_dict("list"))
    versions = [
        relayed.push(name, model, rows, labels),
        relayed.push(name, model, rows.to_numpy().tolist(), labels),
        relayed.push(name, model, polars, "fault"),
        relayed.calibrate(name, rows, labels),
    ]
    assert len({(each.n, each.threshold) for each in versions}) == 1
    assert relayed.predict_set(name, rows).sets == relayed.predict_set(name, polars).sets
    assert not any("predict_set/file" in path for _, path, _ in relay.seen)
    with pytest.raises(UnknownLabel, match=r"^rows\[7\]: the label 'elk'"):
        relayed.push(name, model, rows, labels.mask(labels.index == 7, "elk"))


def test_a_masked_logit_gets_no_probability_from_the_server(client, name):
    rows, labels = outputs(60, 0).values()
    client.register(name, CLASSES, "logits")
    client.calibrate(name, np.log(rows), labels)
    masked = np.array([[0, -np.inf, 0]], np.float32)
    for data in (masked, list(masked), pd.DataFrame(masked, columns=CLASSES).to_dict("records")):
        answer = client.predict_set(name, data, include=["probabilities"])
        assert answer.probabilities == [[0.5, 0, 0.5]]
