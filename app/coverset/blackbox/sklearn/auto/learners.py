# mypy: allow-subclassing-any
"""The learners that `auto` tries. Some yield no candidate where they do not suit."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.feature_selection import f_classif
from sklearn.linear_model import LogisticRegression
from sklearn.linear_model._base import LinearClassifierMixin
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from coverset.arrays import Bools, Floats, Ints
from coverset.blackbox.sklearn.auto.blending import best_floor, tempered_loss
from coverset.blackbox.sklearn.auto.budget import (
    affordable_boosted_trees,
    affordable_epochs,
    affordable_trees,
)
from coverset.blackbox.sklearn.auto.lesson import INNER_FOLDS, Candidate, Lesson
from coverset.blackbox.sklearn.steps import scores_of

_FLOOR = 1e-5
_FOREST_BYTES = 70e6
_MOST_TREES = 108
_DRAWS = 3
_BOOSTED_COLUMNS = 64
_NODE_BYTES = 64
# With fewer rows, those held out are worth another fit.
_MANY_ROWS = 10_000
_LEAST_COEFFICIENT = 0.003


def extra_trees(x: Floats, lesson: Lesson, seconds: float) -> Candidate:
    width, judged = x.shape[1], lesson.judged
    features = int(np.ceil(min(width / 2, 2 * np.sqrt(width))))
    n_trees = _MOST_TREES
    if len(lesson) >= _MANY_ROWS:
        if affordable_trees(seconds, len(x), features) < _MOST_TREES / 3:
            features = int(np.ceil(np.sqrt(width)))
        n_trees = int(np.clip(affordable_trees(seconds, len(x), features), 12, _MOST_TREES / 2))
    leaves = int(_FOREST_BYTES / n_trees / (2 * (_NODE_BYTES + 8 * lesson.n_classes)))
    forest = ExtraTreesClassifier(
        n_trees,
        max_features=features,
        max_leaf_nodes=max(leaves, 2) if leaves < len(lesson) else None,
        random_state=lesson.seed,
    )
    x = np.asfortranarray(x, np.float32)
    if len(lesson) >= _MANY_ROWS:
        forest.fit(x, lesson.labels, sample_weight=lesson.weights * ~judged)
        votes = forest.predict_proba(x[judged])
    else:
        votes = _grow_by_folds(forest, x, lesson)[judged]
    # It would store a weight for each row.
    forest._sample_weight = None
    floor = best_floor(votes, lesson.labels[judged], lesson.weights[judged])
    return Candidate("extra_trees", [("classify", forest)], np.log(votes + floor), floor)


def _grow_by_folds(forest: Any, x: Any, lesson: Lesson) -> Floats:
    """Each batch of trees leaves out an inner fold, and votes on its rows."""
    batch = forest.n_estimators // (_DRAWS * INNER_FOLDS)
    forest.set_params(warm_start=True, n_estimators=0)
    votes = np.zeros((len(lesson), lesson.n_classes))
    for folds in (lesson.deal(INNER_FOLDS, draw) for draw in range(_DRAWS)):
        for left_out in (folds == k for k in np.unique(folds)):
            forest.n_estimators += batch
            forest.fit(x, lesson.labels, sample_weight=lesson.weights * ~left_out)
            rows = np.ascontiguousarray(x[left_out])
            votes[left_out] += sum(tree.tree_.predict(rows) for tree in forest.estimators_[-batch:])
    return np.asarray(votes / (_DRAWS * batch))


def logistic_regression(x: Floats, lesson: Lesson) -> Iterator[Candidate]:
    if x.size * lesson.n_classes > 1e9:
        return
    blank = LogisticRegression(max_iter=60, tol=1e-3)
    strengths = (0.3, 3, 30, 300) if lesson.is_small else (10,)
    options = [clone(blank).set_params(C=strength) for strength in strengths]
    yield _validated("logistic_regression", options, x, lesson, _FLOOR)


def gradient_boosting(x: Floats, lesson: Lesson, seconds: float) -> Iterator[Candidate]:
    trees_per_round = 1 if lesson.n_classes == 2 else lesson.n_classes
    n_trees, width = 100, _BOOSTED_COLUMNS if lesson.is_small else 3 * _BOOSTED_COLUMNS
    if not lesson.is_small:
        n_trees = min(500, affordable_boosted_trees(seconds, len(x), min(x.shape[1], width)))
    rounds = int(min(n_trees / trees_per_round, 60 if lesson.is_small else 150))
    if rounds < 14 or len(lesson) < 200:
        return
    blank = HistGradientBoostingClassifier(
        max_iter=rounds,
        learning_rate=min(0.35, 8 / rounds if lesson.is_small else 12 / rounds),
        max_leaf_nodes=int(np.clip(len(lesson) / 250, 6, 31)),
        min_samples_leaf=10,
        l2_regularization=1.0,
        max_bins=63 if lesson.is_small else 255,
        early_stopping=False,
        random_state=lesson.seed,
    )
    candidate = _validated("gradient_boosting", [_Screened(blank, width)], x, lesson, _FLOOR)
    yield replace(candidate, steps=candidate.steps[0][1].pipeline_.steps)


class _Screened(BaseEstimator):
    """A model on the columns that best part the classes, picked anew in each inner fit."""

    def __init__(self, model: Any, width: int) -> None:
        self.model = model
        self.width = width

    def fit(self, x: Floats, y: Ints, sample_weight: Floats | None) -> Self:
        """Writes to `x`."""
        # Boosting cannot bin a column with no values, and never splits on a constant one.
        x[:, np.isnan(x).all(axis=0)] = 0
        steps = [("classify", clone(self.model))]
        if x.shape[1] > self.width:
            merit = f_classif(np.where(np.isnan(x), np.nanmean(x, axis=0), x), y)[0]
            kept = np.sort(np.argsort(-merit)[: self.width]).tolist()
            steps.insert(0, ("screen", ColumnTransformer([("kept", "passthrough", kept)])))
        self.pipeline_ = Pipeline(steps).fit(x, y, classify__sample_weight=sample_weight)
        self.classes_ = self.pipeline_.classes_
        return self

    def predict_proba(self, x: Floats) -> Any:
        return self.pipeline_.predict_proba(x)


def mlp(x: Floats, lesson: Lesson, seconds: float) -> Iterator[Candidate]:
    """Keeps the best of the running averages of its weights."""
    width, judged = x.shape[1], lesson.judged
    hidden = 256 if 20 <= width <= 500 else 96
    epochs = min(40, affordable_epochs(seconds, len(x), hidden * (width + lesson.n_classes)))
    if lesson.is_small or epochs < 2:
        return
    model = MLPClassifier(
        (hidden,) if width >= 20 else (hidden, 48),
        batch_size=256,
        learning_rate_init=0.006,
        alpha=0.003,
        random_state=np.random.RandomState(lesson.seed),
    )
    train = (x[~judged].astype(np.float32), lesson.labels[~judged])
    weights, held = lesson.weights[~judged].astype(np.float32), x[judged]
    best, least, mean, waited = None, np.inf, None, 0
    for epoch in range(epochs):
        model.partial_fit(*train, sample_weight=weights, classes=np.arange(lesson.n_classes))
        mean = _averaged(model, mean, min(0.6, epoch / 10))
        scores = scores_of(mean, held, _FLOOR)
        loss = tempered_loss(scores, lesson.labels[judged], lesson.weights[judged])
        waited = 0 if loss < 0.998 * least else waited + 1
        if loss < least:
            best, least = Candidate("mlp", [("classify", mean)], scores, _FLOOR), loss
        if waited == 3:
            break
    if best:
        yield best


def _averaged(model: Any, last: Any, memory: float) -> Any:
    mean = deepcopy(model)
    del mean._optimizer, mean._random_state
    mean.random_state = None
    for name in ("coefs_", "intercepts_"):
        pairs = zip(getattr(model, name), getattr(last or model, name), strict=True)
        setattr(
            mean, name, [(1 - memory) * new.astype(np.float64) + memory * old for new, old in pairs]
        )
    return mean


def linear_svc(x: Any, lesson: Lesson) -> Candidate:
    """For n-grams."""
    blank = LinearSVC(dual=True, tol=0.1, max_iter=100, random_state=lesson.seed)
    strengths = (0.1, 0.5) if lesson.is_small or lesson.n_classes < 10 else (0.4,)
    options = [clone(blank).set_params(C=strength) for strength in strengths]
    candidate = _validated("linear_svc", options, x, lesson, 0.0)
    model = candidate.steps[0][1]
    # By columns, so that a text reads only the coefficients of its own n-grams.
    model.coef_ = sparse.csc_matrix(model.coef_ * (np.abs(model.coef_) > _LEAST_COEFFICIENT))
    return candidate


def naive_bayes(x: Any, lesson: Lesson) -> Candidate:
    """For n-grams. It orders the unlikely classes, which a margin leaves all alike."""
    options = [_SparseBayes(smoothing) for smoothing in (0.01, 0.05, 0.3)]
    candidate = _validated("naive_bayes", options, x, lesson, 0.0)
    model = LogisticRegression()
    vars(model).update({k: v for k, v in vars(candidate.steps[0][1]).items() if k.endswith("_")})
    return replace(candidate, steps=[("classify", model)])


class _SparseBayes(LinearClassifierMixin, BaseEstimator):
    """Multinomial naive Bayes with classes scaled to one total, which keeps it sparse."""

    def __init__(self, smoothing: float) -> None:
        self.smoothing = smoothing

    def fit(self, x: Any, y: Ints, sample_weight: Floats | None) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        counts = sparse.csr_matrix((weights, (codes, np.arange(len(y))))) @ x
        # Numbers beside the text are no counts.
        counts = counts @ sparse.diags(1.0 * (x.min(axis=0).toarray()[0] >= 0))
        counts = normalize(counts, "l1") * (counts.sum() / len(self.classes_))
        logs = (counts / self.smoothing).log1p()
        self.coef_ = sparse.csc_matrix(logs[1] - logs[0] if len(self.classes_) == 2 else logs)
        self.intercept_, self.n_features_in_ = np.zeros(self.coef_.shape[0]), x.shape[1]
        return self


def _validated(name: str, options: list[Any], x: Any, lesson: Lesson, floor: float) -> Candidate:
    """The best of `options` on the first hold-out, with its scores of all the judged rows."""
    weighted = np.ptp(lesson.weights) > 0

    def fit(blank: Any, rows: Bools) -> Any:
        weights = lesson.weights[rows] if weighted else None
        return clone(blank).fit(x[rows], lesson.labels[rows], sample_weight=weights)

    def attempt(blank: Any, held: Bools) -> tuple[Any, Floats]:
        if not held.any() or np.ptp(lesson.labels[~held]) == 0:
            return blank, np.zeros((held.sum(), lesson.n_classes))
        model = fit(blank, ~held)
        known = scores_of(model, x[held], floor)
        # A class that the fit lacked is as unlikely as the row's least likely one.
        scores = np.repeat(known.min(axis=1, keepdims=True), lesson.n_classes, axis=1)
        scores[:, model.classes_] = known
        return model, scores

    folds = lesson.deal(INNER_FOLDS)
    first = folds == 0 if lesson.is_small else lesson.judged
    model, scores = min(
        (attempt(blank, first) for blank in options),
        key=lambda tried: tempered_loss(tried[1], lesson.labels[first], lesson.weights[first]),
    )
    if lesson.is_small:
        parts = [scores, *(attempt(model, folds == k)[1] for k in range(1, INNER_FOLDS))]
        scores = np.empty((len(lesson), lesson.n_classes))
        scores[np.argsort(folds, kind="stable")] = np.concatenate(parts)
    if len(lesson) < _MANY_ROWS or sparse.issparse(x):
        model = fit(model, np.ones(len(lesson), bool))
    return Candidate(name, [("classify", model)], scores, floor)
