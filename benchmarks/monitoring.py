"""The cost of ids, late labels and /monitor: python -m benchmarks.monitoring [LABELS]

It starts a server of its own on loopback.
"""

import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.samples import blobs
from tests.servers import Server, ok

_UPLOAD_ROWS = 100_000


@contextmanager
def timed(what: str) -> Iterator[None]:
    started = time.perf_counter()
    yield
    print(f"{what}: {time.perf_counter() - started:.3f} s")


def main(n_labels: int) -> None:
    with tempfile.TemporaryDirectory() as scratch, Server(Path(scratch) / "models") as server:
        fit = {"estimator": {"name": "logistic_regression"}, "method": "split"}
        server.refitted(server.post("m", "refit", **blobs(2000, 0), **fit))
        for seed in range(1, 1 + n_labels // _UPLOAD_ROWS):
            data = blobs(_UPLOAD_ROWS, seed)
            ids = [f"row-{seed}-{row}" for row in range(_UPLOAD_ROWS)]
            with timed(f"{_UPLOAD_ROWS:,} rows with ids"):
                ok(server.post("m", "predict_set", rows=data["rows"], ids=ids))
            with timed("their labels"):
                ok(server.post("m", "feedback", ids=ids, labels=data["labels"]))
        for what in ("the first /monitor", "/monitor with no new label"):
            with timed(what):
                ok(server.http.get("/models/m/monitor"))
        ok(server.post("m", "predict_set", rows=[[2, 0, 0]], ids=["last"]))
        ok(server.post("m", "feedback", ids=["last"], labels=["ant"]))
        with timed("/monitor after a new label"):
            ok(server.http.get("/models/m/monitor"))
        with timed("/metrics"):
            server.http.get("/metrics").raise_for_status()
        with timed("calibrating on the latest 10,000"):
            ok(server.post("m", "calibrate", from_feedback={"latest": 10_000}), 201)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
