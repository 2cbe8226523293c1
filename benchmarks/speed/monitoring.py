"""The cost of ids, late labels and /monitor."""

from statistics import median
from typing import Any

from benchmarks.speed.bench import Bench
from benchmarks.speed.measure import timed
from benchmarks.speed.page import duration, table
from tests.samples import blobs


def monitoring(bench: Bench) -> str:
    n, n_uploads = bench.size(100_000, 2000), bench.size(10, 1)
    with bench.server("monitoring") as server:

        def post(route: str, **body: Any) -> float:
            return timed(lambda: server.post("m", route, **body).raise_for_status())[0]

        def monitor() -> float:
            return timed(lambda: server.http.get("/models/m/monitor").raise_for_status())[0]

        fit = {"estimator": {"name": "logistic_regression"}, "method": "split"}
        server.refitted(server.post("m", "refit", **blobs(2000, 0), **fit))
        predictions, labels = [], []
        for seed in range(1, 1 + n_uploads):
            rows, ids = blobs(n, seed), [f"row-{seed}-{row}" for row in range(n)]
            predictions.append(post("predict_set", rows=rows["rows"], ids=ids))
            labels.append(post("feedback", ids=ids, labels=rows["labels"]))
        first, unchanged = monitor(), monitor()
        post("predict_set", rows=[[2, 0, 0]], ids=["last"])
        post("feedback", ids=["last"], labels=["ant"])
        times = {
            f"{n:,} rows with ids": median(predictions),
            f"{n:,} labels": median(labels),
            f"With {n * n_uploads:,} labels: a process's first `/monitor`": first,
            "… after a new label": monitor(),
            "… with no new label": unchanged,
            f"… `calibrate` on the latest {n // 10:,}": post(
                "calibrate", from_feedback={"latest": n // 10}
            ),
        }
    return table(["Work", "Time"], ([work, duration(seconds)] for work, seconds in times.items()))
