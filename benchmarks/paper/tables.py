"""Markdown tables of results, which have one row for each method of each trial."""

from pathlib import Path

import pandas as pd

from benchmarks.markdown import markdown
from benchmarks.paper import grid, names
from benchmarks.paper.trial import LABEL_COLUMNS


def read_results(path: Path) -> pd.DataFrame:
    """Data sets, black boxes and methods become categories, so that they group in their order."""
    orders = {"dataset": names.DATASETS, "black_box": names.BLACK_BOXES, "method": names.METHODS}
    types = {column: pd.CategoricalDtype(list(order)) for column, order in orders.items()}
    return pd.read_csv(path, dtype=types)


def estimate(values: pd.Series) -> str:
    """The mean over repetitions and its standard error."""
    if not values.count():
        return "–"
    digits = 2 if str(values.name).startswith("size") else 3
    error = f" ± {values.sem():.{digits}f}" if values.count() > 1 else ""
    return f"{values.mean():.{digits}f}{error}"


def worst_label(cell: pd.DataFrame) -> pd.Series:
    """Each repetition's coverage of the label whose mean is lowest."""
    return cell[cell[LABEL_COLUMNS].mean().idxmin()]


def full_tables(results: pd.DataFrame) -> str:
    sections = ["# Every cell\n\nMeans over repetitions ± their standard errors."]
    for (dataset, n), experiment in results.groupby(["dataset", "n"]):
        figures = [figure for figure in names.FIGURES if experiment[figure].count()]
        rows = [
            [names.BLACK_BOXES[black_box], names.METHODS[method], len(cell)]
            + [estimate(cell[figure]) for figure in figures]
            + [estimate(worst_label(cell))]
            for (black_box, method), cell in experiment.groupby(["black_box", "method"])
        ]
        headers = ["Black box", "Method", "Repetitions", *map(names.FIGURES.__getitem__, figures)]
        table = markdown(rows, [*headers, "Worst label"])
        sections.append(f"## {names.DATASETS[dataset]}, n = {n:,}\n\n{table}")
    return "\n\n".join(sections) + "\n"


def repetitions(results: pd.DataFrame) -> str:
    """For each family of methods. 0 marks a cell of the grid that was not run, – one outside it."""
    counts = dict.fromkeys(grid.full_grid(), 0)
    counts |= results.groupby(list(grid.Cell._fields))["repetition"].nunique().to_dict()

    def entry(dataset: str, n: int, black_box: str) -> str:
        cells = [grid.Cell(dataset, n, black_box, family) for family in grid.FAMILIES]
        return (
            " / ".join(str(counts.get(cell, "–")) for cell in cells) if cells[0] in counts else ""
        )

    rows = [
        [names.DATASETS[dataset], f"{n:,}", *(entry(dataset, n, box) for box in grid.BLACK_BOXES)]
        for dataset, sizes in grid.SIZES.items()
        for n in sizes
    ]
    return markdown(rows, ["Data", "n", *names.BLACK_BOXES.values()])
