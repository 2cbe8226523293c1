"""Whatever holds the rows, and however many they are, each gets the same answer."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse

from coverset import Client
from coverset.errors import InvalidInput, TooLarge
from coverset_client import batches
from tests.client import pumps
from tests.samples import CLASSES, outputs, probabilities_model
from tests.servers import ok

PUMPS = "client-pumps"
ALL = ["probabilities", "p_values", "u"]
ROWS, LABELS = pumps.frame(60, 2)
RECORDS = ROWS.astype(object).where(ROWS.notna(), None).to_dict("records")


@pytest.fixture(scope="module")
def expected(server):
    estimator = pumps.pipeline()
    with Client(server.url) as client:
        client.push(PUMPS, estimator, *pumps.frame(100, 1))
    answer = ok(server.post(PUMPS, "predict_set", records=RECORDS, include=ALL))
    np.testing.assert_allclose(answer["probabilities"], estimator.predict_proba(ROWS), atol=1e-9)
    return answer


@pytest.fixture(params=["whole", "pieces", "parquet"])
def sending(request, monkeypatch):
    if request.param != "whole":
        monkeypatch.setattr(batches, "_PIECE_ROWS", 25)
    if request.param == "parquet":
        monkeypatch.setattr(batches, "_PARQUET_CELLS", 1)
    return request.param


CONTAINERS = {
    "frame": ROWS,
    "reordered": ROWS[ROWS.columns[::-1]].assign(seen=pd.Timestamp("2020-01-01"), notes=None),
    "other index": ROWS.set_axis(range(60, 0, -1)),
    "nullable": ROWS.convert_dtypes(),
    "categorical": ROWS.astype({"site": "category", "starts": "category"}),
    "objects": ROWS.astype(object),
    "decimals": ROWS.assign(starts=[Decimal(each) for each in ROWS["starts"]]),
    "unnamed frame": pd.DataFrame(ROWS.to_numpy()),
    "array": ROWS.to_numpy(),
    "structured": ROWS[ROWS.columns[::-1]].to_records(index=False),
    "arrow": pa.table(ROWS[ROWS.columns[::-1]]),
    "lists": ROWS.to_numpy().tolist(),
    "list of arrays": list(ROWS.to_numpy()),
    "records": ROWS.to_dict("records"),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gets_the_answer_of_plain_json(client, expected, sending, container):
    ids = [f"{container} {sending} {row}" for row in range(60)]
    answer = client.predict_set(PUMPS, CONTAINERS[container], include=ALL, ids=ids)
    for field in ("sets", "u", "p_values", "probabilities"):
        assert getattr(answer, field) == expected[field]
    assert (answer.ids, answer.warnings) == (ids, [])


def test_a_large_array_goes_as_parquet_and_keeps_its_digits(server, relay, relayed, name):
    probabilities_model(server, name)
    rows = np.array(outputs(50_000, 1)["rows"], np.float32)
    reports = []
    answer = relayed.predict_set(name, rows, include=["u"], progress=lambda *at: reports.append(at))
    assert relay.seen[-1][1] == f"/models/{name}/predict_set/file?version=2"
    assert reports[-1] == (50_000, 50_000)
    plain = ok(server.post(name, "predict_set", rows=rows.tolist(), include=["u"]))
    assert (answer.sets, answer.u) == (plain["sets"], plain["u"])
    for few in (rows[:9], np.asfortranarray(rows[:9]), scipy.sparse.csr_array(rows[:9])):
        assert relayed.predict_set(name, few, include=["u"]).u == plain["u"][:9]
    masks = [[label in each for label in CLASSES] for each in answer.sets]
    assert answer.mask().tolist() == masks
    assert len(repr(answer)) < 300


def test_numbers_as_column_names_bind_to_the_classes(client, name):
    client.register(name, np.array([2, 0, 1]))
    client.calibrate(name, *outputs(50, 0, [2, 0, 1]).values())
    answer = client.predict_set(name, pd.DataFrame([[0.99, 0.005, 0.005]], columns=[0, 1, 2]))
    assert answer.sets[0][0] == 0


def test_a_masked_cell_is_missing(server, client, name):
    probabilities_model(server, name)
    with pytest.raises(InvalidInput, match="missing"):
        client.predict_set(name, np.ma.masked_equal([[0.5, 0.3, 0.2]], 0.3))


@pytest.mark.parametrize("form", [lambda rows: rows, np.array, lambda rows: rows.values.tolist()])
@pytest.mark.parametrize("bad", [np.inf, -np.inf, "warm"])
def test_an_error_names_the_callers_row(client, expected, sending, form, bad):
    rows = ROWS.astype({"flow": object if bad == "warm" else float})
    rows.loc[57, "flow"] = bad
    with pytest.raises(InvalidInput, match=r"^rows\[57\], column ('flow'|2)") as caught:
        client.predict_set(PUMPS, form(rows))
    assert caught.value.location["row"] == 57


def test_infinity_in_a_record_or_a_float_array_is_not_sent_as_missing(client):
    with pytest.raises(InvalidInput, match=r"records\[1\], column 'b': inf"):
        client.predict_set(PUMPS, [{"b": None}, {"b": np.float32("inf")}])
    with pytest.raises(InvalidInput, match=r"rows\[0\], column 1: inf"):
        client.predict_set(PUMPS, np.array([[np.nan, np.inf]]))


def test_a_warning_names_the_callers_row_and_keeps_their_value(client, expected, sending):
    rows = ROWS.copy()
    rows.loc[41, "site"] = "row 16 rows[16]"
    (warning,) = client.predict_set(PUMPS, rows).warnings
    assert "'row 16 rows[16]'" in warning.message
    assert warning.location == {"field": "rows", "row": 41, "column": "site"}
    assert "first at rows[41]" in warning.message


def test_one_version_answers_all_pieces(server, relay, relayed, name, sending):
    probabilities_model(server, name)
    rows = np.array(outputs(60, 1)["rows"])
    before = relayed.predict_set(name, rows)
    ok(server.post(name, "calibrate", **outputs(200, 2), alpha=0.5, activate=False), 201)
    relay.after_each = lambda: server.http.put(f"/models/{name}/aliases/live", json={"version": 3})
    assert relayed.predict_set(name, rows) == before
    assert relayed.predict_set(name, rows).sets != before.sets


def test_u_and_spaces_in_ids_stay_with_their_rows(server, client, name, sending):
    probabilities_model(server, name, randomization="fresh")
    rows, u = np.array(outputs(60, 1)["rows"]), np.linspace(0, 1, 60)
    assert client.predict_set(name, rows, u=u, include=["u"]).u == u.tolist()
    ids = [f" {row}" for row in range(60)]
    assert client.predict_set(name, rows, ids=ids).ids == ids


def test_pieces_shrink_to_what_a_proxy_takes(relay, relayed, expected):
    relay.most_bytes = 1000
    assert relayed.predict_set(PUMPS, ROWS).sets == expected["sets"]
    relay.most_bytes = 10
    with pytest.raises(TooLarge):
        relayed.predict_set(PUMPS, ROWS)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (None, {}, "Pass the rows"),
        ([1.0, 2.0], {}, r"one row as \[row\]"),
        (ROWS.iloc[0], {}, r"one row as \[row\]"),
        ({"heat": 1}, {}, "The rows are a dict"),
        ([ROWS.iloc[0]], {}, "cannot be sent"),
        (ROWS, {"alpha": np.nan}, "`alpha` is nan"),
        (ROWS, {"alhpa": 0.2}, "`alhpa`: No such field"),
        (ROWS, {"ids": range(61)}, "61 entries for 60 rows"),
        (ROWS, {"ids": "serial"}, "not a column"),
        (ROWS[:2], {"ids": ["a", None]}, r"ids\[1\] is None"),
        (ROWS, {"columns": ["a"]}, "has its own"),
        (ROWS.drop(columns="heat"), {}, "lacks the column 'heat'"),
    ],
)
def test_bad_input_is_named(client, expected, data, options, message):
    with pytest.raises(InvalidInput, match=message):
        client.predict_set(PUMPS, data, **options)
