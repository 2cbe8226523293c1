"""Two replicas behind the proxy, and callers that never stop."""

import itertools
import threading
import time
from contextlib import ExitStack, contextmanager

import httpx

from tests.samples import blobs
from tests.scale.programs import JobWorker, Proxy
from tests.servers import Server, ok, wait_for

ADMIN_KEY, PREDICT_KEY = "admin-key-of-the-tests", "predict-key-of-the-tests"
PROBE = blobs(40, seed=99)["rows"]
MANIFEST = 'dataset = "iris"\nestimator = "logistic_regression"\nmethod = "split"\n'
FLOWERS = [[5.1, 3.4, 1.5, 0.2], [6.1, 2.8, 4.9, 1.6], [6.0, 2.7, 5.1, 1.6]]
# 60 steps, so that a fault can come in the middle.
LONG_REFIT = {
    **blobs(60, seed=1),
    "method": "jackknife_plus",
    "estimator": {"name": "random_forest", "params": {"n_estimators": 3, "max_depth": 3}},
    "seed": 7,
}


class Deployment:
    """The replicas run no jobs, and share a models folder with one manifest."""

    def __init__(self, folder, postgres, s3):
        self.folder, self.postgres, self.s3 = folder, postgres, s3
        folder.mkdir()
        (folder / "iris.toml").write_text(MANIFEST)
        folder.chmod(0o555)
        self.storage = {"database_url": postgres.new_database(), "blob_url": s3.new_prefix()}
        keys = {"admin_keys": ADMIN_KEY, "predict_keys": PREDICT_KEY}
        self.replicas = [
            Server(folder, key=ADMIN_KEY, env=s3.aws, run_jobs=False, **keys, **self.storage)
            for _ in range(2)
        ]

    def worker(self, **settings):
        return JobWorker(self.s3.aws, **self.storage, **settings)

    def __enter__(self):
        with ExitStack() as stack:
            for replica in self.replicas:
                stack.push(replica.start(wait=False))
            with self.worker():
                for replica in self.replicas:
                    wait_for(replica.is_ready, "a replica")
            self.proxy = stack.enter_context(Proxy(self.replicas))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()


def predictions(server, name, version=None, rows=PROBE):
    answer = ok(server.post(name, "predict_set", version, rows=rows, include=["p_values"]))
    return answer["sets"], answer["p_values"]


def under_way(server, job_id, done=0):
    """Wait until the job has stored more steps than that, and is still running."""
    wait_for(lambda: server.job(job_id)["progress"]["done"] > done + 2, "progress")
    job = server.job(job_id)
    assert job["status"] == "running", job
    return job["progress"]["done"]


def finished(server, submitted):
    """The version that a refit makes, however slow the machine, so long as it gets on."""
    job_id = ok(submitted, 202)["id"]
    while (job := server.job(job_id))["finished_at"] is None:
        wait_for(lambda job=job: server.job(job_id) != job, "progress")
    return server.refitted(submitted)["version"]


@contextmanager
def repeating(url, key, call, pause=0.05):
    """Gives a growing list of (seconds, response or error), from `call(client, count)`."""
    results, stop = [], threading.Event()

    def run():
        headers = {"Authorization": f"Bearer {key}"}
        with httpx.Client(base_url=url, headers=headers, timeout=60) as client:
            for count in itertools.takewhile(lambda _: not stop.wait(pause), range(20_000)):
                started = time.monotonic()
                try:
                    result = call(client, count)
                except httpx.TransportError as error:
                    result = error
                results.append((time.monotonic() - started, result))

    thread = threading.Thread(target=run)
    thread.start()
    try:
        wait_for(lambda: results, "the first answer")
        yield results
        so_far = len(results)
        wait_for(lambda: len(results) > so_far + 1, "the last answer")
    finally:
        stop.set()
        thread.join()


@contextmanager
def traffic(url):
    """Predict throughout. Every call must succeed, with the same sets."""

    def predict(client, _):
        return client.post("/models/iris/predict_set", json={"rows": FLOWERS})

    with repeating(url, PREDICT_KEY, predict) as results:
        yield results
    assert [result for _, result in results if getattr(result, "status_code", 0) != 200] == []
    assert len({result.content for _, result in results}) == 1
