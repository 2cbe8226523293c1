"""Run one trial, and measure each method's sets."""

import time
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.paper.grid import Trial
from benchmarks.paper.methods import FAMILY_SETS
from benchmarks.paper.real import Pool
from benchmarks.paper.sample import Sample, draw_sample
from coverset.conformal import Sets
from coverset.conformal.diagnostics.metrics import summarize, summarize_strata
from coverset.conformal.diagnostics.slab import worst_slab

Record = dict[str, Any]

LABEL_COLUMNS = [f"label_{label}" for label in range(10)]
X1_COLUMNS = ["x1_low", "x1_high"]


def run_trial(trial: Trial, pool: Pool | None) -> list[Record]:
    """A record for each method. `cpu_seconds` is the whole trial's."""
    dataset, n, black_box, family = trial.cell
    started = time.process_time()
    with threadpool_limits(1):
        sample = draw_sample(dataset, n, trial.repetition, pool)
        measured = {
            method: measure(sample, sets) for method, sets in FAMILY_SETS[family](sample, black_box)
        }
    shared = trial.cell._asdict() | {"cpu_seconds": round(time.process_time() - started, 1)}
    return [
        {**shared, "method": method, "repetition": trial.repetition, **figures}
        for method, figures in measured.items()
    ]


def measure(sample: Sample, sets: Sets) -> dict[str, float | None]:
    """None stands for a figure that has no rows."""
    features, labels = sample.features[sample.test], sample.labels[sample.test]
    covered = sets.as_mask()[np.arange(len(labels)), labels]
    overall = summarize(covered, sets.sizes)
    slab = worst_slab(features, covered, sample.seed)
    figures = {
        "coverage": overall.coverage,
        "worst_slab": slab.coverage if slab else None,
        "size": overall.mean_size,
        "size_covered": overall.mean_size_covered,
        **dict.fromkeys(X1_COLUMNS + LABEL_COLUMNS),
    }
    conditions = [(LABEL_COLUMNS, labels)]
    if sample.oracle is not None:
        conditions.append((X1_COLUMNS, (features[:, 0] > 0).astype(np.int64)))
    for columns, strata in conditions:
        for stratum, summary in summarize_strata(covered, sets.sizes, strata).items():
            figures[columns[stratum]] = summary.coverage
    return figures
