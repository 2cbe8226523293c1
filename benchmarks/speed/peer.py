"""coverset against MAPIE, on the same models, rows and core."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median
from typing import Any, NamedTuple

import httpx
import joblib
import numpy as np
from mapie.classification import CrossConformalClassifier, SplitConformalClassifier
from sklearn.model_selection import KFold

from benchmarks.markdown import ROOT
from benchmarks.speed import data, measure
from benchmarks.speed.bench import FOLDS, Bench
from benchmarks.speed.chart import draw
from benchmarks.speed.data import Rows
from benchmarks.speed.page import duration, figure, fill, ratio, table
from coverset.client import Client
from tests.servers import free_port, wait_for

_BATCH_ROWS = 1000
_MOST_BATCHES = 10
_BATCH_SECONDS = 12


@dataclass(frozen=True)
class Case:
    title: str
    # The model's name on our server and on the peer's.
    names: tuple[str, str]
    in_readme: bool = True


CASES = (
    Case("Logistic regression, split", ("linear", "linear")),
    Case("Forest, split", ("forest", "forest")),
    Case(f"Forest, CV+ with {FOLDS} folds", ("folds", "crossval")),
    Case("Boosted pipeline, `records`", ("pipeline", "pipeline")),
    Case("Our CV+, MAPIE's `mean` (not CV+)", ("folds", "mean"), in_readme=False),
)


class Side(NamedTuple):
    load: measure.Load
    batch_seconds: float
    coverage: float
    mean_size: float


def _prepare(bench: Bench, client: Client) -> dict[str, Any]:
    """Put each model on our server, and return the peer's."""
    train, calibration, _ = bench.split(data.mixed(bench.pool))
    pipeline = data.boosted_pipeline(bench.trees).fit(train.features, train.labels)
    peers: dict[str, Any] = {}
    for name, model, rows in (
        ("linear", bench.linear, bench.calibration),
        ("forest", bench.forest, bench.calibration),
        ("pipeline", pipeline, calibration),
    ):
        bench.push(client, name, model, rows)
        split = SplitConformalClassifier(model, 0.9, "aps")
        peers[name] = split.conformalize(rows.features, rows.labels), model.classes_.tolist(), {}

    features, labels = bench.train.features, bench.train.labels
    client.refit("folds", features, labels, folds=FOLDS, estimator=data.forest_recipe(bench.trees))
    folds = KFold(FOLDS, shuffle=True, random_state=0)
    cross = CrossConformalClassifier(data.forest(bench.trees), 0.9, "aps", folds)
    cross.fit_conformalize(features, labels)
    for mode in ("crossval", "mean"):
        peers[mode] = cross, np.unique(labels).tolist(), {"agg_scores": mode}
    return peers


@contextmanager
def _peer_server(models: Path) -> Iterator[str]:
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = [*measure.ON_SERVER_CORE, sys.executable, "-m", "uvicorn", f"--port={port}"]
    command += ["--log-level=warning", "--no-access-log", "--no-proxy-headers"]
    command += ["--no-server-header", "--no-date-header", "--timeout-keep-alive=75"]
    command += ["benchmarks.speed.mapie_app:app"]
    threads = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
    environment = {**os.environ, **threads, "MAPIE_MODELS": str(models)}

    def is_up() -> bool:
        if process.poll() is not None:
            raise measure.Invalid("The peer's server did not start.")
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/docs").is_success
        return False

    with subprocess.Popen(command, env=environment, cwd=ROOT) as process:
        try:
            wait_for(is_up, "the peer's server")
            yield url
        finally:
            process.terminate()


def _batches(bench: Bench, http: httpx.Client, url: str, rows: Rows) -> tuple[float, float, float]:
    times: list[float] = []
    sets: list[list[int]] = []
    while len(sets) < min(len(rows), _MOST_BATCHES * _BATCH_ROWS) and sum(times) < _BATCH_SECONDS:
        batch = rows[len(sets) : len(sets) + _BATCH_ROWS]
        # MAPIE leaves empty sets empty.
        body = measure.encode({**batch.as_json(), "allow_empty": True})
        seconds, answer = measure.post(http, url, body)
        times.append(seconds)
        sets += answer["sets"]
    coverage = measure.checked_coverage(sets, rows[: len(sets)], len(bench.calibration))
    return median(times), coverage, fmean(map(len, sets))


def _compare(bench: Bench, urls: list[str], rows: Rows) -> list[Side]:
    bodies = measure.one_row_bodies(rows)
    loads: dict[str, list[measure.Load]] = {url: [] for url in urls}
    with httpx.Client(timeout=600) as http:
        # In turns, so that a slow spell of the machine falls on both.
        for url in urls * bench.rounds:
            measure.post(http, url, bodies[0])
            loads[url].append(measure.wrk(url, bodies, bench.load_seconds))
            # Answered only after the requests that wrk left behind.
            measure.post(http, url, bodies[0])
        return [
            Side(measure.median_load(loads[url]), *_batches(bench, http, url, rows)) for url in urls
        ]


def peer(bench: Bench) -> str:
    models = bench.scratch / "mapie.joblib"
    with bench.serving("peer") as (_, client):
        joblib.dump(_prepare(bench, client), models)
    records = bench.split(data.mixed(bench.pool))[2]
    results = {}
    with (
        bench.server("peer", pinned=True) as server,
        _peer_server(models) as peer_url,
        measure.on_caller_core(),
    ):
        for case in CASES:
            hosts = zip((server.url, peer_url), case.names, strict=True)
            urls = [f"{host}/models/{name}/predict_set" for host, name in hosts]
            results[case] = _compare(
                bench, urls, records if "pipeline" in case.names else bench.fresh
            )
    draw(
        bench.images / "speed.png",
        [case.title.replace("`", "") for case in results],
        {
            "One row: requests a second": [
                [side.load.per_second for side in sides] for sides in results.values()
            ],
            f"{_BATCH_ROWS:,} rows a request: rows a second": [
                [_BATCH_ROWS / side.batch_seconds for side in sides] for sides in results.values()
            ],
        },
    )
    headline = [
        [case.title, figure(sides[0].load.per_second), *_speed_ups(*sides)]
        for case, sides in results.items()
        if case.in_readme
    ]
    headers = ["Model", "One-row requests/s", "Speed-up", f"Speed-up on {_BATCH_ROWS:,} rows"]
    fill(bench.readme, "peer", table(headers, headline))
    return _tables(results)


def _tables(results: dict[Case, list[Side]]) -> str:
    single, batch, sets = [], [], []
    for case, sides in results.items():
        on_one_row, on_a_batch = _speed_ups(*sides)
        rates = [figure(side.load.per_second) for side in sides]
        tails = [duration(side.load.p99_seconds) for side in sides]
        single.append([case.title, *rates, on_one_row, *tails])
        times = [duration(side.batch_seconds) for side in sides]
        batch.append([case.title, *times, on_a_batch])
        sets.append([case.title, *(f"{side.coverage:.3f}, {side.mean_size:.2f}" for side in sides)])
    both = ["coverset", "MAPIE"]
    return "\n\n".join(
        [
            table(
                ["One row: requests/s", *both, "Speed-up", "coverset's p99", "MAPIE's p99"], single
            ),
            table([f"{_BATCH_ROWS:,} rows: time", *both, "Speed-up"], batch),
            table(["Coverage, mean set size", *both], sets),
        ]
    )


def _speed_ups(ours: Side, theirs: Side) -> tuple[str, str]:
    """For one row, and for a batch."""
    one_row = ours.load.per_second / max(theirs.load.per_second, 1e-9)
    return ratio(one_row), ratio(theirs.batch_seconds / ours.batch_seconds)
