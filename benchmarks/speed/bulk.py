"""Large requests: files, many classes, calibration and evaluation."""

import io
from statistics import median
from typing import Any

from benchmarks.speed import data, measure
from benchmarks.speed.bench import FOLDS, Bench, predict_url
from benchmarks.speed.measure import Memory
from benchmarks.speed.page import MEMORY_HEADER, duration, held, megabytes, table
from tests.servers import Server

_KINDS = ("Parquet", "CSV")


def _send_file(
    server: Server, name: str, route: str, file: bytes, **fields: str
) -> tuple[float, str, Any]:
    """The seconds that it took, the server's memory, and the answer."""
    memory = Memory(server.process.pid)
    seconds, response = measure.timed(
        server.http.post,
        f"/models/{name}/{route}/file",
        files={"file": io.BytesIO(file)},
        data=fields,
    )
    return seconds, held(memory), response.raise_for_status().json()


def files(bench: Bench) -> str:
    lines = []
    with bench.serving("files") as (server, client):
        estimator = {"name": "logistic_regression"}
        train = bench.train
        client.refit("folds", train.features, train.labels, folds=FOLDS, estimator=estimator)
        for n in bench.sizes(100_000, 1000):
            rows = bench.fresh.resampled(n)
            for kind in _KINDS:
                file = rows.as_file(kind, labelled=False)
                seconds, memory, answer = _send_file(server, "folds", "predict_set", file)
                measure.checked_coverage(answer["sets"], rows, len(train))
                lines.append([n, f"{kind}, {megabytes(len(file))}", duration(seconds), memory])
    return table(["Rows", "File", "Time", MEMORY_HEADER], lines)


def classes(bench: Bench) -> str:
    n_classes, n_calibration = bench.size(1000, 100), len(bench.calibration)
    lines = []
    with bench.serving("classes") as (server, client):
        client.register("network", list(range(n_classes)))
        rows = data.network_outputs(n_calibration, n_classes)
        client.calibrate("network", rows.features, rows.labels)
        url = predict_url(server, "network")
        for n in (1, *bench.sizes(1000, 100)):
            rows = data.network_outputs(n, n_classes)
            body, memory = measure.encode({"rows": rows.features}), Memory(server.process.pid)
            times = 100 if n == 1 else bench.rounds
            calls = [measure.post(server.http, url, body) for _ in range(times)]
            measure.checked_coverage(calls[0][1]["sets"], rows, n_calibration)
            seconds = median(seconds for seconds, _ in calls)
            lines.append([n_classes, n, megabytes(len(body)), duration(seconds), held(memory)])
    return table(["Classes", "Rows", "JSON", "Time", MEMORY_HEADER], lines)


def calibration(bench: Bench) -> str:
    lines = []
    with bench.serving("calibration") as (server, client):
        for n in bench.sizes(100_000, 1000):
            for kind, rows in zip(_KINDS, (bench.calibration, bench.fresh), strict=True):
                # Other rows for each kind, or the second would find them stored already.
                file = rows.resampled(n).as_file(kind, labelled=True)
                client.push(name := f"{kind.lower()}-{n}", bench.linear)
                seconds, memory, _ = _send_file(
                    server, name, "calibrate", file, label_column="label"
                )
                sent = f"{kind}, {megabytes(len(file))}"
                lines.append([n, sent, duration(seconds), memory])
    return table(["Rows", "File", "Time", MEMORY_HEADER], lines)


def evaluation(bench: Bench) -> str:
    lines = []
    with bench.serving("evaluation") as (server, client):
        bench.push(client, "forest", bench.forest)
        # The first evaluation of a process loads its libraries.
        client.evaluate("forest", bench.fresh.features[:500], bench.fresh.labels[:500])
        for n in bench.sizes(10_000, 500):
            file = bench.fresh.resampled(n).as_file("CSV", labelled=True)
            seconds, memory, _ = _send_file(
                server, "forest", "evaluate", file, label_column="label"
            )
            lines.append([n, duration(seconds), memory])
    return table(["Rows", "Time", MEMORY_HEADER], lines)
