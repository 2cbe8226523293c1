"""Raw columns, stated kinds, weights and packed bodies, through a server."""

import csv
import gzip
import io
import json

import httpx
import pytest

from tests.samples import warning_codes
from tests.servers import ok, problem

QUICK = {"estimator": "naive_bayes", "folds": 2}
WORDS = {"café": "please refund my last invoice", "tech": "the app crashes on start"}


def tickets(n=60, first=0):
    return [
        {
            "message": f"{WORDS[team]} {at}" if at % 9 else None,
            "opened": f"{at % 28 + 1:02}/{at % 12 + 1:02}/2024",
            "paid": f"${at * 37 % 9 + 1},{at:03}",
            "zip": 10115 + at % 3,
            "w": at % 4 + 0.5,
            "team": team,
        }
        for at, team in zip(range(first, first + n), [*WORDS] * n, strict=False)
    ]


def as_file(records, without=(), encoding="utf-8"):
    text = io.StringIO()
    names = [name for name in records[0] if name not in without]
    writer = csv.DictWriter(text, names, extrasaction="ignore")
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue().encode(encoding)


def refit(server, name, data, **options):
    return server.post_file(name, "refit", data, label_column="team", activate=True, **options)


def kinds_of(version):
    return {column["name"]: column["kind"] for column in version["column_details"]}


KINDS = {"message": "text", "opened": "date", "paid": "number", "zip": "category"}


@pytest.fixture(scope="module")
def desk(server):
    options = {"column_kinds": '{"zip": "category"}', "weight_column": "w", **QUICK}
    data = gzip.compress(as_file(tickets(), encoding="cp1252"))
    version = server.refitted(refit(server, "raw-desk", data, **options))
    assert (kinds_of(version), version["classes"]) == (KINDS, ["café", "tech"])
    assert "encoding_guessed" in warning_codes(version)
    return "raw-desk"


def test_one_row_gets_one_answer_by_every_route(server, desk):
    row = {"message": "café refund", "opened": "01/02/2024", "paid": "$1,250", "zip": 10115}
    plain = row | {"opened": "2024-02-01", "paid": 1250}
    asked = {"include": ["probabilities", "u"]}
    answer = ok(server.post(desk, "predict_set", records=[plain], **asked))
    assert ok(server.post(desk, "predict_set", records=[row], **asked)) == answer
    assert ok(server.post_file(desk, "predict_set", as_file([row]), **asked)) == answer
    ok(server.post(desk, "predict_set", records=[dict.fromkeys(row)]))

    path, body = (
        f"/models/{desk}/predict_set",
        json.dumps({"records": [row], **asked}, ensure_ascii=False),
    )
    latin = {"Content-Type": "application/json; charset=ISO-8859-1", "Content-Encoding": "gzip"}
    assert (
        ok(server.http.post(path, content=gzip.compress(body.encode("latin-1")), headers=latin))
        == answer
    )
    part = ("a.csv", as_file([row], encoding="mac-roman"), "text/csv; charset=macintosh")
    form = httpx.Request("POST", "http://x", files={"file": part}, data=asked)
    packed = {"Content-Type": form.headers["content-type"], "Content-Encoding": "gzip"}
    assert (
        ok(server.http.post(f"{path}/file", content=gzip.compress(form.read()), headers=packed))
        == answer
    )

    inputs = ok(server.http.get(f"/v2/models/{desk}"))["inputs"]
    assert [each["datatype"] for each in inputs] == ["BYTES", "BYTES", "FP64", "BYTES"]
    cells = [row["message"], row["opened"], 1250, "10115"]
    tensors = [
        each | {"shape": [1], "data": [cell]} for each, cell in zip(inputs, cells, strict=True)
    ]
    inferred = ok(
        server.http.post(
            f"/v2/models/{desk}/infer", json={"inputs": tensors, "outputs": [{"name": "u"}]}
        )
    )
    assert inferred["outputs"][0]["data"] == answer["u"]


@pytest.mark.parametrize("route", ["predict_set", "evaluate", "evaluate/file"])
@pytest.mark.parametrize("body", [b"{}", gzip.compress(b"{}", mtime=0)[:-6]], ids=["plain", "cut"])
def test_a_body_that_is_not_gzip_says_so(server, desk, route, body):
    kind = "multipart/form-data; boundary=b" if "file" in route else "application/json"
    if "file" in route and body != b"{}":
        body = gzip.compress(b"--b\r\n")[:-6]
    headers = {"Content-Encoding": "gzip", "Content-Type": kind}
    response = server.http.post(f"/models/{desk}/{route}", content=body, headers=headers)
    problem(response, 422, "invalid_input")
    assert "gzip" in response.text


def test_evaluation_by_a_date_names_dates(server, desk):
    data = as_file(tickets(80, 100))
    report = server.post_file(desk, "evaluate", data, label_column="team", by="opened")
    assert "[2024-01-" in json.dumps(ok(report))
    by_text = server.post_file(desk, "evaluate", data, label_column="team", by="message")
    problem(by_text, 422, "invalid_input")


def test_kinds_and_the_weight_column_are_inherited(server, name):
    first = server.refitted(refit(server, name, as_file(tickets()), **QUICK))
    assert kinds_of(first) == KINDS | {"zip": "number", "w": "number"}
    stated = {"column_kinds": '{"zip": "category"}', "weight_column": "w"}
    assert kinds_of(server.refitted(refit(server, name, as_file(tickets()), **stated))) == KINDS
    again = server.refitted(refit(server, name, as_file(tickets()), **QUICK))
    assert (kinds_of(again), "rows_without_weights" in warning_codes(again)) == (KINDS, False)

    served = tickets(40, 100)
    ids, labels = [str(at) for at in range(40)], [each["team"] for each in served]
    ok(server.post(name, "predict_set", records=served, ids=ids))
    ok(server.post(name, "feedback", ids=ids, labels=labels))
    late = server.refitted(server.post(name, "refit", from_feedback={}, mode="append"))
    assert (kinds_of(late), late["n"]) == (KINDS, 100)
    assert "rows_without_weights" in warning_codes(late)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"column_kinds": '{"post": "text"}'}, "names 'post'"),
        ({"column_kinds": '{"message": "date"}'}, "is not a date"),
        ({"column_kinds": '{"zip": "ignored"}'}, "column_kinds"),
        ({"weight_column": "team"}, "names the labels"),
        ({"weight_column": "mass"}, "not a column"),
        ({"weight_column": "message"}, "not a number"),
        ({"weights": [1, 2]}, "2 entries for 60 rows"),
        ({"weights": [-1] * 60}, "weights"),
        ({"weights": [0, 1] * 30}, "two labels"),
        ({"weights": [1] * 60, "weight_column": "w"}, "not both"),
    ],
)
def test_bad_kinds_and_weights_are_named(server, name, options, message):
    response = refit(server, name, as_file(tickets()), **options)
    problem(response, 422, "invalid_input")
    assert message in response.json()["detail"]


def test_slips_in_labels_and_categories_are_named(server, name):
    places = ["harbour", "hill"] * 30 + ["harbour."]
    rows = [[place, at % 7] for at, place in enumerate(places)]
    job = ok(server.post(name, "refit", rows=rows, labels=places, **QUICK), 202)
    named = [each["message"] for each in job["warnings"] if each["code"] == "similar_values"]
    assert ["'harbour.' (1) beside 'harbour'" in each for each in named] == [True, True]
