"""Each limit, on a server that has little memory to spare and a client that has little time."""

import contextlib
import http.client
import io
import json
import socket
import urllib.error
import urllib.request
import zipfile
from concurrent.futures import ThreadPoolExecutor

import openpyxl
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from coverset.export import to_skops as dump_model
from tests.resilience.tools import QUICK_FIT, ROWS, answer, database, forest, upload, versions
from tests.samples import CLASSES, as_csv, blobs, outputs, probabilities_model
from tests.servers import Server, ok, problem, wait_for

MIB = 2**20
BODY_BYTES = 48 * MIB
SPARE_MEMORY = 256 * MIB
SECONDS = 10
PREDICT = "/models/m/predict_set"


def workbook():
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in (CLASSES, *ROWS):
        book.active.append(row)
    book.save(file)
    return file.getvalue()


def parquet(n_rows):
    file = io.BytesIO()
    pq.write_table(pa.table({label: pa.repeat(1 / 3, n_rows) for label in CLASSES}), file)
    return file.getvalue()


def padded(archive, entry):
    """The archive, with more spaces after one entry than the server has memory for."""
    source, file = zipfile.ZipFile(io.BytesIO(archive)), io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as target:
        for name in source.namelist():
            with target.open(name, "w") as content:
                content.write(source.read(name))
                for _ in range(SPARE_MEMORY // MIB + 1 if name == entry else 0):
                    content.write(b" " * MIB)
    return file.getvalue()


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    """Limits have their defaults, but for those that take too long to reach."""
    with Server(
        tmp_path_factory.mktemp("strict") / "models",
        run_jobs=False,
        max_body_bytes=BODY_BYTES,
        max_body_pause_seconds=3,
        max_unpacked_bytes=64 * MIB,
        max_cells=20_000_000,
        max_queued_jobs=2,
        max_concurrent_work=2,
    ) as server:
        probabilities_model(server, "m")
        # Libraries are loaded before the cap is set.
        for file in (as_csv(CLASSES, ROWS), workbook(), parquet(1)):
            ok(server.post_file("m", "predict_set", file))
        ok(server.http.post(PREDICT, content=json.dumps({"rows": ROWS}) + " " * 3 * MIB))
        if hasattr(psutil, "RLIMIT_DATA"):
            process = psutil.Process(server.process.pid)
            cap = process.memory_info().data + SPARE_MEMORY
            process.rlimit(psutil.RLIMIT_DATA, (cap, cap))
        server.http.timeout = SECONDS
        before = answer(server, "m")
        yield server
        assert answer(server, "m") == before


def text(body):
    return lambda server: server.http.post(PREDICT, content=body())


def file(contents, route="predict_set", **fields):
    return lambda server: server.post_file("m", route, contents(), **fields)


def refit(n_rows=60, **fields):
    return lambda server: server.post("new", "refit", **blobs(n_rows, 0), **fields)


def estimator(name, **params):
    return refit(estimator={"name": name, "params": params})


def too_much(start=b""):
    yield start
    yield from (b" " * MIB for _ in range(BODY_BYTES // MIB + 16))


def chunked_form(server):
    start = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a.csv"\r\n\r\n'
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    return server.http.post(f"{PREDICT}/file", content=too_much(start), headers=headers)


def many_labels(n_rows):
    return as_csv(["x"], [[row % 97] for row in range(n_rows)], range(n_rows))


PAST_A_LIMIT = {
    "body_bytes declared": text(lambda: bytes(BODY_BYTES + 1)),
    "body_bytes chunked": text(too_much),
    "body_bytes chunked form": chunked_form,
    "body_bytes chunked labelled": lambda s: s.http.post("/models/m/calibrate", content=too_much()),
    "unpacked_bytes workbook": file(lambda: padded(workbook(), "xl/worksheets/sheet1.xml")),
    "unpacked_bytes model": lambda s: upload(s, "new", padded(dump_model(forest()), "schema.json")),
    "rows json": text(lambda: b'{"rows": [' + b"[1,0,0]," * 5_000_000 + b"[1,0,0]]}"),
    "rows csv": file(lambda: b"ant,bee,cow\n" + b"1,0,0\n" * 5_000_001),
    "rows json lines": file(lambda: b'{"a":1}\n' * 5_000_001),
    "rows parquet": file(lambda: parquet(5_000_001)),
    "columns json": text(lambda: b'{"rows": [[' + b"0," * 10_000_000 + b"1]]}"),
    "columns csv": file(lambda: b"a," * 10_000_000 + b"a\n"),
    "cells csv": file(lambda: (b"1," * 999 + b"1\n") * 20_002),
    "cells probabilities": lambda s: s.post_file(
        "new", "refit", many_labels(20_000), label_column="label"
    ),
    "classes listed": lambda s: s.post("new", "versions", kind="logits", classes=[*range(25_001)]),
    "classes labels": lambda s: s.post_file(
        "new", "refit", many_labels(25_001), label_column="label"
    ),
    "nesting small": text(lambda: b'{"include": ' + b"[" * 40 + b"]" * 40 + b"}"),
    "nesting large": text(lambda: b'{"rows": ' + b"[" * 20_000_000),
    "folds": refit(folds=101),
    "jackknife_rows": refit(5_001, method="jackknife_plus"),
    "trees forest": estimator("random_forest", n_estimators=5_001),
    "trees boosting": estimator("gradient_boosting", max_iter=5_001),
    "iterations": estimator("logistic_regression", max_iter=100_001),
    "hidden_units": estimator("mlp", hidden_layer_sizes=[8_000, 193]),
}


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_a_refusal_is_small_and_names_its_setting(strict, case):
    response = PAST_A_LIMIT[case](strict)
    assert f"COVERSET_MAX_{case.split()[0].upper()}." in problem(response, 413, "too_large")
    assert len(response.content) < 1000
    assert strict.http.get("/models/new").status_code == 404


@pytest.mark.parametrize("route", ["predict_set", "calibrate"])
def test_refused_bodies_do_not_pile_up_in_memory(strict, route):
    body = b'{"rows": ' + b"[" * (40 * MIB)
    for _ in range(SPARE_MEMORY // len(body) + 2):
        problem(strict.http.post(f"/models/m/{route}", content=body), 413, "too_large")


@pytest.mark.parametrize(
    ("route", "field", "item"),
    [("calibrate", "labels", [0, 1]), ("predict_set", "ids", 7), ("refit", "groups", [])],
)
def test_a_long_list_of_wrong_items_gets_a_small_refusal(strict, route, field, item):
    labels = {} if route == "predict_set" else {"labels": ["ant"] * len(ROWS)}
    response = strict.post("m", route, **{"rows": ROWS, **labels, field: [item] * 1_000_000})
    assert f"`{field}[0]`" in problem(response, 422, "invalid_input")


@pytest.mark.parametrize(
    ("path", "size", "status"),
    [
        (PREDICT, BODY_BYTES + 1, 413),
        ("/nowhere", 16 * MIB, 404),
        (f"{PREDICT}/file", 16 * MIB, 415),
    ],
)
def test_a_client_that_closes_its_connections_hears_why_it_was_refused(strict, path, size, status):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError) as refusal:
        direct.open(strict.url + path, bytes(size), SECONDS)
    with refusal.value as response:
        assert json.load(response)["status"] == status


@contextlib.contextmanager
def unfinished(server, declared, sent):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=SECONDS)
    with contextlib.closing(connection):
        connection.request("POST", PREDICT, b" " * sent, {"Content-Length": str(declared)})
        yield connection


def test_a_declared_size_is_refused_before_the_body_is_sent(strict):
    with unfinished(strict, 10**15, 0) as connection:
        assert connection.getresponse().status == 413


def test_bodies_share_a_budget_that_stalled_ones_give_back(strict):
    def send():
        return strict.http.post(PREDICT, content=json.dumps({"rows": ROWS}) + " " * 3 * MIB)

    with (
        unfinished(strict, BODY_BYTES, BODY_BYTES - 1) as first,
        unfinished(strict, BODY_BYTES, BODY_BYTES - MIB) as second,
    ):
        refusal = wait_for(lambda: (sent := send()).is_error and sent, "a refusal", SECONDS)
        assert "COVERSET_MAX_BODY_BYTES" in problem(refusal, 503, "overloaded")
        assert answer(strict, "m")
        assert b"COVERSET_MAX_BODY_PAUSE_SECONDS" in first.getresponse().read()
        second.sock.shutdown(socket.SHUT_RDWR)
    ok(send())


def test_a_full_queue_refuses_until_there_is_room(strict, name):
    def submit():
        return strict.post(name, "refit", **blobs(60, 0), **QUICK_FIT)

    waiting = [ok(submit(), 202) for _ in range(2)]
    refusal = submit()
    assert "COVERSET_MAX_QUEUED_JOBS" in problem(refusal, 503, "overloaded")
    assert int(refusal.headers["Retry-After"]) > 0
    ok(strict.http.post(f"/jobs/{waiting[0]['id']}/cancel"))
    ok(submit(), 202)
    ok(strict.http.delete(f"/models/{name}"), 204)


def test_a_locked_database_and_the_overload_it_causes_leave_probes_and_live_answering(strict):
    def calibrate():
        return strict.post("m", "calibrate", **outputs(50, 1), activate=False)

    before = answer(strict, "m")
    with database(strict) as connection, ThreadPoolExecutor() as threads:
        connection.execute("BEGIN EXCLUSIVE")
        calls = [threads.submit(calibrate) for _ in range(3)]
        refusal = wait_for(lambda: [call for call in calls if call.done()], "a refusal")[0].result()
        assert "COVERSET_MAX_CONCURRENT_WORK" in problem(refusal, 503, "overloaded")
        assert int(refusal.headers["Retry-After"]) > 0
        for probe in ("/livez", "/readyz", "/metrics"):
            assert strict.http.get(probe).status_code == 200
        assert answer(strict, "m") == before
        assert sum(call.done() for call in calls) == 1
        for response in {call.result() for call in calls} - {refusal}:
            assert "locked" in problem(response, 503, "unavailable")
    assert len(versions(strict, "m")) == 2
    ok(calibrate(), 201)
