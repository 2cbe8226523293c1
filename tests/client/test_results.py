"""What comes back: frames, warnings, pickles and empty batches."""

import pickle
import warnings

import msgspec
import numpy as np
import pandas as pd
import polars as pl
import pytest

from coverset import Client, errors
from coverset.client import CoversetWarning
from coverset_client.batches import _extend
from coverset_client.results import Prediction
from tests.client.test_generated_types import ANSWER
from tests.samples import CLASSES, as_csv, outputs, probabilities_model

ALL = ["probabilities", "p_values", "u"]


@pytest.mark.parametrize("classes", [CLASSES, [2, 0, 1], [False, True]])
def test_frames_have_the_columns_and_values_of_the_csv(server, client, name, tmp_path, classes):
    probabilities_model(server, name, classes=classes)
    rows = pd.DataFrame(outputs(30, 1, classes)["rows"], index=range(60, 0, -2))
    ids = [f"k{row}" for row in range(30)]
    answer = client.predict_set(name, rows, include=ALL, ids=ids)
    named = rows.set_axis([str(label).lower() for label in classes], axis=1)
    named.assign(id=ids).to_csv(tmp_path / "rows.csv", index=False)
    csv = client.predict_csv(name, tmp_path / "rows.csv", include=ALL, ids="id").csv
    expected = pl.read_csv(csv).to_dict(as_series=False) | {"set": answer.sets}

    frame = pickle.loads(pickle.dumps(answer)).to_pandas()
    assert frame.index.equals(rows.index)
    for columns in (frame.to_dict("list"), answer.to_polars().to_dict(as_series=False)):
        assert list(columns.items()) == list(expected.items())
        assert type(columns["set"][0][0]) is type(classes[0])


def test_decisions_audit_and_typicality_are_joined_and_get_columns():
    def piece(label, **lists):
        return msgspec.convert(ANSWER | {"sets": [[label]], "classes": [3, 4], **lists}, Prediction)

    whole = piece(3, decisions=[3], audit=[True], typicality=[0.5])
    _extend(whole, piece(4, decisions=[None], audit=[False], typicality=[0.25]), 1)
    expected = {"set": [[3], [4]], "size": [1, 1], "decision": [3, None]}
    expected |= {"audit": [True, False], "typicality": [0.5, 0.25]}
    assert whole.to_pandas().to_dict("list") == expected
    assert whole.to_polars().to_dict(as_series=False) == expected
    assert whole.classes == [3, 4]
    _extend(whole, piece(3, decisions=[3], typicality=[1]), 2)
    assert whole.audit == [True, False, False]


@pytest.mark.parametrize(
    "rows", [[], np.empty((0, 3)), pd.DataFrame(columns=CLASSES), pl.DataFrame(schema=CLASSES)]
)
def test_an_empty_batch_is_a_full_one_without_its_rows(server, client, name, rows):
    probabilities_model(server, name)
    full = client.predict_set(name, [[0.5, 0.3, 0.2]], include=ALL, ids=["a"])
    empty = client.predict_set(name, rows, include=ALL, ids=[])
    assert empty == msgspec.structs.replace(full, **{field: [] for field in full.per_row()})
    assert empty.mask().shape == (0, 3)
    assert empty.to_pandas().dtypes.equals(full.to_pandas().dtypes)
    assert empty.to_polars().schema == full.to_polars().schema


def test_an_empty_batch_still_needs_a_calibrated_version(server, client, name):
    with pytest.raises(errors.NotFound):
        client.predict_set(name, [])
    probabilities_model(server, name)
    with pytest.raises(errors.NotCalibrated):
        client.predict_set(name, [], version=1)
    with pytest.raises(errors.NotFound):
        client.predict_set(name, [], version="canary")
    with pytest.raises(errors.InvalidInput, match="`alpha`"):
        client.predict_set(name, [], alpha=2)
    with pytest.raises(errors.InvalidInput, match="no rows"):
        client.calibrate(name, [], [])


def test_each_warning_is_issued_once_from_the_callers_line(server, client, name, tmp_path):
    probabilities_model(server, name, n=12)
    data = outputs(20, 1)
    (file := tmp_path / "rows.csv").write_bytes(as_csv(CLASSES, **data))
    for call in (
        lambda: client.predict_set(name, data["rows"], alpha=0.01),
        lambda: client.predict_csv(name, file, alpha=0.01),
        lambda: client.evaluate(name, *data.values(), alpha=0.01),
        lambda: client.refit(
            f"{name}-2", np.c_[data["rows"], [1] * 20], data["labels"], estimator="knn", folds=2
        ),
    ):
        with pytest.warns(CoversetWarning) as caught:
            result = call()
        issued = [(each.message.code, each.message.message, each.filename) for each in caught]
        assert issued == [(each.code, each.message, __file__) for each in result.warnings]
    assert str(pickle.loads(pickle.dumps(caught[0].message))).startswith(result.warnings[0].code)
    with warnings.catch_warnings(action="error"):
        assert client.version(result.model, 1).warnings


def test_a_client_pickles_without_the_environments_key(relay, monkeypatch):
    monkeypatch.setenv("COVERSET_URL", relay.url)
    monkeypatch.setenv("COVERSET_KEY", "hush")
    pickles = [pickle.dumps(client) for client in (Client(), Client(key="given"))]
    assert b"hush" not in pickles[0]
    monkeypatch.delenv("COVERSET_URL")
    monkeypatch.setenv("COVERSET_KEY", "there")
    for each in pickles:
        pickle.loads(each).jobs()
    assert [sent["Authorization"] for *_, sent in relay.seen] == ["Bearer there", "Bearer given"]
