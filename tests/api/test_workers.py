"""Several processes behind one port."""

import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.samples import blobs, outputs, probabilities_model
from tests.servers import Server, ok, wait_for

ROW = {"rows": [[0.2, 0.3, 0.5]]}


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("pair") / "models", workers=2) as server:
        wait_for(lambda: [each["event"] for each in server.events()].count("ready") == 2, "both")
        yield server


def new_connections(server):
    """Each request on a connection of its own, which either process may take."""
    return httpx.Client(base_url=server.url, headers={"Connection": "close"}, timeout=60)


def test_no_request_fails_or_lags_during_swaps(pair, name):
    probabilities_model(pair, name)
    acknowledged, over = [2], threading.Event()

    def predict_until_over():
        answers = []
        with new_connections(pair) as client:
            while not over.is_set() and len(answers) < 20_000:
                least = acknowledged[-1]
                answer = ok(client.post(f"/models/{name}/predict_set", json=ROW))
                answers.append((least, answer["version"]))
        return answers

    with ThreadPoolExecutor(3) as pool:
        traffic = [pool.submit(predict_until_over) for _ in range(3)]
        try:
            for seed in range(1, 16):
                version = ok(pair.post(name, "calibrate", **outputs(50, seed)), 201)
                acknowledged.append(version["version"])
            refit = pair.post(name, "refit", **blobs(50, 0), estimator="naive_bayes", folds=2)
            acknowledged.append(pair.refitted(refit)["version"])
            with new_connections(pair) as client:
                after = [
                    ok(client.post(f"/models/{name}/predict_set", json=ROW)) for _ in range(100)
                ]
        finally:
            over.set()
        answers = [answer for each in traffic for answer in each.result()]
    assert {answer["version"] for answer in after} == {18}
    assert len({least for least, _ in answers}) > 3
    assert all(version >= least for least, version in answers)


def test_a_rollback_reaches_both_at_once(pair, name):
    probabilities_model(pair, name)
    ok(pair.post(name, "calibrate", **outputs(50, 1)), 201)
    with new_connections(pair) as client:
        for version in 10 * [2, 3]:
            ok(client.put(f"/models/{name}/aliases/live", json={"version": version}))
            answers = [ok(client.post(f"/models/{name}/predict_set", json=ROW)) for _ in range(5)]
            assert {answer["version"] for answer in answers} == {version}


def test_metrics_are_summed_over_both(pair, name):
    probabilities_model(pair, name)
    with new_connections(pair) as client, ThreadPoolExecutor(4) as pool:
        path = f"/models/{name}/predict_set"
        answers = list(pool.map(lambda _: ok(client.post(path, json=ROW)), range(200)))
        samples = {
            sample.name: sample.value
            for family in text_string_to_metric_families(client.get("/metrics").text)
            for sample in family.samples
            if sample.labels.get("model") == name
        }
    assert samples["coverset_predicted_rows_total"] == 200
    assert samples["coverset_set_labels_total"] == 200 * len(answers[0]["sets"][0])
    assert samples["coverset_live_version"] == 2
