"""Which new versions go live when the caller does not say."""

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.naive_bayes import GaussianNB

from coverset.export import to_skops
from tests.blackbox.remote.stand_in import StandIn, rows_of, serving
from tests.monitoring.traffic import label, serve
from tests.samples import CLASSES, as_csv, blobs, outputs, probabilities_model, warning_codes
from tests.servers import Server, ok

TEN = [f"c{at}" for at in range(10)]
QUICK = {"estimator": "naive_bayes", "folds": 3}


@pytest.fixture(scope="module")
def with_remote(tmp_path_factory):
    folder = tmp_path_factory.mktemp("activation") / "models"
    with StandIn() as model, Server(folder, remote_hosts=model.address, run_jobs=False) as server:
        yield server, model


def live(server, name):
    return ok(server.http.get(f"/models/{name}"))["aliases"].get("live")


def reason(answer):
    [message] = [each["message"] for each in answer["warnings"] if each["code"] == "live_not_moved"]
    assert answer["activated"] is False
    return message


def upload(server, name, model, data=None, **fields):
    files = {"model": ("model.skops", to_skops(model))}
    if data:
        header = [f"x{at}" for at in range(len(data["rows"][0]))]
        files["file"] = ("rows.csv", as_csv(header, **data))
        fields["label_column"] = "label"
    return ok(server.http.post(f"/models/{name}/versions/file", files=files, data=fields), 201)


def sure(n, seed):
    """Ten probabilities, nearly all on the true label."""
    random = np.random.default_rng(seed)
    rows = random.dirichlet([0.02] * 10, size=n)
    return {"rows": rows.tolist(), "labels": [random.choice(TEN, p=row).item() for row in rows]}


def test_a_small_file_does_not_replace_a_good_version(server, name):
    ok(server.post(name, "versions", kind="probabilities", classes=TEN), 201)
    good = ok(server.post(name, "calibrate", **sure(2000, 0), scope="label"), 201)
    assert (good["activated"], good["warnings"]) == (True, [])
    send = {"json": sure(30, 1), "headers": {"Idempotency-Key": "small"}}
    first, retry = (ok(server.http.post(f"/models/{name}/calibrate", **send), 201) for _ in "ab")
    assert first == retry
    assert f"10.00 labels on average, against {good['mean_size']:.2f}" in reason(first)
    assert f'PUT /models/{name}/aliases/live with {{"version": 3}}' in reason(first)
    assert live(server, name) == 2
    stored = ok(server.http.get(f"/models/{name}/versions/3"))
    assert "live_not_moved" not in warning_codes(stored)

    kept = ok(server.post(name, "calibrate", **sure(2000, 2), activate=False), 201)
    assert (kept["activated"], kept["warnings"], live(server, name)) == (False, [], 2)
    assert ok(server.post(name, "calibrate", **sure(30, 1), activate=True), 201)["activated"]
    assert live(server, name) == 5


@pytest.mark.parametrize(
    "change", [{"alpha": 0.001}, {"scope": "label_max"}, {"confidence": 0.999}]
)
def test_a_stricter_promise_may_cost_any_size(server, name, change):
    ok(server.post(name, "versions", kind="probabilities", classes=TEN), 201)
    before = ok(server.post(name, "calibrate", **outputs(500, 0, TEN), alpha=0.5), 201)
    n = {"alpha": 1000, "scope": 12, "confidence": 10}[next(iter(change))]
    after = ok(server.post(name, "calibrate", **outputs(n, 1, TEN), **change), 201)
    assert after["mean_size"] > 1.5 * before["mean_size"]
    assert after["activated"]


@pytest.mark.parametrize("scope", ["marginal", "label"])
def test_larger_sets_go_live_when_live_undercovers(server, name, scope):
    ok(server.post(name, "versions", kind="probabilities", classes=TEN), 201)
    before = ok(server.post(name, "calibrate", **sure(2000, 0), scope=scope), 201)
    drifted = sure(2000, 1)
    # Under the label scope, two classes in ten go wrong, which the average barely shows.
    wrong = range(500) if scope == "marginal" else range(100)
    for row in wrong:
        drifted["labels"][row] = TEN[row % (10 if scope == "marginal" else 2)]
    after = ok(server.post(name, "calibrate", **drifted), 201)
    assert after["mean_size"] > 1.5 * before["mean_size"]
    assert after["activated"]


def test_a_file_of_one_group_does_not_leave_the_others_with_every_label(server, name):
    def at(sites, n, seed):
        data = sure(n, seed)
        rows = [[*row, sites[at % len(sites)]] for at, row in enumerate(data["rows"])]
        return data | {"rows": rows, "columns": [*TEN, "site"]}

    ok(server.post(name, "versions", kind="probabilities", classes=TEN), 201)
    ok(server.post(name, "calibrate", **at("nsew", 800, 0), group_by="site"), 201)
    assert "labels on average" in reason(ok(server.post(name, "calibrate", **at("n", 800, 1)), 201))


def test_a_poor_upload_or_refit_is_kept_aside(server, name):
    first = upload(server, name, DummyClassifier().fit(*blobs(90, 0).values()), blobs(200, 1))
    assert first["activated"]
    assert upload(server, name, GaussianNB().fit(*blobs(300, 0).values()), blobs(200, 1))[
        "activated"
    ]
    poor = upload(server, name, DummyClassifier().fit(*blobs(90, 0).values()), blobs(200, 2))
    assert "live version 2" in reason(poor)
    stump = {"name": "random_forest", "params": {"n_estimators": 1, "min_samples_leaf": 999}}
    for rows in (blobs(200, 3), blobs(200, 1)):
        job = server.ended(server.post(name, "refit", **rows, estimator=stump, folds=3))
        assert "live version 2" in reason(job)
    assert live(server, name) == 2


def test_labels_that_may_have_been_picked_do_not_go_live(server, name):
    probabilities_model(server, name)
    ids, labels, _ = serve(server, name, 400)
    label(server, name, ids[::2], labels[::2])
    assert "random sample" in reason(ok(server.post(name, "calibrate", from_feedback={}), 201))
    on_top = server.post(name, "calibrate", version=3, mode="append", **outputs(50, 7))
    assert "random sample" in reason(ok(on_top, 201))
    job = server.ended(server.post(name, "refit", from_feedback={}, **QUICK))
    assert "random sample" in reason(job)
    declared = server.post(name, "calibrate", from_feedback={"random_sample": True})
    assert ok(declared, 201)["activated"]


@pytest.mark.parametrize(
    ("options", "moves"), [({}, False), ({"mode": "append"}, False), ({"activate": True}, True)]
)
def test_a_rollback_during_a_calibration_stands(with_remote, name, options, moves):
    server, stand_in = with_remote
    declared = {"remote": {"url": stand_in.url, "protocol": "open_inference"}, "n_columns": 3}
    ok(server.post(name, "versions", kind="remote", classes=CLASSES, **declared), 201)
    for seed in (0, 1):
        ok(server.post(name, "calibrate", **blobs(100, seed)), 201)
    rows = blobs(100, 2)

    def roll_back_first(handler, body):
        if rows["rows"][0] in rows_of(body):
            stand_in.reset()
            ok(server.http.put(f"/models/{name}/aliases/live", json={"version": 2}))
        serving()(handler, body)

    stand_in.respond = roll_back_first
    made = ok(server.post(name, "calibrate", **rows, **options), 201)
    assert (made["base_version"], live(server, name)) == (3, 4 if moves else 2)
    assert moves or "moved to version 2 meanwhile" in reason(made)
