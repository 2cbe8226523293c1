"""Refits against the bare fits, and the latency of requests while one runs."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median
from typing import Any

import joblib
import numpy as np
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.speed import data, measure
from benchmarks.speed.bench import FOLDS, Bench, predict_url
from benchmarks.speed.data import Rows
from benchmarks.speed.page import duration, figure, ratio, table
from coverset.client import Client

_POLL_SECONDS = 0.1
_JACKKNIFE_COLUMNS = 10


def _fit_folds(estimator: Any, rows: Rows, n_folds: int, chosen: range) -> None:
    for fold in chosen:
        kept = np.arange(len(rows)) % n_folds != fold
        clone(estimator).fit(rows.features[kept], rows.labels[kept])


def _bare_seconds(estimator: Any, rows: Rows, n_folds: int) -> float:
    """The fits alone, on every core, in processes that have started already. Nothing is kept."""
    cores = len(measure.CORES)
    fit = joblib.delayed(_fit_folds)
    with joblib.Parallel(cores) as run:
        run(fit(estimator, rows[:100], 2, range(1)) for _ in range(4 * cores))
        shares = [range(core, n_folds, cores) for core in range(cores)]
        return measure.timed(run, (fit(estimator, rows, n_folds, share) for share in shares))[0]


def _upload_to_live(client: Client, name: str, rows: Rows, **options: Any) -> None:
    job = client.start_refit(name, rows.features, rows.labels, **options)
    while client.job(job.id).status in ("queued", "running"):
        time.sleep(_POLL_SECONDS)
    client.predict_set(name, rows.features[:1])


def _times(seconds: float, bare: float) -> list[str]:
    return [duration(seconds), duration(bare), ratio(seconds / bare)]


def _training_rows(bench: Bench, n: int) -> Rows:
    return bench.pool[:n] if n <= len(bench.pool) else bench.pool.resampled(n)


def refit(bench: Bench) -> str:
    options = {"folds": FOLDS, "estimator": data.forest_recipe(bench.trees)}
    sizes, lines = bench.sizes(5000, 300), []
    bare = {
        n: _bare_seconds(data.forest(bench.trees), _training_rows(bench, n), FOLDS) for n in sizes
    }
    with bench.serving("refit") as (_, client):
        for at, n in enumerate([sizes[0], *sizes]):
            # Another seed each time, or the models would be in the store already.
            rows = _training_rows(bench, n)
            seconds, _ = measure.timed(_upload_to_live, client, f"m{at}", rows, seed=at, **options)
            title = f"{n:,}" if at else f"{n:,}, the server's first refit"
            lines.append([title, *_times(seconds, bare[n])])
    return table(["Rows", "Upload to live", "Bare fits", "Ratio"], lines)


def jackknife(bench: Bench) -> str:
    narrow = Rows(bench.pool.features[:, :_JACKKNIFE_COLUMNS].copy(), bench.pool.labels)
    bayes = {"name": "naive_bayes", "params": {"calibrate": False}}
    options = {"method": "jackknife_plus", "estimator": bayes}
    sizes, lines = bench.sizes(1000, 50), []
    with bench.serving("jackknife", max_jackknife_rows=sizes[-1]) as (server, client):
        _upload_to_live(client, "starts-the-processes", narrow[:50], **options)
        for n in sizes:
            bare = _bare_seconds(make_pipeline(StandardScaler(), GaussianNB()), narrow[:n], n)
            seconds, _ = measure.timed(_upload_to_live, client, f"m{n}", narrow[:n], **options)
            url, fresh = predict_url(server, f"m{n}"), narrow[-bench.size(1000, 100) :]
            bodies = measure.one_row_bodies(fresh[:50])
            one = median(measure.post(server.http, url, body)[0] for body in bodies)
            many, answer = measure.post(server.http, url, measure.encode(fresh.as_json()))
            measure.checked_coverage(answer["sets"], fresh, n)
            lines.append([n, *_times(seconds, bare), duration(one), duration(many)])
    headers = ["Models", "Upload to live", "Bare fits", "Ratio", "One row", f"{len(fresh):,} rows"]
    return table(headers, lines)


@contextmanager
def _refitting(bench: Bench, client: Client, rows: Rows) -> Iterator[None]:
    """Keep fits running throughout: a second job waits behind the first."""
    options: dict[str, Any] = {"folds": FOLDS, "estimator": data.forest_recipe(100)}
    jobs = [client.start_refit("other", rows.features, rows.labels, **options) for _ in range(2)]
    while client.job(jobs[0].id).status == "queued":
        time.sleep(_POLL_SECONDS)
    yield
    if client.job(jobs[-1].id).status not in ("queued", "running"):
        raise measure.Invalid("The refits ended before the load did.")
    for job in reversed(jobs):
        client.cancel(job.id)


def interference(bench: Bench) -> str:
    bodies, seconds = measure.one_row_bodies(bench.fresh), bench.size(8, 1)
    with bench.serving("interference") as (server, client):
        bench.push(client, "forest", bench.forest)
        url = predict_url(server, "forest")
        idle = measure.wrk(url, bodies, seconds)
        lines = [["None", figure(idle.per_second), duration(idle.p99_seconds), ""]]
        for n in bench.sizes(5000, 5000):
            with _refitting(bench, client, _training_rows(bench, n)):
                load = measure.wrk(url, bodies, seconds)
            rate, tail = figure(load.per_second), duration(load.p99_seconds)
            lines.append([f"{n:,} rows", rate, tail, ratio(load.p99_seconds / idle.p99_seconds)])
    return table(["Refit running", "Requests/s", "p99", "Against idle"], lines)
