"""Jobs whose processes are killed, stopped, cancelled or out of time."""

import contextlib
import http.client
import json
import socket

import psutil
import pytest

from tests.resilience.tools import ENDLESS_FIT, QUICK_FIT, answer, database, processes
from tests.samples import blobs, outputs, probabilities_model
from tests.servers import Server, ok, wait_for

pytestmark = pytest.mark.slow

RESUME_SECONDS = 30
FOLDS = 24
STEPPED_FIT = {
    "estimator": {"name": "random_forest", "params": {"n_estimators": 60}},
    "folds": FOLDS,
}
ROWS = blobs(300, 0)


@pytest.fixture(scope="module")
def fitter(tmp_path_factory):
    """The last test that uses this server ends it, and so for `impatient`."""
    with Server(tmp_path_factory.mktemp("fitter") / "models", fit_processes=2) as server:
        yield server


def done(server, job):
    return server.job(job["id"])["progress"]["done"]


def stored_folds(server, job):
    """When each blob that the job has stored was written."""
    with database(server) as connection:
        outcomes = connection.execute("SELECT outcome FROM checkpoints WHERE job = ?", [job["id"]])
        digests = [json.loads(outcome)["programs_blob"] for (outcome,) in outcomes]
    files = [server.folder / ".state" / "blobs" / digest for digest in digests]
    return {file: file.stat().st_mtime_ns for file in files}


def fits(server):
    return processes(server, "LokyProcess")


def wait_until_gone(victims):
    def is_alive(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != "zombie"

    assert victims
    wait_for(lambda: not any(map(is_alive, victims)), "processes to end", 20)


def kill_worker(server):
    (worker,) = processes(server, "coverset worker")
    orphans = worker.children(recursive=True)
    worker.kill()
    wait_until_gone(orphans)


def kill_server(server):
    server.kill()
    server.start()


def test_a_job_resumes_from_its_stored_folds_and_gives_the_same_version(fitter, name):
    submitted = fitter.post(name, "refit", **ROWS, **STEPPED_FIT)
    job, kept = ok(submitted, 202), {}
    wait_for(lambda: done(fitter, job), "a fold")
    for kill in (kill_worker, kill_server):
        kept = stored_folds(fitter, job) | kept
        kill(fitter)
        reached = done(fitter, job)
        assert 0 < reached < FOLDS
        wait_for(lambda at=reached: done(fitter, job) > at, "the job to resume", RESUME_SECONDS)
    assert fitter.refitted(submitted)["version"] == 1
    assert {file: file.stat().st_mtime_ns for file in kept} == kept
    fitter.refitted(fitter.post(f"{name}-calm", "refit", **ROWS, **STEPPED_FIT))
    assert answer(fitter, name) == answer(fitter, f"{name}-calm")


def start_endless_job(server, name):
    """The job, and its fitting processes once they are at work."""
    response = server.post(name, "refit", **ROWS, **ENDLESS_FIT)
    job = ok(response, 202)
    wait_for(lambda: server.job(job["id"])["status"] == "running", "the job to start")
    busy = wait_for(lambda: fits(server), "the fits")
    spent = busy[0].cpu_times().user
    wait_for(lambda: busy[0].cpu_times().user > spent + 0.3, "the fits to work")
    return response, busy


def test_cancel_ends_the_fits_and_the_next_job_runs(fitter, name):
    response, busy = start_endless_job(fitter, name)
    assert ok(fitter.http.post(f"{response.headers['Location']}/cancel"))["status"] == "cancelled"
    wait_until_gone(busy)
    assert fitter.refitted(fitter.post(name, "refit", **ROWS, **QUICK_FIT))["version"] == 1


def test_sigterm_finishes_requests_and_hands_the_job_back(fitter, name):
    def refuses_connections():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", fitter.port))

    probabilities_model(fitter, name)
    job = start_endless_job(fitter, f"{name}-job")[0].json()
    everyone, body = processes(fitter), json.dumps(outputs(50, 1)).encode()
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", fitter.port)) as connection:
        headers = {"Content-Length": str(len(body))}
        connection.request("POST", f"/models/{name}/calibrate", body[:100], headers)
        assert answer(fitter, name)
        fitter.process.terminate()
        wait_for(refuses_connections, "the drain")
        connection.send(body[100:])
        assert connection.getresponse().status == 201
    assert fitter.process.wait(60) == 0
    wait_until_gone(everyone)
    with database(fitter) as connection:
        state = connection.execute("SELECT status, crashes FROM jobs WHERE id = ?", [job["id"]])
        assert state.fetchall() == [("queued", 0)]


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    folder = tmp_path_factory.mktemp("impatient") / "models"
    with Server(
        folder, workers=2, fit_processes=2, lease_seconds=2, max_model_bytes=1000
    ) as server:
        yield server


@pytest.mark.parametrize(
    ("victim", "reason"), [("LokyProcess", "SIGKILL"), ("coverset worker", "was killed")]
)
def test_a_job_that_keeps_killing_a_process_fails_with_the_reason(impatient, name, victim, reason):
    def attempts():
        started = [each for each in impatient.events() if each["event"] == "job_started"]
        return sum(each["model"] == name for each in started)

    submitted, dead = impatient.post(name, "refit", **ROWS, **ENDLESS_FIT), set()
    for attempt in (1, 2, 3):
        wait_for(lambda n=attempt: attempts() == n, "an attempt")
        living = wait_for(lambda: set(processes(impatient, victim)) - dead, "a process")
        dead.update(living)
        living.pop().kill()
    job = impatient.ended(submitted)
    assert (job["status"], job["error_code"], attempts()) == ("failed", "worker_died", 3)
    assert reason in job["error"]


def test_models_too_large_to_keep_fail_their_job(impatient, name):
    job = impatient.ended(impatient.post(name, "refit", **ROWS, **QUICK_FIT))
    assert (job["status"], job["error_code"]) == ("failed", "too_large")
    assert "COVERSET_MAX_MODEL_BYTES" in job["error"]


def test_no_process_outlives_a_main_process_that_is_killed(impatient, name):
    start_endless_job(impatient, name)
    everyone = processes(impatient)
    impatient.process.kill()
    try:
        wait_until_gone(everyone)
    finally:
        impatient.kill()


def test_a_job_out_of_time_fails_and_its_fits_end(tmp_path):
    with Server(tmp_path / "models", fit_processes=2, max_job_seconds=3) as server:
        job = server.ended(server.post("m", "refit", **ROWS, **ENDLESS_FIT))
        assert (job["status"], job["error_code"]) == ("failed", "too_large")
        assert "COVERSET_MAX_JOB_SECONDS" in job["error"]
        wait_for(lambda: not fits(server), "the fits to end", 20)
