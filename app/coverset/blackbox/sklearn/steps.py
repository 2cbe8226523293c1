# mypy: allow-subclassing-any
"""The steps of our own in fitted models.

Stored files name this module, these classes and their attributes, so none of them may move or
change its meaning.
"""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin, clone, is_regressor
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.utils.validation import validate_data

from coverset.arrays import Floats

# The seconds in a step, and the steps in a cycle: twelfths of a year, weekdays and hours.
CYCLES = ((2_629_746, 12), (86_400, 7), (3_600, 24))
# Keeps `levelled` finite for a row of equal scores.
LEVEL_FLOOR = 0.01

_COUNTS = {"n_features": 2**30, "alternate_sign": False, "norm": None, "strip_accents": "unicode"}
# Each hasher, and how many of a text's characters it reads.
_HASHERS = {
    "words": (HashingVectorizer(token_pattern=r"\w+", ngram_range=(1, 2), **_COUNTS), 20_000),
    "characters": (HashingVectorizer(analyzer="char_wb", ngram_range=(2, 5), **_COUNTS), 500),
}


class Blend(ClassifierMixin, BaseEstimator):
    """softmax(bias + gain * levelled(the sum of weight * scores)), over one pipeline or more.

    With a positive floor, a member's scores are log(probabilities + floor). With a floor of 0,
    they are its `decision_function`, or a regressor's predictions of the one-hot label.
    """

    def __init__(
        self,
        members: list[Any],
        weights: Any,
        floors: Any,
        bias: Any = 0.0,
        levelling: float = 0.0,
        gain: float = 1.0,
    ) -> None:
        self.members = members
        self.weights = weights
        self.floors = floors
        self.bias = bias
        self.levelling = levelling
        self.gain = gain

    def fit(self, x: Any, y: Any) -> Self:
        """Fit the members again, under the same weights."""
        self.classes_ = np.unique(y)
        one_hot = 1.0 * (np.asarray(y)[:, None] == self.classes_)
        self.members = [clone(m).fit(x, one_hot if is_regressor(m) else y) for m in self.members]
        return self.adopt(x, self.classes_)

    def adopt(self, x: Any, classes: NDArray[Any]) -> Self:
        """Take the members as already fitted, on rows like these."""
        validate_data(self, x, skip_check_array=True)
        self.classes_ = classes
        return self

    def predict_proba(self, x: Any) -> Floats:
        total: Any = 0.0
        prepared = {}
        for member, weight, floor in zip(self.members, self.weights, self.floors, strict=True):
            *steps, learner = (step for _, step in member.steps)
            given, path = x, []
            # Members share their first steps.
            for step in steps:
                path.append(id(step))
                if tuple(path) not in prepared:
                    prepared[tuple(path)] = step.transform(given)
                given = prepared[tuple(path)]
            total = total + weight * scores_of(learner, given, floor)
        total = levelled(total, self.levelling)
        return np.asarray(softmax(self.bias + self.gain * total, axis=1))

    def predict(self, x: Any) -> Any:
        return self.classes_[self.predict_proba(x).argmax(axis=1)]


def levelled(scores: Floats, power: float) -> Floats:
    """Each row over a power of its own spread: a temperature for each row."""
    if not power:
        return scores
    centred = scores - scores.mean(axis=1, keepdims=True)
    return np.asarray(centred * (centred.var(axis=1, keepdims=True) + LEVEL_FLOOR) ** (-power / 2))


def scores_of(learner: Any, x: Any, floor: float) -> Floats:
    if floor:
        return np.asarray(np.log(learner.predict_proba(x) + floor))
    scores: Floats = learner.predict(x) if is_regressor(learner) else learner.decision_function(x)
    return np.column_stack([np.zeros(len(scores)), scores]) if scores.ndim == 1 else scores


class Calendar(TransformerMixin, BaseEstimator):
    """Seconds since 1970 to the step of each cycle: all columns' seasons, weekdays, then hours."""

    def fit(self, x: Any, y: Any = None) -> Self:
        validate_data(self, x, skip_check_array=True)
        return self

    def transform(self, x: Any) -> Floats:
        seconds = np.asarray(x, np.float64)
        return np.hstack([np.floor(seconds / step) % count for step, count in CYCLES])


class Ngrams(TransformerMixin, BaseEstimator):
    """TF-IDF of one column's commonest n-grams, of `words` or `characters`. Missing is empty.

    The n-grams are kept as hashes, since skops takes seconds over a vocabulary's dictionary.
    """

    def __init__(self, unit: str, most: int) -> None:
        self.unit = unit
        self.most = most

    def fit(self, texts: Any, y: Any = None) -> Self:
        self.fit_transform(texts)
        return self

    def fit_transform(self, texts: Any, y: Any = None) -> Any:
        counts = self._count(texts)
        # Hash 0 is always listed, so that a column of empty texts has a feature.
        hashes, rows = np.unique(np.append(counts.indices, 0), return_counts=True)
        kept = np.sort(np.argsort(-rows, kind="stable")[: self.most])
        self.hashes_ = hashes[kept]
        self.idf_ = 1 + np.log((1 + counts.shape[0]) / (1 + rows[kept]))
        return self._weigh(counts)

    def transform(self, texts: Any) -> Any:
        return self._weigh(self._count(texts))

    def _count(self, texts: Any) -> Any:
        hasher, longest = _HASHERS[self.unit]
        return hasher.transform([text[:longest] if isinstance(text, str) else "" for text in texts])

    def _weigh(self, counts: Any) -> Any:
        n_rows = counts.shape[0]
        columns = np.searchsorted(self.hashes_, counts.indices) % len(self.hashes_)
        known = self.hashes_[columns] == counts.indices
        rows = np.repeat(np.arange(n_rows, dtype=np.int32), np.diff(counts.indptr))[known]
        columns = columns[known].astype(np.int32)
        values = (1 + np.log(counts.data[known])) * self.idf_[columns]
        values /= np.sqrt(np.bincount(rows, values**2, n_rows))[rows]
        return sparse.csr_matrix((values, (rows, columns)), (n_rows, len(self.hashes_)))
