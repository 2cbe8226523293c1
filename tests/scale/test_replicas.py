import time

import httpx
import psutil
import pytest

from tests.registry.versions import at_once
from tests.samples import outputs, probabilities_model
from tests.scale.deployment import ADMIN_KEY, FLOWERS, PREDICT_KEY, predictions, repeating, traffic
from tests.servers import ok, wait_for

pytestmark = pytest.mark.slow

ROWS = outputs(50, seed=5)["rows"]


def test_replicas_that_start_together_import_once_and_keep_no_files(deployment):
    first, second = deployment.replicas
    assert len(ok(first.http.get("/models/iris"))["versions"]) == 1
    assert len(ok(second.http.get("/jobs", params={"model": "iris"}))["jobs"]) == 1
    assert predictions(first, "iris", rows=FLOWERS) == predictions(second, "iris", rows=FLOWERS)
    assert [path.name for path in deployment.folder.iterdir()] == ["iris.toml"]


def test_a_swap_reaches_the_other_replica_within_a_second(deployment, name):
    writer, reader = deployment.replicas

    def served():
        return ok(reader.post(name, "predict_set", rows=ROWS[:1]))["version"]

    probabilities_model(writer, name)
    assert served() == 2
    delays = []
    for seed in range(1, 6):
        number = ok(writer.post(name, "calibrate", **outputs(200, seed)), 201)["version"]
        started = time.monotonic()
        wait_for(lambda number=number: served() == number, "the swap")
        delays.append(time.monotonic() - started)
        assert predictions(reader, name, rows=ROWS) == predictions(writer, name, rows=ROWS)
    # The median, as a busy machine may stall any one of them.
    assert sorted(delays)[2] < 1


def test_keys_and_idempotency_hold_across_replicas(deployment, name):
    probabilities_model(deployment.replicas[0], name)

    def calibrate(number, key=ADMIN_KEY):
        headers = {"Idempotency-Key": "once", "Authorization": f"Bearer {key}"}
        http = deployment.replicas[number % 2].http
        return http.post(f"/models/{name}/calibrate", json=outputs(50, 1), headers=headers)

    for number in range(2):
        assert [calibrate(number, key).status_code for key in ("wrong", PREDICT_KEY)] == [401, 403]
    assert [ok(response, 201)["version"] for response in at_once(4, calibrate)] == [3] * 4
    assert len(ok(deployment.replicas[1].http.get(f"/models/{name}"))["versions"]) == 3


def test_a_killed_replica_fails_no_prediction_and_loses_no_write(deployment, name):
    victim, survivor = deployment.replicas
    probabilities_model(victim, name)

    def calibrate(client, count):
        headers = {"Idempotency-Key": str(count)}
        body = outputs(20 + count, count)
        return client.post(f"/models/{name}/calibrate", json=body, headers=headers)

    url = deployment.proxy.url
    with traffic(url), repeating(url, ADMIN_KEY, calibrate, pause=0.1) as writes:
        wait_for(lambda: len(writes) > 8, "writes before the kill")
        assert sum(event.get("path", "").endswith("/calibrate") for event in victim.events()) > 2
        victim.kill()
        so_far = len(writes)
        wait_for(lambda: len(writes) > so_far + 8, "writes after the kill")
    with traffic(url):
        victim.start()

    # Only the write that was in the victim's hands may have failed, and repeating it is safe.
    assert sum(response.status_code != 201 for _, response in writes) <= 1
    for count, (_, response) in enumerate(writes):
        version = ok(calibrate(survivor.http, count), 201)
        assert version["n"] == 20 + count
        assert response.status_code != 201 or response.json() == version
        assert predictions(victim, name, version["version"], ROWS) == predictions(
            survivor, name, version["version"], ROWS
        )
    assert len(ok(survivor.http.get(f"/models/{name}"))["versions"]) == 2 + len(writes)


def test_the_proxy_passes_large_bodies_whole(deployment):
    headers, rows = {"Authorization": f"Bearer {PREDICT_KEY}"}, FLOWERS * 10_000
    url = f"{deployment.proxy.url}/models/iris/predict_set"
    answer = ok(httpx.post(url, json={"rows": rows}, headers=headers, timeout=60))
    assert answer["sets"] == predictions(deployment.replicas[0], "iris", rows=FLOWERS)[0] * 10_000


def test_the_servers_listen_on_loopback_only(deployment):
    started = psutil.Process().children(recursive=True)
    sockets = [each for process in started for each in process.net_connections()]
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
