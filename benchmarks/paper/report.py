"""What a run leaves behind: its results, their tables and their plots."""

from pathlib import Path

import pandas as pd

from benchmarks.paper.plots import box_plots
from benchmarks.paper.tables import full_tables, read_results
from benchmarks.paper.trial import Record


def write_report(records: list[Record], directory: Path) -> None:
    path = directory / "results.csv.gz"
    table = pd.DataFrame(records).round(4)
    table.to_csv(path, index=False, compression={"method": "gzip", "mtime": 0})
    results = read_results(path)
    (directory / "tables.md").write_text(full_tables(results), encoding="utf-8")
    for (dataset, n), experiment in results.groupby(["dataset", "n"]):
        box_plots(experiment, directory / f"{dataset}-{n}.png")
