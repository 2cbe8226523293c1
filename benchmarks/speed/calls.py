"""Other ways to ask for sets: client, command line, protocols, ids and the other engine."""

import csv
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from statistics import median

from sklearn.ensemble import VotingClassifier

from benchmarks.speed import data, measure
from benchmarks.speed.bench import Bench, predict_url
from benchmarks.speed.data import Rows
from benchmarks.speed.page import duration, figure, table
from coverset.arrays import Floats


def _median_seconds(call: Callable[[], object], times: int) -> str:
    return duration(median(measure.timed(call)[0] for _ in range(times)))


def callers(bench: Bench) -> str:
    file, output = bench.scratch / "rows.csv", bench.scratch / "sets.csv"
    with bench.serving("callers", pinned=True) as (server, client), measure.on_caller_core():
        bench.push(client, "forest", bench.forest)
        command = [sys.executable, "-m", "coverset", "predict", "forest", str(file)]
        command += [f"--url={server.url}", f"--output={output}"]

        def line(rows: Rows) -> list[object]:
            body, url = measure.encode(rows.as_json()), predict_url(server, "forest")
            file.write_bytes(rows.as_file("CSV", labelled=False))
            times = bench.size(200 if len(rows) == 1 else 15, 1)
            cells = [
                _median_seconds(lambda: measure.post(server.http, url, body), times),
                _median_seconds(lambda: client.predict_set("forest", rows.features), times),
                _median_seconds(lambda: subprocess.run(command, check=True), bench.rounds),
            ]
            if len(list(csv.DictReader(output.read_text().splitlines()))) != len(rows):
                raise measure.Invalid("The command did not write a set for each row.")
            return [len(rows), *cells]

        lines = [line(bench.fresh[:n]) for n in (1, *bench.sizes(1000, 100))]
    headers = [
        "Rows",
        "httpx, JSON encoded beforehand",
        "`Client.predict_set`",
        "`coverset predict`",
    ]
    return table(headers, lines)


def _protocol_calls(rows: Floats) -> dict[str, tuple[str, bytes, dict[str, str]]]:
    """The path, body and headers with which each protocol sends these rows."""
    tensor = {"name": "rows", "datatype": "FP64", "shape": rows.shape}
    text = measure.encode({"inputs": [{**tensor, "data": rows.ravel()}]})
    binary = {**tensor, "parameters": {"binary_data_size": rows.nbytes}}
    head = measure.encode({"inputs": [binary], "parameters": {"binary_data_output": True}})
    length, infer = {"Inference-Header-Content-Length": str(len(head))}, "/v2/models/m/infer"
    return {
        "`predict_set`": ("/models/m/predict_set", measure.encode({"rows": rows}), {}),
        "`infer`, JSON": (infer, text, {}),
        "`infer`, binary": (infer, head + rows.tobytes(), length),
        "`invocations`": ("/models/m/invocations", measure.encode({"inputs": rows}), {}),
    }


def protocols(bench: Bench) -> str:
    sizes = [1, *bench.sizes(1000, 100)]
    lines: dict[str, list[str]] = {}
    with bench.serving("protocols", pinned=True) as (server, client), measure.on_caller_core():
        bench.push(client, "m", bench.linear)

        def send(path: str, body: bytes, headers: dict[str, str]) -> None:
            server.http.post(path, content=body, headers=headers).raise_for_status()

        for n in sizes:
            for name, call in _protocol_calls(bench.fresh.features[:n].copy()).items():
                seconds = _median_seconds(
                    partial(send, *call), bench.size(200 if n == 1 else 15, 1)
                )
                lines.setdefault(name, [name]).append(seconds)
    return table(["Call", "One row", *(f"{n:,} rows" for n in sizes[1:])], lines.values())


def concurrency(bench: Bench) -> str:
    # The compiled engine has no voting, so this is the same forest on the other engine.
    voting = VotingClassifier([("forest", data.forest(bench.trees))], voting="soft")
    voting.fit(bench.train.features, bench.train.labels)
    plain = measure.one_row_bodies(bench.fresh)
    with_ids = measure.one_row_bodies(bench.fresh, ids=["@id"])
    lines = []
    with bench.serving("concurrency", pinned=True) as (server, client), measure.on_caller_core():
        bench.push(client, "forest", bench.forest)
        bench.push(client, "voting", voting)
        if client.version("voting", 1).engine == "compiled":
            raise measure.Invalid("The model meant for the scikit-learn engine was compiled.")
        for title, name, bodies, counts in (
            ("scikit-learn engine", "voting", plain, [1, *bench.sizes(8, 8)]),
            ("Compiled, with `ids`", "forest", with_ids, bench.sizes(32, 32)),
        ):
            url = predict_url(server, name)
            for n in counts:
                measure.post(server.http, url, plain[0])
                rounds = range(bench.rounds)
                load = measure.median_load(
                    [measure.wrk(url, bodies, bench.load_seconds, n) for _ in rounds]
                )
                waits = duration(load.p50_seconds), duration(load.p99_seconds)
                lines.append([title, n, figure(load.per_second), *waits])
    return table(["Forest, one row", "Connections", "Requests/s", "p50", "p99"], lines)
