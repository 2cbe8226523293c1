"""Remote models, and both protocols' keys, through a server of their own."""

import httpx
import numpy as np
import pytest

from coverset.errors import RemoteFailed
from coverset.registry.queries import LIVE
from coverset.service.context import Service
from coverset.settings import Settings
from tests.api.protocols.test_page import examples
from tests.blackbox.remote.stand_in import StandIn, replying, rows_of, serving, softmax
from tests.samples import CLASSES, blobs, coverage, probabilities_model
from tests.servers import Server, ok, problem

HELD_OUT, NEW = blobs(600, 0), blobs(2000, 1)
ONE = NEW["rows"][:1]
SHARPER = serving(lambda rows: softmax(rows, 6))


@pytest.fixture(scope="module")
def running_stand_in():
    with StandIn() as running:
        yield running


@pytest.fixture
def stand_in(running_stand_in):
    running_stand_in.reset()
    return running_stand_in


@pytest.fixture(scope="module")
def server(tmp_path_factory, running_stand_in):
    keys = {"key": "admin", "admin_keys": "admin", "predict_keys": "reader"}
    folder = tmp_path_factory.mktemp("remote") / "models"
    hosts = running_stand_in.address
    with Server(folder, remote_hosts=hosts, max_body_bytes=2**20, **keys) as running:
        yield running


@pytest.fixture(autouse=True)
def no_models_left(server):
    """The server loads a new live version in the background, which calls the shared stand-in."""
    yield
    for each in ok(server.http.get("/models"))["models"]:
        ok(server.http.delete(f"/models/{each['name']}"), 204)


def register(server, name, url, **changes):
    remote = {"url": url, "protocol": "open_inference"}
    body = {"kind": "remote", "classes": CLASSES, "columns": list("abc"), "remote": remote}
    return server.post(name, "versions", **body | changes)


@pytest.fixture
def model(server, name, stand_in):
    ok(register(server, name, stand_in.url), 201)
    ok(server.post(name, "calibrate", **HELD_OUT), 201)
    return name


def test_sets_are_those_of_the_same_probabilities_sent_by_hand(server, name, stand_in):
    options, twin = {"labels": HELD_OUT["labels"], "score": "lac"}, f"{name}-twin"
    ok(register(server, name, stand_in.url), 201)
    ok(server.post(name, "calibrate", rows=HELD_OUT["rows"], **options), 201)
    ok(server.post(twin, "versions", kind="probabilities", classes=CLASSES), 201)
    ok(server.post(twin, "calibrate", rows=softmax(HELD_OUT["rows"]).tolist(), **options), 201)
    sets = ok(server.post(name, "predict_set", rows=NEW["rows"]))["sets"]
    assert sets == ok(server.post(twin, "predict_set", rows=softmax(NEW["rows"]).tolist()))["sets"]


def test_a_swapped_model_is_refused_until_it_is_calibrated(server, model, stand_in):
    ok(server.post(model, "predict_set", rows=ONE))
    stand_in.respond = SHARPER
    for refused in (
        server.http.get(f"/v2/models/{model}/ready"),
        server.post(model, "predict_set", rows=ONE),
        server.post(model, "calibrate", mode="append", **blobs(50, 2)),
        server.http.put(f"/models/{model}/aliases/canary", json={"version": 2}),
    ):
        assert (refused.status_code, "has changed" in refused.text) == (502, True)
    ok(server.post(model, "calibrate", **blobs(600, 3)), 201)
    sets = ok(server.post(model, "predict_set", rows=NEW["rows"]))["sets"]
    assert 0.86 < coverage(sets, NEW["labels"]) < 0.97
    ok(server.post(model, "calibrate", mode="append", **blobs(50, 2)), 201)
    problem(server.post(model, "predict_set", 2, rows=ONE), 502, "remote_failed")


def test_a_failure_at_load_is_the_remote_s_and_passes_with_it(server, model, stand_in):
    ok(server.post(model, "calibrate", activate=False, **blobs(50, 2)), 201)
    stand_in.respond = replying(404)
    detail = problem(server.post(model, "predict_set", 3, rows=ONE), 502, "remote_failed")
    assert f"{stand_in.url} answered HTTP 404" in detail
    stand_in.reset()
    ok(server.post(model, "predict_set", 3, rows=ONE))


def test_a_model_that_is_unsteady_or_swapped_midway_is_not_calibrated(server, name, stand_in):
    ok(register(server, name, stand_in.url), 201)
    stand_in.respond = serving(lambda rows: softmax(rows - np.mean(rows, axis=0)))
    assert "alike" in problem(server.post(name, "calibrate", **HELD_OUT), 502, "remote_failed")
    stand_in.reset()
    stand_in.respond = lambda *call: (serving() if len(stand_in.calls) < 3 else SHARPER)(*call)
    assert "changed" in problem(server.post(name, "calibrate", **HELD_OUT), 502, "remote_failed")


def test_a_host_taken_off_the_list_is_never_called(server, model, stand_in):
    ok(server.post(model, "predict_set", rows=ONE))
    stand_in.reset()
    service = Service(Settings(models_dir=server.folder, remote_hosts=()))
    try:
        with pytest.raises(RemoteFailed, match="COVERSET_REMOTE_HOSTS"):
            service.cache.get(model, LIVE)
    finally:
        service.close()
    assert stand_in.calls == []


def test_registration_is_checked(server, name, stand_in):
    def refusal(url=stand_in.url, **changes):
        return problem(register(server, name, url, **changes), 422, "invalid_input")

    with StandIn() as other:
        assert "COVERSET_REMOTE_HOSTS" in refusal(other.url)
    assert "secret" not in refusal(f"http://me:secret@{stand_in.address}/infer")
    assert "needs `remote`" in refusal(remote=None)
    assert "`n_columns`" in refusal(columns=None)
    assert "not both" in refusal(n_columns=3)
    assert "twice" in refusal(columns=["a", {"name": "a"}])
    assert "for the kind remote" in refusal(kind="logits")
    problem(register(server, name, stand_in.url, columns=None, n_columns=10**9), 413, "too_large")
    problem(server.http.get(f"/models/{name}"), 404, "not_found")


def test_the_view_hides_the_query(server, name, stand_in):
    version = ok(register(server, name, f"{stand_in.url}?code=secret"), 201)
    assert (version["kind"], version["remote"]["url"]) == ("remote", stand_in.url)
    assert "secret" not in server.http.get("/models").text


def test_a_group_column_stays_here(server, model, stand_in):
    rows = [[*row, "north" if at % 2 else "south"] for at, row in enumerate(HELD_OUT["rows"])]
    table = {"rows": rows, "columns": [*"abc", "site"]}
    ok(server.post(model, "calibrate", labels=HELD_OUT["labels"], group_by="site", **table), 201)
    ok(server.post(model, "predict_set", **table))
    assert {len(rows_of(body)[0]) for *_, body in stand_in.calls} == {3}


def test_it_cannot_be_refitted(server, model):
    problem(server.post(model, "refit", **NEW), 409, "not_refittable")


def test_keys_and_limits_answer_in_each_protocol_s_format(server, name):
    probabilities_model(server, name)
    row = [0.2, 0.3, 0.5]
    tensor = {"name": "x", "shape": [1, 3], "datatype": "FP64", "data": row}
    with httpx.Client(base_url=server.url) as http:
        ok(http.get("/v2/health/live"))
        ok(http.get("/v2/health/ready"))
        ok(http.get(f"/v2/models/{name}"), 401)
        for path, body, fields in [
            (f"/v2/models/{name}/infer", {"inputs": [tensor]}, ["error"]),
            (f"/v2/models/{name}/versions/2/infer", {"inputs": [tensor]}, ["error"]),
            (f"/models/{name}/invocations", {"inputs": [row]}, ["error_code", "message"]),
        ]:
            assert list(ok(http.post(path, json=body), 401)) == fields
            ok(http.post(path, json=body, headers={"Authorization": "Bearer reader"}))
            assert list(ok(server.http.post(path, content=bytes(2**20 + 1)), 413)) == fields


def test_the_example_in_the_docs_runs(server, stand_in):
    ((path, body),) = examples("guides/remote.md")
    body["remote"]["url"] = body["remote"]["url"].replace("127.0.0.1:8080", stand_in.address)
    ok(server.http.post(path, json=body), 201)
    ok(server.post("zoo", "calibrate", **HELD_OUT), 201)


def test_monitoring_names_what_moved_and_never_runs_the_model(server, model):
    rows = [[a, b + 3, c] for a, b, c in NEW["rows"][:200]]
    ok(server.post(model, "predict_set", rows=rows, ids=list(map(str, range(200)))))
    drift = ok(server.http.get(f"/models/{model}/monitor"))["drift"]
    assert drift == {"rows": 200, "confidence": None, "class_mix": True, "columns": ["b"]}
