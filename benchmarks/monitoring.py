"""The cost of ids, late labels and /monitor: python -m benchmarks.monitoring [LABELS]

It starts a server of its own on loopback, and needs wrk.
"""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from tests.samples import blobs
from tests.servers import Server, ok

_UPLOAD_ROWS = 100_000
_SCRIPT = """
local sent = 0
request = function()
  sent = sent + 1
  local ids = %s and ',"ids":["' .. math.random(1e9) .. '-' .. sent .. '"]' or ''
  return wrk.format("POST", nil, nil, '{"rows":[[0.1,0.2,' .. sent %% 97 .. ']]' .. ids .. '}')
end
"""


def cpu_seconds(server: Server) -> float:
    return float(sum(psutil.Process(server.process.pid).cpu_times()[:2]))


@contextmanager
def timed(server: Server, what: str) -> Iterator[None]:
    started, used = time.perf_counter(), cpu_seconds(server)
    yield
    seconds, used = time.perf_counter() - started, cpu_seconds(server) - used
    print(f"{what}: {seconds:.3f} s, {used:.2f} s of the server's CPU")


def load(server: Server, with_ids: bool) -> None:
    script = server.folder.parent / "requests.lua"
    script.write_text(_SCRIPT % str(with_ids).lower())
    url, used = f"{server.url}/models/m/predict_set", cpu_seconds(server)
    command = ["wrk", "-t1", "-c32", "-d5s", "--timeout=30s", "-s", str(script), url]
    report = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    if "Non-2xx" in report or "Socket errors" in report:
        raise RuntimeError(report)
    count, seconds = map(float, re.findall(r"(\d+) requests in ([\d.]+)s", report)[0])
    each = 1e6 * (cpu_seconds(server) - used) / count
    print(f"ids {with_ids}: {count / seconds:,.0f} requests/s, {each:.0f} µs of CPU each")


def main(n_labels: int) -> None:
    with tempfile.TemporaryDirectory() as scratch, Server(Path(scratch) / "models") as server:
        fit = {"estimator": {"name": "logistic_regression"}, "method": "split"}
        server.refitted(server.post("m", "refit", **blobs(2000, 0), **fit))
        load(server, with_ids=False)
        load(server, with_ids=True)
        for seed in range(1, 1 + n_labels // _UPLOAD_ROWS):
            data = blobs(_UPLOAD_ROWS, seed)
            ids = [f"row-{seed}-{row}" for row in range(_UPLOAD_ROWS)]
            with timed(server, f"{_UPLOAD_ROWS:,} rows with ids"):
                ok(server.post("m", "predict_set", rows=data["rows"], ids=ids))
            with timed(server, "their labels"):
                ok(server.post("m", "feedback", ids=ids, labels=data["labels"]))
        for what in ("the first /monitor", "/monitor with no new label"):
            with timed(server, what):
                ok(server.http.get("/models/m/monitor"))
        ok(server.post("m", "predict_set", rows=[[2, 0, 0]], ids=["last"]))
        ok(server.post("m", "feedback", ids=["last"], labels=["ant"]))
        with timed(server, "/monitor after a new label"):
            ok(server.http.get("/models/m/monitor"))
        with timed(server, "/metrics"):
            server.http.get("/metrics").raise_for_status()
        with timed(server, "calibrating on the latest 10,000"):
            ok(server.post("m", "calibrate", from_feedback={"latest": 10_000}), 201)
        load(server, with_ids=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
