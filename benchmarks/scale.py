"""Throughput for one and two replicas, and refit time for one and two Dask workers.

    python -m benchmarks.scale            rewrites the tables in docs/deployment.md
    python -m benchmarks.scale --short    only shows that this works

It starts the servers that tests/scale does, all on loopback.
"""

import argparse
import json
import os
import platform
import re
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from tests.samples import blobs
from tests.scale.deployment import FLOWERS, PREDICT_KEY, Deployment
from tests.scale.programs import ROOT, DaskScheduler, DaskWorker, Postgres, Seaweed, program

PAGE = ROOT / "docs/deployment.md"
START, END = "<!-- measured -->", "<!-- /measured -->"
CONNECTIONS = 32
TREES = 10


def requests_a_second(url: str, script: Path, seconds: int) -> float:
    command = [program("wrk"), "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "-s", str(script)]
    report = subprocess.check_output([*command, f"{url}/models/iris/predict_set"], text=True)
    rate = re.search(r"Requests/sec:\s*([\d.]+)", report)
    if rate is None or "Non-2xx" in report or "Socket errors" in report:
        raise SystemExit(f"Some requests failed:\n{report}")
    return float(rate[1])


def throughput(deployment: Deployment, seconds: int, rounds: int) -> list[str]:
    script = deployment.folder.parent / "predict.lua"
    script.write_text(
        f"wrk.method = 'POST'\nwrk.body = '{json.dumps({'rows': FLOWERS[:1]})}'\n"
        f"wrk.headers['Content-Type'] = 'application/json'\n"
        f"wrk.headers['Authorization'] = 'Bearer {PREDICT_KEY}'\n"
    )
    direct = [replica.url for replica in deployment.replicas]
    setups = {
        "One replica": direct[:1],
        "Two replicas": direct,
        "Two replicas behind HAProxy": [deployment.proxy.url] * 2,
    }
    rates: dict[str, list[float]] = {setup: [] for setup in setups}
    with ThreadPoolExecutor() as threads:
        for _ in range(rounds):
            for setup, urls in setups.items():
                each = threads.map(lambda url: requests_a_second(url, script, seconds), urls)
                rates[setup].append(sum(each))
    return [
        "| Serving | Requests a second | Range |",
        "|---|--:|--:|",
        *(
            f"| {setup} | {statistics.median(each):,.0f} | {min(each):,.0f} to {max(each):,.0f} |"
            for setup, each in rates.items()
        ),
        "",
        f"One row a request to the iris example, with a key, from one wrk of {CONNECTIONS} "
        f"connections for each replica; the median of {rounds} runs of {seconds} s.",
    ]


def refit_seconds(deployment: Deployment, name: str, rows: int) -> float:
    api = deployment.replicas[0]
    estimator = {"name": "random_forest", "params": {"n_estimators": TREES}}
    started = time.monotonic()
    job = api.post(name, "refit", **blobs(rows, 0), method="jackknife_plus", estimator=estimator)
    # Seldom, as the replica shares its cores with the fits.
    while api.job(job.json()["id"])["finished_at"] is None:
        time.sleep(0.25)
    seconds = time.monotonic() - started
    api.refitted(job)
    return seconds


def refits(deployment: Deployment, rows: int) -> list[str]:
    lines = ["| Refit | Seconds | Fits a second |", "|---|--:|--:|"]
    with ExitStack() as stack:
        scheduler = stack.enter_context(DaskScheduler())
        stack.enter_context(deployment.worker(dask_address=scheduler.address))
        for count, setup in enumerate(("One Dask worker", "Two Dask workers")):
            stack.enter_context(DaskWorker(scheduler))
            refit_seconds(deployment, f"warm-up-{count}", 20)
            seconds = refit_seconds(deployment, f"measured-{count}", rows)
            lines.append(f"| {setup} | {seconds:.1f} | {rows / seconds:.1f} |")
    return [
        *lines,
        "",
        f"Jackknife+ on {rows} made-up rows, so {rows} forests of {TREES} trees, from the request "
        "to the published version; one run each, on warm workers of one thread.",
    ]


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}"


def measure(short: bool) -> str:
    with (
        tempfile.TemporaryDirectory() as scratch,
        Postgres() as postgres,
        Seaweed() as s3,
        Deployment(Path(scratch) / "models", postgres, s3) as deployment,
    ):
        serving = throughput(deployment, *((1, 1) if short else (5, 3)))
        fitting = refits(deployment, 20 if short else 400)
    where = (
        f"Measured on {machine()}, which the load generator and every server shared. "
        "Separate machines were not measured."
    )
    return "\n".join([*serving, "", *fitting, "", where])


def with_tables(page: str, tables: str) -> str:
    return f"{page[: page.index(START)]}{START}\n{tables}\n{page[page.index(END) :]}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--short", action="store_true", help="a quick trial that writes nothing")
    short = parser.parse_args().short
    tables = measure(short)
    print(tables)
    page = with_tables(PAGE.read_text(), tables)
    if not short:
        PAGE.write_text(page)


if __name__ == "__main__":
    main()
