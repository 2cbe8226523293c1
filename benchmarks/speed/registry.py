"""Uploads, swaps, restarts, and more models than memory holds."""

import copy
import warnings
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from typing import Any

import numpy as np
from sklearn.neural_network import MLPClassifier

from benchmarks.speed import data, measure
from benchmarks.speed.bench import Bench, predict_url
from benchmarks.speed.measure import Memory
from benchmarks.speed.page import MEMORY_HEADER, duration, held, megabytes, table
from coverset.export import to_skops

_BUDGET_BYTES = 32_000_000
_HIDDEN_UNITS, _CALIBRATION_ROWS = 500, 100


def uploads(bench: Bench) -> str:
    body, file = measure.encode(bench.fresh[:1].as_json()), bench.scratch / "model.skops"
    sizes, lines = bench.sizes(100, 5), []
    with bench.serving("uploads") as (server, client):
        url = predict_url(server, "forest")
        for at, trees in enumerate([sizes[0], *sizes]):
            model = data.forest(trees).set_params(random_state=at, n_jobs=-1)
            file.write_bytes(to_skops(model.fit(bench.train.features, bench.train.labels)))
            upload, _ = measure.timed(bench.push, client, "forest", file)
            first, answer = measure.post(server.http, url, body)
            if answer["version"] != at + 1:
                raise measure.Invalid("The first request after a swap got the old version.")
            later = median(measure.post(server.http, url, body)[0] for _ in range(50))
            title = f"{trees:,}" if at else f"{trees:,}, the server's first upload"
            lines.append(
                [title, megabytes(file.stat().st_size), *map(duration, (upload, first, later))]
            )
    headers = [
        "Trees",
        "File",
        "Upload and calibrate",
        "First request after the swap",
        "Later ones",
    ]
    return table(headers, lines)


def _variant(network: Any, seed: int) -> Any:
    """With other weights, since the server would hold equal models once."""
    variant = copy.deepcopy(network)
    variant.coefs_[0] += np.random.default_rng(seed).normal(0, 1e-3, variant.coefs_[0].shape)
    return variant


def models(bench: Bench) -> str:
    with warnings.catch_warnings(action="ignore"):
        network = MLPClassifier(_HIDDEN_UNITS, max_iter=5, random_state=0)
        network.fit(bench.train.features, bench.train.labels)
    body, rows = measure.encode(bench.fresh[:1].as_json()), bench.calibration[:_CALIBRATION_ROWS]
    weights = sum(layer.nbytes for layer in network.coefs_)
    lines, stored = [], 0
    for n in bench.sizes(200, 3):
        with bench.serving("models") as (_, client), ThreadPoolExecutor(2) as threads:

            def push(at: int) -> None:
                bench.push(client, f"m{at}", _variant(network, at), rows)

            list(threads.map(push, range(stored, n)))
        stored = n
        server = bench.server("models", model_cache_bytes=_BUDGET_BYTES)
        try:
            restart, _ = measure.timed(server.start)
            memory = Memory(server.process.pid)
            urls = [predict_url(server, f"m{at}") for at in range(n)]
            # In a cycle longer than the cache, each request finds its model gone.
            times = [measure.post(server.http, url, body)[0] for url in urls * 2]
            size, load = megabytes(n * weights), duration(median(times[n:]))
            lines.append([n, size, duration(restart), load, held(memory)])
        finally:
            server.__exit__()
    headers = ["Models", "Weights", "Restart to ready", "Request that loads a model"]
    return table([*headers, MEMORY_HEADER], lines)
