"""One and two replicas, and one and two Dask workers, on the servers that tests/scale starts."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

from benchmarks.speed import measure
from benchmarks.speed.bench import Bench
from benchmarks.speed.page import duration, figure, table
from tests.samples import blobs
from tests.scale.deployment import FLOWERS, PREDICT_KEY, Deployment
from tests.scale.programs import DaskScheduler, DaskWorker, Postgres, Seaweed

PROGRAMS = ("postgres", "weed", "haproxy")
_CONNECTIONS, _TREES = 32, 10


@contextmanager
def _deployed(folder: Path) -> Iterator[Deployment]:
    with Postgres() as postgres, Seaweed() as s3, Deployment(folder, postgres, s3) as deployment:
        yield deployment


def replicas(bench: Bench) -> str:
    bodies = [measure.encode({"rows": FLOWERS[:1]})]

    def rate(host: str) -> float:
        url = f"{host}/models/iris/predict_set"
        return measure.wrk(url, bodies, bench.size(5, 1), _CONNECTIONS, PREDICT_KEY).per_second

    with _deployed(bench.scratch / "replicas") as deployment, ThreadPoolExecutor() as threads:
        direct = [replica.url for replica in deployment.replicas]
        setups = {
            "One replica": direct[:1],
            "Two replicas": direct,
            "Two replicas behind HAProxy": [deployment.proxy.url] * 2,
        }
        rates: dict[str, list[float]] = {setup: [] for setup in setups}
        for setup in [*setups] * bench.rounds:
            rates[setup].append(sum(threads.map(rate, setups[setup])))
    lines = [
        [setup, figure(median(each)), f"{figure(min(each))} to {figure(max(each))}"]
        for setup, each in rates.items()
    ]
    return table(["Serving", "Requests/s", "Range"], lines)


def _refit(deployment: Deployment, name: str, rows: int) -> None:
    api = deployment.replicas[0]
    estimator = {"name": "random_forest", "params": {"n_estimators": _TREES}}
    job = api.post(name, "refit", **blobs(rows, 0), method="jackknife_plus", estimator=estimator)
    # Seldom, as the replica shares its cores with the fits.
    while api.job(job.json()["id"])["finished_at"] is None:
        time.sleep(0.25)
    api.refitted(job)


def dask(bench: Bench) -> str:
    rows, lines = bench.size(400, 20), []
    with ExitStack() as stack:
        deployment = stack.enter_context(_deployed(bench.scratch / "dask"))
        scheduler = stack.enter_context(DaskScheduler())
        stack.enter_context(deployment.worker(dask_address=scheduler.address))
        for count, setup in enumerate(("One Dask worker", "Two Dask workers")):
            stack.enter_context(DaskWorker(scheduler))
            _refit(deployment, f"warm-up-{count}", 20)
            seconds, _ = measure.timed(_refit, deployment, f"measured-{count}", rows)
            lines.append([setup, duration(seconds), figure(rows / seconds)])
    return table(["Refit", "Time", "Fits/s"], lines)
