"""The four real data sets: from OpenML, or from prepared files."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.datasets import fetch_openml
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from coverset.arrays import Floats, Ints


class Source(NamedTuple):
    openml_name: str
    openml_version: int
    # OpenML appends each image set's test images to these, and the paper leaves them out.
    rows: int
    file_name: str


SOURCES = {
    "mice": Source("MiceProtein", 4, 1_080, "mice_protein.csv"),
    "mnist": Source("mnist_784", 1, 60_000, "mnist_pca50.npz"),
    "fashion": Source("Fashion-MNIST", 1, 60_000, "fashion_mnist_pca50.npz"),
    "cifar10": Source("CIFAR_10", 1, 50_000, "cifar10_pca50.npz"),
}


class Pool(NamedTuple):
    """Every row of a data set. Labels count from 0."""

    features: Floats
    labels: Ints


def read_prepared(dataset: str, directory: Path) -> Pool:
    """UCI's table for the mice; for images, `X` after PCA and scaling, and `y`."""
    path = directory / SOURCES[dataset].file_name
    if dataset == "mice":
        table = pd.read_csv(path)
        return prepare(dataset, table, table["class"])
    with np.load(path) as arrays:
        return _pool(arrays["X"], arrays["y"])


def download(dataset: str) -> Pool:
    """scikit-learn keeps the download in its data home."""
    name, version, rows, _ = SOURCES[dataset]
    table, labels = fetch_openml(name, version=version, return_X_y=True, as_frame=True)
    return prepare(dataset, table.iloc[:rows], labels.iloc[:rows])


def prepare(dataset: str, table: pd.DataFrame, labels: ArrayLike) -> Pool:
    if dataset == "mice":
        # The proteins alone: genotype, treatment and behaviour give the class away.
        features = table.filter(regex="_N$").fillna(0).to_numpy(np.float64)
    else:
        features = PCA(50, random_state=0).fit_transform(table.to_numpy(np.float32))
    return _pool(StandardScaler().fit_transform(features), labels)


def _pool(features: ArrayLike, labels: ArrayLike) -> Pool:
    return Pool(np.asarray(features, np.float64), np.unique(labels, return_inverse=True)[1])
