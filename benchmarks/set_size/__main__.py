"""python -m benchmarks.set_size"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from threadpoolctl import threadpool_limits

from benchmarks.markdown import ROOT, markdown, with_block
from benchmarks.set_size import data, methods
from coverset.conformal.diagnostics.slab import worst_slab

PAGE = ROOT / "docs/guides/set-size.md"
FORMATS = {
    "Coverage": ".3f",
    "Size": ".2f",
    "One label": ".0%",
    "Hard rows": ".3f",
    "Worst slab": ".3f",
    "Fit (s)": ".1f",
}


def measure(rows: data.Rows, n_folds: int, seed: int) -> Iterator[tuple[str | float, ...]]:
    """Each method's name, then its figures."""
    features, labels = rows.features[rows.n :], rows.labels[rows.n :]
    if rows.is_text:
        words = TfidfVectorizer().fit_transform(features)
        features = TruncatedSVD(50, random_state=seed).fit_transform(words)
    for outcome in (*methods.ours(rows, n_folds, seed), *methods.mapie(rows, seed)):
        covered, sizes = outcome.sets[np.arange(len(labels)), labels], outcome.sets.sum(axis=1)
        hardest = np.argsort(outcome.probabilities.max(axis=1), kind="stable")[: len(labels) // 5]
        slab = worst_slab(features, covered, seed)
        yield (
            *(outcome.method, covered.mean(), sizes.mean(), (sizes == 1).mean()),
            *(covered[hardest].mean(), slab.coverage if slab else np.nan, outcome.cpu_seconds),
        )


def table(rows: data.Rows, n_folds: int, repetitions: int) -> str:
    with threadpool_limits(1):
        runs = [run for s in range(repetitions) for run in measure(rows.shuffled(s), n_folds, s)]
    means = pd.DataFrame(runs).groupby(0, sort=False).mean()
    lines = [(name, *map(format, row, FORMATS.values())) for name, row in means.iterrows()]
    return markdown(lines, ["Method", *FORMATS])


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.set_size", description="Measure set sizes, and renew their page."
    )
    add = parser.add_argument
    add("--data", type=Path, help="a folder of prepared files, instead of OpenML")
    add("--datasets", nargs="+", choices=data.DATASETS, default=data.DATASETS)
    add("--repetitions", type=int, default=3, help="default: %(default)s")
    add("--folds", type=int, default=10, help="default: %(default)s")
    add("--page", type=Path, default=PAGE)
    options = parser.parse_args(arguments)
    for name in options.datasets:
        title, n = data.DATASETS[name]
        if options.data is None and name in data.FROM_FILES_ONLY:
            print(f"{title} needs --data.")
            continue
        figures = table(data.read(name, options.data), options.folds, options.repetitions)
        runs = f"{options.repetitions} run{'s' * (options.repetitions > 1)}"
        block = f"**{title}**: {n:,} rows, {options.folds} folds, {runs}\n\n{figures}"
        print(block, end="\n\n", flush=True)
        page = options.page.read_text(encoding="utf-8")
        options.page.write_text(with_block(page, name, block), encoding="utf-8")


if __name__ == "__main__":
    main()
