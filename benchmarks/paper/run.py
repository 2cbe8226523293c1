"""Run the trials that a store lacks, in parallel."""

import time
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from joblib import Parallel, delayed
from rich.progress import track

from benchmarks.paper import real
from benchmarks.paper.grid import Cell, pending
from benchmarks.paper.store import Store
from benchmarks.paper.trial import run_trial


def run(
    cells: Sequence[Cell],
    repetitions: int,
    store: Store,
    *,
    data: Path | None,
    jobs: int,
    minutes: float,
) -> None:
    """No trial is handed out after `minutes`. Without `data`, real data comes from OpenML."""
    deadline = time.monotonic() + 60 * minutes
    trials = pending(cells, repetitions, store.done())
    pools = {
        dataset: real.read_prepared(dataset, data) if data else real.download(dataset)
        for dataset in real.SOURCES.keys() & {trial.cell.dataset for trial in trials}
    }
    parallel = Parallel(jobs, return_as="generator_unordered", batch_size=1, pre_dispatch="n_jobs")
    finished = parallel(
        delayed(run_trial)(trial, pools.get(trial.cell.dataset))
        for trial in takewhile(lambda _: time.monotonic() < deadline, trials)
    )
    for records in track(finished, "Trials", total=len(trials)):
        store.add(records)
