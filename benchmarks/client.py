"""The client against plain httpx calls, on one server: python -m benchmarks.client"""

import tempfile
import time
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import psutil
from sklearn.linear_model import LogisticRegression

from coverset import Client
from tests.servers import Server

_ROUNDS = 5
_CALLS = {1: 500, 100_000: 1}


def cpu_milliseconds(predict, rows, server):
    """For one call: the caller's CPU time, and that with the server's added."""
    calls = _CALLS[len(rows)]
    own, served = time.process_time(), sum(server.cpu_times()[:2])
    for _ in range(calls):
        predict(rows)
    own, served = time.process_time() - own, sum(server.cpu_times()[:2]) - served
    return np.array([own, own + served]) * 1000 / calls


def compare(client, http, server):
    def with_httpx(rows):
        body = {"rows": rows if isinstance(rows, list) else np.asarray(rows).tolist()}
        return http.post("/models/bench/predict_set", json=body).json()["sets"]

    def with_client(rows):
        return client.predict_set("bench", rows).sets

    random = np.random.default_rng(0)
    array = random.normal(size=(100_000, 20))
    labels = (array[:2000, :5] + random.normal(size=(2000, 5))).argmax(axis=1)
    model = LogisticRegression().fit(array[:1000], labels[:1000])
    client.push("bench", model, array[1000:2000], labels[1000:])

    print("| Rows | Caller: httpx | Caller: client | Both sides: httpx | Both sides: client |")
    for n in _CALLS:
        for name, holder in {"lists": np.ndarray.tolist, "a DataFrame": pd.DataFrame}.items():
            rows, ways = holder(array[:n]), (with_httpx, with_client)
            assert with_httpx(rows) == with_client(rows)
            rounds = [[cpu_milliseconds(way, rows, server) for way in ways] for _ in range(_ROUNDS)]
            figures = np.median(rounds, axis=0).T.ravel()
            cells = " | ".join(f"{each:,.{2 if n == 1 else 0}f}" for each in figures)
            print(f"| {n:,} in {name} | {cells} |")


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder) / "models", run_jobs=False) as server,
        Client(server.url) as client,
        httpx.Client(base_url=server.url, timeout=None) as http,
    ):
        compare(client, http, psutil.Process(server.process.pid))
