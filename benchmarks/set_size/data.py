"""The data sets, and how many rows of each are learnt from."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.datasets import load_digits

from benchmarks.paper import real
from coverset.arrays import Ints

# The title, and the number of labelled rows.
DATASETS = {
    "mice": ("Mice", 500),
    "digits": ("Digits", 800),
    "mnist": ("MNIST", 2000),
    "fashion": ("Fashion-MNIST", 2000),
    "wine": ("White wine", 2000),
    "banking77": ("Banking77", 10_000),
}
FROM_FILES_ONLY = ("wine", "banking77")
_MOST_TEST_ROWS = 4000


class Rows(NamedTuple):
    """A matrix of numbers, or a vector of texts. The first n rows are labelled, the rest a test."""

    features: NDArray[Any]
    labels: Ints
    n: int

    @property
    def is_text(self) -> bool:
        return self.features.ndim == 1

    def shuffled(self, seed: int) -> "Rows":
        order = np.random.default_rng(seed).permutation(len(self.labels))
        order = order[: self.n + _MOST_TEST_ROWS]
        return Rows(self.features[order], self.labels[order], self.n)


def read(name: str, folder: Path | None) -> Rows:
    features: Any
    labels: Any
    if name == "digits":
        features, labels = load_digits(return_X_y=True)
    elif folder is None:
        features, labels = real.download(name)
    elif name == "wine":
        table = pd.read_csv(folder / "winequality-white.csv", sep=";")
        features, labels = table.iloc[:, :-1].to_numpy(), table["quality"]
    elif name == "banking77":
        table = pd.concat(pd.read_csv(folder / f"{name}_{part}.csv") for part in ("train", "test"))
        features, labels = table["text"].to_numpy(object), table["category"]
    else:
        features, labels = real.read_prepared(name, folder)
    return Rows(features, np.unique(labels, return_inverse=True)[1], DATASETS[name][1])
