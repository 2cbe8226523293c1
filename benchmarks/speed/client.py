"""The client's CPU time against that of plain httpx calls."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import psutil
from sklearn.linear_model import LogisticRegression

from benchmarks.speed.bench import Bench
from benchmarks.speed.measure import Invalid
from benchmarks.speed.page import duration, table
from coverset.arrays import Floats


def _cpu_seconds(call: Callable[[Any], object], rows: Any, times: int, pid: int) -> Floats:
    """For one call: the caller's CPU time, and that with the server's added."""
    server = psutil.Process(pid)
    own, served = time.process_time(), sum(server.cpu_times()[:2])
    for _ in range(times):
        call(rows)
    own, served = time.process_time() - own, sum(server.cpu_times()[:2]) - served
    return np.array([own, own + served]) / times


def client_cpu(bench: Bench) -> str:
    random = np.random.default_rng(0)
    array = random.normal(size=(bench.size(100_000, 2000), 20))
    labels = (array[:2000, :5] + random.normal(size=(2000, 5))).argmax(axis=1)
    model = LogisticRegression().fit(array[:1000], labels[:1000])
    lines = []
    with bench.serving("client", run_jobs=False) as (server, client):
        client.push("m", model, array[1000:2000], labels[1000:])

        def with_httpx(rows: Any) -> Any:
            listed = rows if isinstance(rows, list) else np.asarray(rows).tolist()
            return server.post("m", "predict_set", rows=listed).json()["sets"]

        def with_client(rows: Any) -> Any:
            return client.predict_set("m", rows).sets

        for n, times in ((1, bench.size(500, 5)), (len(array), 1)):
            for name, holder in {"lists": np.ndarray.tolist, "a DataFrame": pd.DataFrame}.items():
                rows, calls = holder(array[:n]), (with_httpx, with_client)
                if with_httpx(rows) != with_client(rows):
                    raise Invalid("The client and httpx got different sets.")
                rounds = [
                    [_cpu_seconds(call, rows, times, server.process.pid) for call in calls]
                    for _ in range(bench.size(5, 1))
                ]
                medians = np.median(rounds, axis=0).T.ravel()
                lines.append([f"{n:,} in {name}", *map(duration, medians)])
    headers = ["Rows", "Caller: httpx", "Caller: client", "Both sides: httpx", "Both sides: client"]
    return table(headers, lines)
