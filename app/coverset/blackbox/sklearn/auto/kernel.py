"""Kernel ridge regression on one-hot labels.

It is about as accurate as an RBF support vector machine, and one factorization gives every
row's score from a fit without that row's bundle.
"""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from scipy import linalg
from sklearn.decomposition import PCA
from sklearn.kernel_ridge import KernelRidge
from sklearn.preprocessing import StandardScaler

from coverset.arrays import Floats, Ints
from coverset.blackbox.sklearn.auto.blending import tempered_loss
from coverset.blackbox.sklearn.auto.budget import affordable_centres
from coverset.blackbox.sklearn.auto.lesson import Candidate, Lesson

# For features whose variances sum to 1.
_GAMMAS = (0.15, 0.5, 1.5, 4.0)
_RIDGES = (0.003, 0.03, 0.3, 3.0)
_SEARCH_ROWS = 600
_LEAST_CENTRES = 550
_MOST_CENTRES = 1500
_COMPONENTS = 128
_SAMPLE_ROWS = 5000
_BLOCK_ROWS = 2048
# Importances come from the same labels, so with fewer rows they would flatter the scores.
_ROWS_PER_IMPORTANCE = 8


def kernel_ridge(x: Floats, lesson: Lesson, forest: Any, seconds: float) -> Iterator[Candidate]:
    n_centres = min(_MOST_CENTRES, affordable_centres(seconds, len(x)))
    if not np.ptp(x, axis=0).any() or (n_centres < _LEAST_CENTRES and not lesson.is_small):
        return
    order = np.random.default_rng(lesson.seed).permutation(len(lesson))
    steps = []
    # A request reads every cell of every centre.
    if min(x.shape) > 1.5 * _COMPONENTS:
        pca = PCA(_COMPONENTS, svd_solver="randomized", iterated_power=2, random_state=lesson.seed)
        steps, x = [("reduce", pca)], pca.fit(x[order[:_SAMPLE_ROWS]]).transform(x)
    variances = x.var(axis=0)
    metrics = [np.ones(x.shape[1])]
    if len(lesson) >= _ROWS_PER_IMPORTANCE * x.shape[1]:
        importances = _importances(x, lesson, order[:_SAMPLE_ROWS], forest) + 1e-9
        relevance = importances / np.maximum(variances, variances.mean() / 4)
        metrics += [np.sqrt(relevance), relevance]
    metrics = [metric / np.sqrt(metric**2 @ variances) for metric in metrics]
    metric, gamma, ridge = _search(x, lesson, order[:_SEARCH_ROWS], metrics)

    scaler = StandardScaler(with_mean=False).fit(x[:2])
    scaler.scale_ = 1 / np.maximum(metric, 1e-12)
    x = scaler.transform(x)
    model = KernelRidge(ridge, kernel="rbf", gamma=gamma)
    if lesson.is_small:
        model.X_fit_ = x
        model.dual_coef_, scores = _exact(_rbf(x, x, gamma), ridge, lesson, np.arange(len(x)))
    else:
        model.X_fit_ = x[order[~lesson.judged[order]][:n_centres]]
        model.dual_coef_, scores = _on_centres(x, model.X_fit_, gamma, ridge, lesson)
    model.n_features_in_ = x.shape[1]
    yield Candidate("kernel_ridge", [*steps, ("metric", scaler), ("classify", model)], scores)


def _importances(x: Floats, lesson: Lesson, sample: Ints, forest: Any) -> Floats:
    """Of the features `x`: the forest's own where it had the same ones, else a small one's."""
    if forest.n_features_in_ != x.shape[1]:
        forest = type(forest)(12, max_features=0.3, random_state=lesson.seed)
        forest.fit(x[sample], lesson.labels[sample])
    return np.asarray(forest.feature_importances_)


def _search(
    x: Floats, lesson: Lesson, rows: Ints, metrics: list[Floats]
) -> tuple[Floats, float, float]:
    """The metric, then gamma, then the ridge, each under the best of the others so far."""
    losses: dict[tuple[int, ...], float] = {}
    labels, weights = lesson.labels[rows], lesson.weights[rows]

    def loss(choice: tuple[int, ...]) -> float:
        if choice not in losses:
            scaled = x[rows] * metrics[choice[0]]
            kernel = _rbf(scaled, scaled, _GAMMAS[choice[1]])
            scores = _exact(kernel, _RIDGES[choice[2]], lesson, rows)[1]
            losses[choice] = tempered_loss(scores, labels, weights)
        return losses[choice]

    best: tuple[int, ...] = (0, 1, 2)
    for axis, options in enumerate((metrics, _GAMMAS, _RIDGES)):
        ranges = [range(len(options)) if at == axis else [best[at]] for at in range(3)]
        best = min(product(*ranges), key=loss)
    # More rows bear a narrower kernel.
    return metrics[best[0]], _GAMMAS[best[1]] * (len(x) / len(rows)) ** 0.15, _RIDGES[best[2]]


def _rbf(x: Floats, centres: Floats, gamma: float) -> Floats:
    exponents: Floats = x @ (2 * gamma * centres).T
    exponents -= gamma * (x**2).sum(axis=1)[:, None]
    exponents -= gamma * (centres**2).sum(axis=1)
    # Smaller values would lead to subnormal products, which are slow.
    np.exp(np.maximum(exponents, -40, out=exponents), out=exponents)
    return exponents


def _targets(lesson: Lesson, rows: Ints) -> Floats:
    one_hot: Floats = 1.0 * (lesson.labels[rows, None] == np.arange(lesson.n_classes))
    return one_hot - 1 / lesson.n_classes


def _exact(kernel: Floats, ridge: float, lesson: Lesson, rows: Ints) -> tuple[Floats, Floats]:
    """The coefficients, and each row's scores had its bundle been left out. Spoils `kernel`."""
    kernel[np.diag_indices(len(rows))] += ridge / lesson.weights[rows]
    lower = linalg.cholesky(kernel.T, lower=True, overwrite_a=True, check_finite=False)
    # The inverse of the kernel is root.T @ root.
    root = linalg.lapack.dtrtri(lower, lower=True, overwrite_c=True)[0]
    targets = _targets(lesson, rows)
    coefficients = root.T @ (root @ targets)
    residuals = coefficients / np.einsum("ij,ij->j", root, root)[:, None]
    bundles = lesson.bundles[rows]
    for bundle in np.flatnonzero(np.bincount(bundles) > 1):
        own = bundles == bundle
        residuals[own] = np.linalg.solve(root[:, own].T @ root[:, own], coefficients[own])
    return coefficients, targets - residuals


def _on_centres(
    x: Floats, centres: Floats, gamma: float, ridge: float, lesson: Lesson
) -> tuple[Floats, Floats]:
    """Nyström's coefficients from all rows, and the judged rows' scores from the others."""
    gram = ridge * (_rbf(centres, centres, gamma) + 1e-3 * np.eye(len(centres)))
    moments = np.zeros((len(centres), lesson.n_classes))
    solutions = []
    for part in (~lesson.judged, lesson.judged):
        for rows in np.array_split(np.flatnonzero(part), part.sum() // _BLOCK_ROWS + 1):
            roots = np.sqrt(lesson.weights[rows, None])
            features = _rbf(x[rows], centres, gamma)
            features *= roots
            gram += features.T @ features
            moments += features.T @ (roots * _targets(lesson, rows))
        solutions.append(linalg.cho_solve(linalg.cho_factor(gram), moments))
    return solutions[1], _rbf(x[lesson.judged], centres, gamma) @ solutions[0]
