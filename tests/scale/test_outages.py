"""PostgreSQL or S3 is down for 30 s: frozen at first, which is the harder kind, and then dead."""

import asyncio
from contextlib import ExitStack

import httpx
import psutil
import pytest

from tests.samples import outputs, probabilities_model
from tests.scale.deployment import LONG_REFIT, finished, predictions, traffic, under_way
from tests.servers import ok, problem, wait_for

pytestmark = pytest.mark.slow

FROZEN_SECONDS, DEAD_SECONDS = 20, 10
WRITES_A_SECOND = 4
ROWS = outputs(20, seed=5)["rows"]


async def write_for(seconds, server, name, with_ids):
    """Start writes at a steady rate, however many still wait. Give each one's response."""
    async with httpx.AsyncClient(base_url=server.url, headers=server.http.headers) as client:

        async def write(count):
            await asyncio.sleep(count / WRITES_A_SECOND)
            route, body = "calibrate", outputs(30, count + 1)
            if with_ids and count % 2:
                route, body = "predict_set", {"rows": ROWS[:1], "ids": [str(count)]}
            return await client.post(f"/models/{name}/{route}", json=body, timeout=FROZEN_SECONDS)

        return await asyncio.gather(*map(write, range(seconds * WRITES_A_SECOND)))


@pytest.mark.parametrize("part", ["postgres", "s3"])
def test_an_outage_stops_only_writes_and_needs_no_restart(deployment, name, part):
    first, second = replicas = deployment.replicas
    storage, refitted = getattr(deployment, part), f"{name}-refitted"
    probabilities_model(first, name)
    before = [predictions(replica, name, rows=ROWS) for replica in replicas]
    process = psutil.Process(first.process.pid)

    with ExitStack() as stack:
        answers = [stack.enter_context(traffic(replica.url)) for replica in replicas]
        stack.enter_context(deployment.worker())
        submitted = first.post(refitted, "refit", **LONG_REFIT)
        under_way(first, ok(submitted, 202)["id"])
        threads = process.num_threads()
        storage.pause()
        try:
            refusals = asyncio.run(write_for(FROZEN_SECONDS, first, name, part == "postgres"))
            # Those that came before the outage was noticed have had to wait, but no later ones.
            assert process.num_threads() - threads < len(refusals) * 0.6
            storage.kill()
            refusals += asyncio.run(write_for(DEAD_SECONDS, second, name, part == "postgres"))
            assert [predictions(replica, name, rows=ROWS) for replica in replicas] == before
            assert all(replica.is_ready() for replica in replicas)
        finally:
            storage.kill()
            storage.start()
        for refusal in refusals:
            problem(refusal, 503, "unavailable")
            assert refusal.headers["Retry-After"]

        for replica in replicas:
            wait_for(
                lambda at=replica: at.post(name, "calibrate", **outputs(40, 0)).status_code == 201,
                "a write to succeed",
            )
        wait_for(lambda: ok(first.post(name, "predict_set", rows=ROWS))["version"] == 4, "a swap")
        assert finished(first, submitted) == 1

    assert len(ok(second.http.get(f"/models/{refitted}"))["versions"]) == 1
    assert predictions(first, refitted) == predictions(second, refitted)
    # The shortest wait for either store is 2 s.
    assert max(seconds for each in answers for seconds, _ in each) < 2
