"""Mend the steps whose answer for a row would depend on the other rows of its batch."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils import _safe_indexing
from sklearn.utils.extmath import row_norms


def make_batch_invariant(step: Any) -> None:
    if isinstance(step, KNeighborsClassifier) and vars(step).get("_fit_method") == "brute":
        step.kneighbors = _BatchInvariantSearch(step)
    elif type(step).__name__ == "IterativeImputer" and "n_iter_" in vars(step):
        step.transform = partial(_impute, step)


def _impute(imputer: Any, rows: Any) -> Any:
    """It skips its rounds when every cell of a batch is missing, so give it one more row."""
    transform = type(imputer).transform
    if not np.asarray(pd.isna(rows)).all():
        return transform(imputer, rows)
    if isinstance(rows, pd.DataFrame):
        return transform(imputer, pd.concat([rows, rows[:1].fillna(0)]))[:-1]
    return transform(imputer, np.vstack([rows, np.zeros_like(rows[:1])]))[:-1]


class _BatchInvariantSearch:
    """Stands in for a model's `kneighbors`.

    A brute-force search gets its distances from a matrix product, whose rounding depends on the
    batch and decides between neighbours that are equally far. Such rows are searched alone.
    """

    def __init__(self, model: Any) -> None:
        self._model = model
        self._reach = float(row_norms(model._fit_X, squared=True).max()) + 1
        self._rounding = 100 * float(np.finfo(np.result_type(model._fit_X.dtype, 0.0)).eps)

    def __call__(self, rows: Any, return_distance: bool = True) -> Any:
        model, search = self._model, KNeighborsClassifier.kneighbors
        k = model.n_neighbors
        if rows.shape[0] == 1 or k >= model.n_samples_fit_:
            return search(model, rows, return_distance=return_distance)
        distances, found = search(model, rows, k + 1)
        farthest = distances[:, k]
        gap = (farthest - distances[:, k - 1]) * np.maximum(farthest, 1)
        if model.weights == "distance":
            gap = np.minimum(gap, distances[:, 0] ** 2)
        for row in np.flatnonzero(gap <= self._rounding * (self._reach + farthest**2)):
            distances[row, :k], found[row, :k] = search(model, _safe_indexing(rows, [row]))
        return (distances[:, :k], found[:, :k]) if return_distance else found[:, :k]
