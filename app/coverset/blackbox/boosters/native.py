"""A booster's own file behind scikit-learn's interface, to be stored and refitted as any model.

Stored models name the subclasses and their attributes, so those are a stored format.
"""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin

from coverset.arrays import Floats, Ints
from coverset.blackbox.boosters.formats import require
from coverset.blackbox.declaration import named_classes
from coverset.errors import IncompatibleModel, quote
from coverset.tables.schema import Label, spell

# From rows to the probability of each class, or of the second of two.
Predict = Callable[[Any], Any]


class NativeModel(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """`settings` and the order of `labels` are what the file records of its training.

    `lacking` says why that is too little for a refit.
    """

    library: ClassVar[str]

    file_: bytes
    # The names of the categories that the file knows by their codes, for each column's position.
    categories_: dict[int, list[Any]]

    def __init__(
        self,
        settings: dict[str, Any] | None = None,
        labels: Sequence[Label] = (),
        lacking: str | None = None,
    ) -> None:
        self.settings = settings
        self.labels = labels
        self.lacking = lacking

    @classmethod
    def read(cls, data: bytes, classes: Sequence[Label] | None) -> Self:
        """The model in an uploaded file."""
        raise NotImplementedError

    def _load(self) -> Predict:
        """Check `file_`, and hand it to the library."""
        raise NotImplementedError

    def _train(self, rows: Any, codes: Ints, weights: Floats | None) -> bytes:
        raise NotImplementedError

    @property
    def string_columns(self) -> list[int]:
        """Those that take strings of which the file has no list."""
        return []

    def open(self) -> None:
        require(self.library)
        self._predict = self._load()

    def fit(self, rows: Any, labels: Any, sample_weight: Floats | None = None) -> Self:
        found, codes = np.unique(labels, return_inverse=True)
        # Settings such as the positive class's weight depend on the original order.
        ranks = {spell(label): rank for rank, label in enumerate(self.labels)}
        order = np.argsort([ranks.get(spell(each), len(ranks)) for each in found.tolist()])
        self.classes_ = found[order]
        frame = pd.DataFrame(rows)
        named = all(isinstance(name, str) for name in frame.columns)
        self._note_columns(list(frame.columns) if named else None, frame.shape[1])
        self.categories_ = {
            at: dtype.categories.tolist()
            for at, dtype in enumerate(frame.dtypes)
            if isinstance(dtype, pd.CategoricalDtype)
        }
        self.file_ = self._train(rows, np.argsort(order)[codes], sample_weight)
        self.open()
        return self

    def predict_proba(self, rows: Any) -> Floats:
        answer = np.asarray(self._predict(rows), dtype=np.float64).reshape(len(rows), -1)
        return np.hstack([1 - answer, answer]) if answer.shape[1] == 1 else answer

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_predict"}

    def _note_columns(self, names: Sequence[str] | None, width: int) -> None:
        self.n_features_in_ = width
        numbered = ([f"{prefix}{at}" for at in range(width)] for prefix in ("", "Column_"))
        if names and list(names) not in numbered:
            if len(set(names)) != width:
                raise IncompatibleModel("The model's columns do not each have a name of their own.")
            self.feature_names_in_ = np.array(names, dtype=object)

    def _note_classes(self, own: Sequence[Label], given: Sequence[Label] | None) -> None:
        self.labels = named_classes(own, given)
        self.classes_ = np.array(self.labels, dtype=object)

    def _numbers(self, rows: Any) -> Floats:
        """The rows with codes for categories. An unseen one is missing."""
        if not self.categories_:
            return np.asarray(rows, dtype=np.float64)
        numbers = np.empty(rows.shape)
        for at, (_, cells) in enumerate(rows.items()):
            if at in self.categories_:
                codes = cells.cat.set_categories(self.categories_[at]).cat.codes
                cells = codes.where(codes >= 0)
            numbers[:, at] = cells
        return numbers


def no_classifier(objective: str) -> IncompatibleModel:
    return IncompatibleModel(
        f"The model's objective is {quote(objective)}, so its outputs are not the probabilities of "
        "one label for each row. Serve a classifier with an objective of your own through "
        "`coverset wrap`."
    )
