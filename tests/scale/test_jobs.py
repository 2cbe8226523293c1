"""Refits that outlive their owners and their Dask workers, under traffic."""

import pytest

from tests.samples import blobs
from tests.scale.deployment import LONG_REFIT, finished, predictions, traffic, under_way
from tests.scale.programs import DaskScheduler, DaskWorker
from tests.servers import ok, wait_for

pytestmark = pytest.mark.slow

SHORT_REFIT = {**blobs(60, seed=2), "folds": 3, "estimator": {"name": "naive_bayes"}}


@pytest.fixture
def api(deployment):
    with traffic(deployment.proxy.url):
        yield deployment.replicas[0]


@pytest.fixture(scope="module")
def undisturbed(deployment):
    """What the long refit predicts when one worker fits it on its own machine."""
    api = deployment.replicas[0]
    with deployment.worker():
        finished(api, api.post("undisturbed", "refit", **LONG_REFIT))
    return predictions(api, "undisturbed")


def versions(api, name):
    return [version["version"] for version in ok(api.http.get(f"/models/{name}"))["versions"]]


def test_a_job_outlives_a_paused_owner_and_a_killed_one(deployment, api, name, undisturbed):
    with deployment.worker(lease_seconds=2) as paused:
        submitted = api.post(name, "refit", **LONG_REFIT)
        job_id = ok(submitted, 202)["id"]
        under_way(api, job_id)
        paused.pause()
        done = api.job(job_id)["progress"]["done"]
        with deployment.worker(lease_seconds=2) as killed:
            under_way(api, job_id, done)
            killed.kill()
        with deployment.worker() as heir:
            wait_for(lambda: "job_started" in heir.log(), "the third owner")
            # It wakes with fitted models in hand, while the job is running.
            paused.resume()
            wait_for(lambda: "job_disowned" in paused.log(), "the late writer's refusal")
            assert finished(api, submitted) == 1
        assert "job_succeeded" not in paused.log()
    assert versions(api, name) == [1]
    assert predictions(api, name) == undisturbed


def test_a_job_outlives_its_dask_workers(deployment, api, name, undisturbed):
    with (
        DaskScheduler() as scheduler,
        DaskWorker(scheduler) as first,
        DaskWorker(scheduler) as second,
        deployment.worker(dask_address=scheduler.address) as owner,
    ):
        submitted = api.post(name, "refit", **LONG_REFIT)
        job_id = ok(submitted, 202)["id"]
        under_way(api, job_id)
        first.kill()
        under_way(api, job_id, api.job(job_id)["progress"]["done"])
        assert owner.log().count("job_started") == 1
        # The last one takes the rows along, so they have to be sent again.
        second.kill()
        wait_for(lambda: "job_crashed" in owner.log(), "the loss of the rows")
        with DaskWorker(scheduler) as third:
            assert finished(api, submitted) == 1
            listening = [
                c for p in scheduler.family() + third.family() for c in p.net_connections()
            ]
            assert {each.laddr.ip for each in listening} == {"127.0.0.1"}
    assert versions(api, name) == [1]
    assert predictions(api, name) == undisturbed


def test_a_job_waits_for_a_scheduler_that_died(deployment, api, name):
    with DaskScheduler() as scheduler, deployment.worker(dask_address=scheduler.address) as owner:
        with DaskWorker(scheduler) as frozen:
            submitted = api.post(name, "refit", **LONG_REFIT)
            under_way(api, ok(submitted, 202)["id"])
            frozen.pause()
            scheduler.kill()
        wait_for(lambda: "Dask cluster cannot be used" in owner.log(), "the outage in the log")
        assert "job_crashed" not in owner.log()
        scheduler.start()
        with DaskWorker(scheduler):
            job_id = submitted.json()["id"]
            under_way(api, job_id, api.job(job_id)["progress"]["done"])
            assert ok(api.http.post(f"/jobs/{job_id}/cancel"))["status"] == "cancelled"
            # A fit's own error comes back as it would from this machine.
            unfit = {"name": "mlp", "params": {"solver": "sgd", "learning_rate_init": 1e300}}
            job = api.ended(api.post(name, "refit", **SHORT_REFIT | {"estimator": unfit}))
            assert (job["status"], "cannot be fitted" in job["error"]) == ("failed", True), job
            assert api.refitted(api.post(name, "refit", **SHORT_REFIT))["version"] == 1
