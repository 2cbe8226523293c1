"""A temperature for a named estimator, where that shrinks its sets."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.utils import _safe_indexing

from coverset.arrays import Bools, Floats, Ints
from coverset.blackbox.sklearn.auto.blending import FLOORS, fit_weights
from coverset.blackbox.sklearn.auto.lesson import Lesson
from coverset.blackbox.sklearn.auto.trial_sets import mean_size
from coverset.blackbox.sklearn.steps import Blend

_LEAST_ROWS = 150
_MOST_JUDGED = 3000
_LEAST_VOTERS = 8
_LEAST_GAIN = 0.02


def tempered(pipeline: Any, fit_on: Callable[[Bools], Any], given: Any, lesson: Lesson) -> Any:
    """The fitted `pipeline`, or a `Blend` of it alone. `fit_on` fits another on some rows."""
    if len(lesson) < _LEAST_ROWS:
        return pipeline
    rows, probabilities = _out_of_bag(pipeline, given, lesson) or _held_out(fit_on, given, lesson)
    if len(rows) < _LEAST_ROWS // 6:
        return pipeline
    labels, weights = lesson.labels[rows], lesson.weights[rows]
    fits = {f: fit_weights([np.log(probabilities + f)], labels, weights) for f in (1e-12, *FLOORS)}
    floor = min(fits, key=lambda floor: fits[floor][1])
    power = fits[floor][0]
    calibrated = softmax(power * np.log(probabilities + floor), axis=1)
    if mean_size(calibrated, labels) > (1 - _LEAST_GAIN) * mean_size(probabilities, labels):
        return pipeline
    return Blend([pipeline], power, [floor]).adopt(given, pipeline.classes_)


def _out_of_bag(pipeline: Any, given: Any, lesson: Lesson) -> tuple[Ints, Floats] | None:
    """Votes of the trees that saw no row of a bundle, which saves a forest a second fit."""
    forest = pipeline[-1]
    if not getattr(forest, "bootstrap", False):
        return None
    rows = np.random.default_rng(lesson.seed).permutation(len(lesson))[:_MOST_JUDGED]
    x = _safe_indexing(given, rows)
    x = (pipeline[:-1].transform(x) if len(pipeline) > 1 else x).astype(np.float32)
    votes = np.zeros((len(rows), lesson.n_classes))
    for tree, drawn in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        unseen = (
            np.bincount(lesson.bundles[drawn], minlength=len(lesson))[lesson.bundles[rows]] == 0
        )
        votes += tree.predict_proba(x, check_input=False) * unseen[:, None]
    voters = votes.sum(axis=1)
    enough = voters >= min(_LEAST_VOTERS, len(forest.estimators_) / 12)
    return (rows[enough], votes[enough] / voters[enough, None]) if enough.mean() > 0.6 else None


def _held_out(fit_on: Callable[[Bools], Any], given: Any, lesson: Lesson) -> tuple[Ints, Floats]:
    held = lesson.hold_out(max(4, len(lesson) // _MOST_JUDGED))
    rows = np.flatnonzero(held)
    if not len(rows):
        return rows, np.empty((0, lesson.n_classes))
    return rows, fit_on(~held).predict_proba(_safe_indexing(given, rows))
