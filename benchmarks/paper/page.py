"""python -m benchmarks.paper.page: redo the tables and plots of docs/reference/paper.md."""

import re
from pathlib import Path

import pandas as pd

from benchmarks.markdown import ROOT, markdown, with_block
from benchmarks.paper import grid, names
from benchmarks.paper.plots import box_plots
from benchmarks.paper.tables import (
    estimate,
    full_tables,
    read_results,
    repetitions,
    worst_label,
)

HERE = Path(__file__).resolve().parent
RESULTS, TABLES = HERE / "results.csv.gz", HERE / "tables.md"
PAGE = ROOT / "docs/reference/paper.md"

# Coverage, worst slab and size given coverage: medians read from the authors' May 2020 notebook.
_NOTEBOOK = {
    "split": ("0.909", "0.897", "2.30"),
    "cv_plus": ("0.908", "0.903", "2.10"),
    "hcc": ("0.906", "0.670", "1.48"),
    "cqc_upper": ("0.919", "0.842", "3.00"),
}
# Worst slab and size for SVC, forest and NNet: means of 15 runs of the authors' code on Mice.
_AUTHORS_CODE = {
    "split": ("0.89 / 1.11", "0.86 / 1.48", "0.89 / 1.03"),
    "cv_plus": ("0.91 / 0.98", "0.92 / 1.27", "0.91 / 0.95"),
    "hcc": ("0.82 / 0.91", "0.76 / 1.17", "0.82 / 0.93"),
}
_SETTING = ["dataset", "n", "black_box"]


def _select(results: pd.DataFrame, **values: object) -> pd.DataFrame:
    for column, value in values.items():
        results = results[results[column] == value]
    return results


def _smallest(results: pd.DataFrame) -> pd.DataFrame:
    return results[results["n"] == [grid.SIZES[dataset][0] for dataset in results["dataset"]]]


def _spread(values: pd.Series, digits: int) -> str:
    median, least, most = (f"{value:.{digits}f}" for value in values.quantile([0.5, 0, 1]))
    return f"{median} ({least}–{most})"


def _slab_and_size(cell: pd.DataFrame) -> str:
    return f"{estimate(cell['worst_slab'])} / {cell['size'].mean():.2f}" if len(cell) else "–"


def overview(results: pd.DataFrame) -> str:
    """Each method over the learnt black boxes and the data sets at their smallest n."""
    learnt = _smallest(results[results["black_box"] != "oracle"])
    # Sizes vary so much between repetitions that a ratio needs the same ones on both sides.
    split_sizes = _select(learnt, method="split")[[*_SETTING, "repetition", "size"]]
    learnt = learnt.merge(split_sizes, on=[*_SETTING, "repetition"], suffixes=("", "_split"))
    rows = []
    for method, runs in learnt.groupby("method"):
        cells = runs.groupby(_SETTING)
        means = cells.mean(numeric_only=True)
        short = means["worst_slab"] + 2 * cells["worst_slab"].sem() < 1 - grid.ALPHA
        rows.append(
            [
                names.METHODS[method],
                _spread(means["coverage"], 3),
                _spread(means["worst_slab"], 2),
                f"{short.sum()} of {len(short)}",
                _spread(pd.Series([worst_label(cell).mean() for _, cell in cells]), 2),
                _spread(means["size"] / means["size_split"], 2),
            ]
        )
    headers = ["Method", "Coverage", "Worst slab", "Slab short", "Worst label", "Size ÷ Split's"]
    return markdown(rows, headers)


def _by_setting(results: pd.DataFrame, methods: list[str]) -> str:
    rows = [
        [f"{names.DATASETS[dataset]}, {n:,}", names.BLACK_BOXES[black_box]]
        + [_slab_and_size(_select(setting, method=method)) for method in methods]
        for (dataset, n, black_box), setting in results.groupby(_SETTING)
    ]
    return markdown(rows, ["Data, n", "Black box", *(names.METHODS[name] for name in methods)])


def smallest(results: pd.DataFrame) -> str:
    methods = ["split", "cv_plus", "jackknife_plus", "hcc", "cqc", "cqc_rf"]
    return _by_setting(_smallest(results), methods)


def largest(results: pd.DataFrame) -> str:
    return _by_setting(_select(results, n=10_000), ["split", "cv_plus", "hcc", "cqc", "cqc_rf"])


def hard_rows(results: pd.DataFrame) -> str:
    experiment = _select(results, dataset="multinomial", n=1000)
    methods = ["split", "cv_plus", "hcc", "cqc", "cqc_rf"]
    rows = [
        [names.BLACK_BOXES[black_box]]
        + [estimate(_select(runs, method=method)["x1_high"]) for method in methods]
        for black_box, runs in experiment.groupby("black_box")
    ]
    return markdown(rows, ["Black box", *(names.METHODS[method] for method in methods)])


def notebook(results: pd.DataFrame) -> str:
    figures = ["coverage", "worst_slab", "size_covered"]
    rows = []
    for method, (coverage, slab, size) in _NOTEBOOK.items():
        cell = _select(results, dataset="multinomial", n=1000, black_box="svc", method=method)
        ours = "{:.3f} {:.3f} {:.2f}".format(*cell[figures].median()).split()
        rows.append([names.METHODS[method], coverage, ours[0], slab, ours[1], size, ours[2]])
    pairs = ((f"{names.FIGURES[figure]}: notebook", "here") for figure in figures)
    return markdown(rows, ["Method", *(header for pair in pairs for header in pair)])


def authors_code(results: pd.DataFrame) -> str:
    mice = _select(results, dataset="mice", n=500)
    rows = [
        [
            names.METHODS[method],
            names.BLACK_BOXES[black_box],
            theirs,
            _slab_and_size(_select(mice, method=method, black_box=black_box)),
        ]
        for method, figures in _AUTHORS_CODE.items()
        for black_box, theirs in zip(("svc", "forest", "nnet"), figures, strict=True)
    ]
    return markdown(rows, ["Method", "Black box", "The authors' code", "Here"])


def fill(text: str, results: pd.DataFrame) -> str:
    for table in (overview, smallest, largest, hard_rows, notebook, authors_code, repetitions):
        text = with_block(text, table.__name__, table(results))
    return text


def main() -> None:
    results = read_results(RESULTS)
    text = fill(PAGE.read_text(encoding="utf-8"), results)
    PAGE.write_text(text, encoding="utf-8")
    TABLES.write_text(full_tables(results), encoding="utf-8")
    for image, dataset, n in re.findall(r"\(([./]*images/paper-(\w+)-(\d+)\.png)\)", text):
        box_plots(_select(results, dataset=dataset, n=int(n)), PAGE.parent / image)


if __name__ == "__main__":
    main()
