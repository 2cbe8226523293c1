"""Try the learners that suit a table, and blend those that help."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, RobustScaler

from coverset.blackbox.sklearn.auto import learners
from coverset.blackbox.sklearn.auto.blending import best_levelling, select, spread
from coverset.blackbox.sklearn.auto.budget import budget
from coverset.blackbox.sklearn.auto.kernel import kernel_ridge
from coverset.blackbox.sklearn.auto.lesson import Candidate, Lesson
from coverset.blackbox.sklearn.auto.trial_sets import softening
from coverset.blackbox.sklearn.steps import Blend, levelled
from coverset.blackbox.sklearn.training.preparation import positions, preparation, zero_for_missing
from coverset.tables.schema import Schema

_MOST_NGRAMS = 100_000
_MOST_COEFFICIENTS = 4_000_000
# In log loss. Reading text makes every request far slower.
_LEAST_GAIN_OF_TEXT = 0.015


def fit_auto(
    schema: Schema, given: Any, lesson: Lesson, classes: NDArray[Any]
) -> tuple[Blend, dict[str, float]]:
    """The blend, and each learner's share in it."""
    readers, others = list(_of_text(schema, given, lesson)), list(_of_table(schema, given, lesson))
    candidates = others + readers
    prior = np.log(np.bincount(lesson.labels, lesson.weights))
    labels, row_weights = lesson.labels[lesson.judged], lesson.weights[lesson.judged]
    kept, weights, loss = select([each.scores for each in candidates], labels, row_weights, prior)
    if readers and others:
        without_text = select([each.scores for each in others], labels, row_weights, prior)
        if without_text[2] < loss + _LEAST_GAIN_OF_TEXT:
            kept, weights, _ = without_text
    chosen = [candidates[at] for at in kept]
    members = [Pipeline(each.steps) for each in chosen]
    total = np.tensordot(weights, [each.scores for each in chosen], 1)
    power, gain, tilt = best_levelling(total, labels, row_weights, prior)
    gain *= softening(gain * levelled(total, power), tilt * prior, labels)
    blend = Blend(members, weights, [each.floor for each in chosen], tilt * prior, power, gain)
    say = weights * [spread(each.scores) for each in chosen] + 1e-12
    shares = zip((each.name for each in chosen), (say / say.sum()).tolist(), strict=True)
    return blend.adopt(given, classes), dict(shares)


def _after(steps: list[Any], *found: Candidate) -> list[Candidate]:
    return [replace(each, steps=[*steps, *each.steps]) for each in found]


def _of_text(schema: Schema, given: Any, lesson: Lesson) -> Iterator[Candidate]:
    if positions(schema, "text"):
        ngrams = min(_MOST_NGRAMS, _MOST_COEFFICIENTS // lesson.n_classes)
        steps, x = _prepared(preparation(schema, _squashing(), ngrams, sparse=True), given)
        yield from _after(steps, learners.linear_svc(x, lesson), learners.naive_bayes(x, lesson))


def _of_table(schema: Schema, given: Any, lesson: Lesson) -> Iterator[Candidate]:
    if not positions(schema, "number", "category", "date"):
        return
    steps, x = _prepared(preparation(schema, []), given)
    seconds = budget(x, lesson)
    forest = learners.extra_trees(x, lesson, 0.3 * seconds)
    yield from _after(steps, forest, *learners.gradient_boosting(x, lesson, 0.2 * seconds))
    steps, x = _prepared(preparation(schema, _squashing()), given)
    yield from _after(
        steps,
        *learners.logistic_regression(x, lesson),
        *kernel_ridge(x, lesson, forest.steps[-1][1], 0.15 * seconds),
        *learners.mlp(x, lesson, 0.25 * seconds),
    )


def _squashing() -> list[tuple[str, Any]]:
    """Nearly linear over a column's usual values, and bounded, so that no outlier dominates."""
    return [
        ("scale", RobustScaler(quantile_range=(2, 98))),
        ("squash", FunctionTransformer(np.tanh)),
        ("impute", zero_for_missing(flagged=True)),
    ]


def _prepared(steps: list[Any], given: Any) -> tuple[list[Any], Any]:
    return steps, Pipeline(steps).fit_transform(given) if steps else given
