"""Requests that are sent twice, or at once."""

from functools import partial

import pytest

from coverset.export import to_skops as dump_model
from tests.resilience.tools import QUICK_FIT, answer, at_once, forest, versions
from tests.samples import CLASSES, as_csv, blobs, outputs, probabilities_model
from tests.servers import ok, problem

MODEL = dump_model(forest())


def as_form(seed, **fields):
    files = {"file": as_csv(CLASSES, **outputs(60, seed))}
    return {"files": files, "data": {"label_column": "label", **fields}}


REQUESTS = {
    "versions": lambda seed: {"json": {"kind": "logits", "classes": [0, seed]}},
    "versions/file": lambda seed: {"files": {"model": MODEL}, "data": {"activate": seed == 1}},
    "calibrate": lambda seed: {"json": {**outputs(60, seed), "mode": "append"}},
    "calibrate/file": partial(as_form, mode="append"),
    "refit": lambda seed: {"json": {**outputs(60, seed), **QUICK_FIT}},
    "refit/file": partial(as_form, estimator="naive_bayes", folds=3),
}


def send(server, name, route, key="key", seed=1):
    path = f"/models/{name}/{route}"
    return server.http.post(path, headers={"Idempotency-Key": key}, **REQUESTS[route](seed))


@pytest.mark.parametrize("route", REQUESTS)
def test_retries_at_once_and_later_make_one_version(server, name, route):
    probabilities_model(server, name)
    retry = partial(send, server, name, route)
    responses = at_once(*[retry] * 4)
    if route.startswith("refit"):
        server.refitted(responses[0])
        assert len(ok(server.http.get("/jobs", params={"model": name}))["jobs"]) == 1
    responses.append(retry())
    assert {each.status_code for each in responses} in ({201}, {202}), responses[-1].text
    assert len({each.headers["Location"] for each in responses}) == 1
    assert "another request" in problem(retry(seed=2), 422, "invalid_input")
    assert len(versions(server, name)) == 3


def test_a_key_belongs_to_one_model_and_to_a_request_that_succeeded(server, name):
    problem(send(server, name, "calibrate"), 404, "not_found")
    for model in (name, f"{name}-other"):
        probabilities_model(server, model)
        assert ok(send(server, model, "calibrate"), 201)["model"] == model


def test_a_retry_does_not_undo_a_rollback(server, name):
    probabilities_model(server, name)
    before = answer(server, name)
    ok(send(server, name, "calibrate"), 201)
    ok(server.http.put(f"/models/{name}/aliases/live", json={"version": 2}))
    assert ok(send(server, name, "calibrate"), 201)["version"] == 3
    assert answer(server, name) == before


def test_a_retry_is_answered_whatever_was_uploaded_since(server, name):
    probabilities_model(server, name)
    ok(send(server, name, "calibrate"), 201)
    ok(send(server, name, "versions", key="another"), 201)
    assert ok(send(server, name, "calibrate"), 201)["version"] == 3


def live(server, name):
    number = ok(server.http.get(f"/models/{name}"))["aliases"]["live"]
    return ok(server.http.get(f"/models/{name}/versions/{number}"))


def test_calibrations_appended_at_once_keep_every_row(server, name):
    batches = [outputs(20 + seed, seed) for seed in range(1, 9)]
    append = partial(server.post, name, "calibrate", mode="append")
    probabilities_model(server, name)
    for response in at_once(*(partial(append, **batch) for batch in batches)):
        ok(response, 201)
    assert live(server, name)["n"] == 200 + sum(len(batch["rows"]) for batch in batches)

    in_turn = f"{name}-in-turn"
    probabilities_model(server, in_turn)
    for batch in batches:
        ok(server.post(in_turn, "calibrate", mode="append", **batch), 201)
    assert answer(server, name) == answer(server, in_turn)


def test_the_same_rows_appended_at_once_are_stored_once(server, name):
    probabilities_model(server, name)
    append = partial(server.post, name, "calibrate", mode="append", **outputs(50, 1))
    assert sorted(each.status_code for each in at_once(*[append] * 3)) == [201, 422, 422]
    assert live(server, name)["n"] == 250


def test_refits_appended_at_once_keep_every_row(server, name):
    server.refitted(server.post(name, "refit", **blobs(60, 0), **QUICK_FIT))
    append = partial(server.post, name, "refit", mode="append")
    for response in at_once(*(partial(append, **blobs(10 * n, n)) for n in (1, 2, 4))):
        server.refitted(response)
    assert live(server, name)["n"] == 130
