import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from coverset.blackbox.base import BadRow
from coverset.blackbox.declaration import RemoteColumn, RemoteOptions
from coverset.blackbox.kinds.remote import declare
from coverset.blackbox.remote import model as remote_model
from coverset.blackbox.remote.model import Probe, RemoteModel
from coverset.errors import RemoteFailed
from coverset.settings import Settings
from coverset.tables.read.json.source import JsonSource
from tests.blackbox.remote.stand_in import StandIn, replying, rows_of, serving, softmax
from tests.samples import CLASSES, blobs
from tests.servers import wait_for

ROWS = blobs(25, 0)["rows"]
PROBE_ROWS = blobs(8, 1)["rows"]


@pytest.fixture
def stand_in():
    with StandIn() as running:
        yield running


def connect(stand_in, columns=3, *, hosts=None, seconds=30, probed=False, **choices):
    """A function from rows to the remote model's probabilities."""
    hosts = (stand_in.address,) if hosts is None else hosts
    settings = Settings(remote_hosts=hosts, remote_timeout_seconds=seconds)
    choices = RemoteOptions(**{"url": stand_in.url, "protocol": "open_inference", **choices})
    endpoint, schema = declare(choices, columns, settings)

    def table(rows):
        return JsonSource(settings, rows=rows).read(schema).table

    probe = Probe(table(PROBE_ROWS), softmax(PROBE_ROWS)) if probed else None
    model = RemoteModel(endpoint, schema, CLASSES, settings, probe)
    return lambda rows=ROWS[:1]: model.probabilities(table(rows))[0]


def failure(ask, *arguments):
    with pytest.raises(RemoteFailed) as caught:
        ask(*arguments)
    return caught.value.detail


@pytest.mark.parametrize("protocol", ["open_inference", "mlflow"])
@pytest.mark.parametrize("layout", ["tensor", "columns"])
def test_rows_go_in_batches_with_probe_rows(stand_in, protocol, layout):
    ask = connect(stand_in, protocol=protocol, layout=layout, batch_rows=12, probed=True)
    np.testing.assert_allclose(ask(ROWS), softmax(ROWS))
    batches = [ROWS[start : start + 10] + PROBE_ROWS[:2] for start in (0, 10, 20)]
    assert [rows_of(body) for *_, body in stand_in.calls] == [PROBE_ROWS, *batches]


@pytest.mark.parametrize("protocol", ["open_inference", "mlflow"])
def test_each_column_keeps_its_datatype(stand_in, protocol):
    stand_in.respond = serving(lambda rows: softmax(np.zeros((len(rows), 3))))
    columns = [
        RemoteColumn(name=kind, datatype=kind) for kind in ("FP64", "INT32", "BOOL", "BYTES")
    ]
    ask = connect(stand_in, columns, protocol=protocol)
    rows = [[0.5, 3, True, "é"], [None, -1, False, None]]
    ask(rows)
    assert repr(rows_of(stand_in.calls[0][2])) == repr(rows)
    for bad in ([0, 1.5, True, ""], [0, 2**31, True, ""], [0, 1, 2, ""]):
        with pytest.raises(BadRow) as caught:
            ask([rows[0], bad])
        assert caught.value.row == 1


def test_logits_and_columns_named_for_the_classes(stand_in):
    stand_in.respond = replying(200, {"predictions": [{"cow": 2, "ant": 0, "bee": -1}]})
    ask = connect(stand_in, protocol="mlflow", logits=True)
    np.testing.assert_allclose(ask(), softmax([[0, -1, 2]], 1))


def tensors(*data, shape=(1, 3)):
    return {"outputs": [{"name": f"o{n}", "shape": shape, "data": d} for n, d in enumerate(data)]}


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (b"<html>", "valid JSON"),
        (b'{"outputs": [{"name": "p", "shape": [1, 3], "data": [NaN, 0, 1]}]}', "valid JSON"),
        ({"result": 1}, "`outputs`"),
        (tensors(["ant"], shape=[1, 1]), "Set `output`"),
        (tensors([2], shape=[1, 1]), "the shape [1, 1]"),
        (tensors([1, 0, 0, 1, 0, 0], shape=[2, 3]), "the shape [2, 3]"),
        (tensors([0.5, 0.5]), "do not fill a matrix"),
        (tensors([[0.5], [0.5], [0]]), "do not fill a matrix"),
        (tensors([0.5, None, 0.5]), "null"),
        (tensors([0.5, 0.6, 0.7]), "sum to 1"),
        (tensors([-0.5, 1, 0.5]), "at least 0"),
        (tensors([1, 0, 0], [0, 1, 0]), "'o0', 'o1'"),
        ({"predictions": ["ant"]}, "predict_proba"),
        ({"predictions": []}, "the shape [0]"),
        ({"predictions": [{"a": 1, "b": 0, "c": 0}]}, "not its classes"),
        pytest.param(b" " * 2**21, "sent over", id="endless"),
    ],
)
def test_bad_replies_are_named(stand_in, reply, words):
    stand_in.respond = replying(200, reply)
    is_mlflow = isinstance(reply, dict) and "predictions" in reply
    assert words in failure(connect(stand_in, protocol="mlflow" if is_mlflow else "open_inference"))


@pytest.mark.parametrize(("status", "tries"), [(400, 1), (401, 1), (500, 1), (429, 3), (503, 3)])
def test_only_a_busy_server_is_tried_again(stand_in, status, tries):
    stand_in.respond = replying(status)
    assert f"HTTP {status}" in failure(connect(stand_in))
    assert len(stand_in.calls) == tries


def test_a_dropped_connection_is_tried_again(stand_in):
    stand_in.respond = lambda *call: len(stand_in.calls) > 1 and serving()(*call)
    np.testing.assert_allclose(connect(stand_in)(), softmax(ROWS[:1]))
    assert len(stand_in.calls) == 2


def test_a_server_that_is_down(stand_in):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        ask = connect(stand_in, url=f"http://{address}/infer", hosts=(address,))
        assert "cannot be reached" in failure(ask)


def drip(handler, _):
    handler.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
    for _ in range(100):
        handler.wfile.write(b" ")
        time.sleep(0.02)


@pytest.mark.parametrize("respond", [lambda *_: time.sleep(2), drip])
def test_a_slow_server_times_out(stand_in, respond):
    stand_in.respond = respond
    assert "timed out after 0.2 s" in failure(connect(stand_in, seconds=0.2))


def test_neither_a_redirect_nor_a_proxy_is_followed(stand_in, monkeypatch):
    with StandIn() as other:
        for variable in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(variable, f"http://{other.address}")
        for variable in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(variable, raising=False)
        stand_in.respond = replying(307, Location=other.url)
        assert "redirect" in failure(connect(stand_in, hosts=(stand_in.address, other.address)))
        assert (len(stand_in.calls), other.calls) == (1, [])


def test_only_listed_hosts_are_called(stand_in):
    with StandIn() as other:
        for url, words in [
            (other.url, "COVERSET_REMOTE_HOSTS"),
            (f"http://localhost:{stand_in.server_port}/infer", "COVERSET_REMOTE_HOSTS"),
            (f"http://{stand_in.address}@{other.address}/infer", "password"),
            (f"ftp://{stand_in.address}/infer", "http://"),
            (f"{stand_in.url}\n", "http://"),
            (stand_in.address, "http://"),
        ]:
            assert words in failure(lambda url=url: connect(stand_in, url=url))
        assert "COVERSET_REMOTE_HOSTS" in failure(lambda: connect(stand_in, hosts=()))
        assert stand_in.calls == other.calls == []
        connect(other, hosts=("127.0.0.1",))()
        assert len(other.calls) == 1


def test_credentials_are_sent_and_never_repeated(stand_in, monkeypatch):
    assert "CREDENTIAL_ZOO" in failure(lambda: connect(stand_in, credential="ZOO"))
    monkeypatch.setenv("COVERSET_REMOTE_CREDENTIAL_ZOO", "Bearer secret-token")
    stand_in.respond = lambda handler, _: handler.reply(
        400, {"error": f"saw {handler.headers['Authorization']} at {handler.path}"}
    )
    detail = failure(connect(stand_in, url=f"{stand_in.url}?code=secret%2Fcode", credential="ZOO"))
    path, headers, _ = stand_in.calls[0]
    assert (path, headers["Authorization"]) == ("/infer?code=secret%2Fcode", "Bearer secret-token")
    assert "saw Bearer ***" in detail
    assert "secret" not in detail


def test_merged_callers_neither_fail_by_nor_see_each_others_rows(stand_in):
    ask, gate, poison = connect(stand_in), threading.Event(), [7.0, 7.0, 7.0]

    def respond(handler, body):
        gate.wait(30)
        if poison in rows_of(body):
            return handler.reply(400, {"error": str(rows_of(body))})
        return serving()(handler, body)

    stand_in.respond = respond
    with ThreadPoolExecutor(9) as pool:
        first = pool.submit(ask)
        wait_for(lambda: stand_in.calls, "the first call")
        good, bad = [pool.submit(ask, [row]) for row in ROWS[:7]], pool.submit(ask, [poison])
        time.sleep(0.3)
        gate.set()
    assert max(len(rows_of(body)) for *_, body in stand_in.calls) > 1
    np.testing.assert_allclose(first.result(), good[0].result())
    np.testing.assert_allclose(np.vstack([each.result() for each in good]), softmax(ROWS[:7]))
    assert failure(bad.result).endswith(f"It said: '{[poison]}'")


def test_an_error_never_shows_probe_rows(stand_in):
    ask = connect(stand_in, probed=True)

    def echo(handler, body):
        handler.reply(400, {"message": str(rows_of(body))})

    ask()
    stand_in.respond = echo
    assert str(ROWS[0]) in failure(ask)
    for detail in (failure(ask), failure(connect(stand_in, probed=True))):
        assert "HTTP 400" in detail
        assert str(PROBE_ROWS[0]) not in detail


def test_a_swap_fails_the_very_next_call_until_it_is_undone(stand_in):
    ask = connect(stand_in, probed=True)
    ask()
    stand_in.respond = serving(lambda rows: softmax(rows, 3))
    assert all("has changed" in failure(ask) for _ in range(2))
    stand_in.respond = serving(lambda rows: softmax(rows).astype(np.float32))
    np.testing.assert_allclose(ask(), softmax(ROWS[:1]), atol=1e-6)


def test_all_probe_rows_are_checked_again_when_due(stand_in, monkeypatch):
    monkeypatch.setattr(remote_model, "_RECHECK_SECONDS", 0)
    ask = connect(stand_in, probed=True, probe_rows_per_call=0)
    ask()
    stand_in.respond = serving(lambda rows: softmax(rows, 3))
    assert "has changed" in failure(ask)
