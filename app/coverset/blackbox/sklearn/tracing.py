"""Follow each input column through a fitted model, to the steps that read it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import (
    BaggingClassifier,
    HistGradientBoostingClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.feature_selection import SelectorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, TargetEncoder
from sklearn.semi_supervised import SelfTrainingClassifier

from coverset.blackbox.boosters import booster_categories, booster_names, library_of
from coverset.blackbox.sklearn.inputs import NUMBER, UNREAD, Dtype, Form, InputFormat, Slot
from coverset.blackbox.sklearn.steps import Blend, Ngrams
from coverset.errors import IncompatibleModel, quote

# For each column at some point in a model, the input column whose values it still holds.
Origins = list[int | None]

_VECTORIZERS = (CountVectorizer, HashingVectorizer, Ngrams)
_MULTICLASS = OneVsRestClassifier | OneVsOneClassifier | OutputCodeClassifier
_RESHAPES = (None, np.ravel, np.reshape, np.squeeze)


@dataclass
class Use:
    """What a model does with one input column."""

    readers: list[int] = field(default_factory=list)
    # The categories of each encoder that reads it, without the missing one.
    encodings: list[list[Any]] = field(default_factory=list)
    text: bool = False
    # Some of the words that a vectorizer knows.
    words: list[str] = field(default_factory=list)
    dtype: Dtype = "float64"
    # Whether a step needs it as a pandas categorical.
    categorical: bool = False
    marker: tuple[Any, ...] = ()
    # A value that the model met in training, or one near those.
    typical: Any = None

    @property
    def categories(self) -> list[Any]:
        return list(dict.fromkeys(value for known in self.encodings for value in known))

    @property
    def slot(self) -> Slot:
        if not self.readers:
            return UNREAD
        if self.categorical:
            return Slot("category", levels=tuple(self.categories))
        if self.dtype == "float64" and not self.marker:
            return NUMBER
        return Slot(self.dtype, self.marker)


def members_of(model: Any) -> list[Any]:
    """The fitted models to which `model` hands its input unchanged."""
    if isinstance(model, FrozenEstimator):
        return [model.estimator]
    if isinstance(model, Blend):
        return list(model.members)
    if isinstance(model, CalibratedClassifierCV):
        return [pair.estimator for pair in model.calibrated_classifiers_]
    if isinstance(model, VotingClassifier | StackingClassifier | _MULTICLASS):
        return list(model.estimators_)
    if isinstance(
        model, SelfTrainingClassifier | TunedThresholdClassifierCV | FixedThresholdClassifier
    ):
        return [getattr(model, "estimator_", model.estimator)]
    return [model.best_estimator_] if hasattr(model, "cv_results_") and model.refit else []


def trace(model: Any) -> tuple[InputFormat, list[Use]]:
    """The input that a fitted model takes, and what it does with each column."""
    entry = _entry(model)
    form: Form
    names: tuple[str, ...] | None = None
    if isinstance(entry, _VECTORIZERS):
        form, width = "documents", 1
    elif isinstance(entry, DictVectorizer):
        names = tuple(dict.fromkeys(n.split(entry.separator)[0] for n in entry.feature_names_))
        form, width = "dicts", len(names)
    else:
        names = _names(entry)
        form, width = "frame" if names else "array", entry.n_features_in_
    uses = [Use() for _ in range(width)]
    if form == "dicts":
        _read_dicts(entry, dict(zip(names or (), uses, strict=True)))
    else:
        _Tracer(uses).follow(model, list(range(width)))
    slots = tuple(use.slot for use in uses)
    if any(slot.dtype == "category" for slot in slots):
        form = "frame"
    return InputFormat(form, slots, names), uses


def input_width(model: Any) -> int:
    """The number of columns, where the model states it; found without listing them."""
    return int(getattr(_entry(model), "n_features_in_", 1))


def _entry(model: Any) -> Any:
    """The first step that knows the model's input."""
    if isinstance(model, Pipeline):
        steps = [step for _, step in model.steps if step not in (None, "passthrough")]
        return next(filter(_knows_input, map(_entry, steps)), model)
    if isinstance(model, FeatureUnion):
        inner = [step for _, step in model.transformer_list if not isinstance(step, str)]
    else:
        inner = members_of(model)
    entry = next(filter(_knows_input, map(_entry, inner)), model)
    # Some wrappers hand their members an array, whatever they were given.
    return model if "feature_names_in_" in vars(model) and library_of(entry) is None else entry


def _knows_input(step: Any) -> bool:
    return isinstance(step, (*_VECTORIZERS, DictVectorizer)) or hasattr(step, "n_features_in_")


def _names(entry: Any) -> tuple[str, ...] | None:
    names = booster_names(entry) if library_of(entry) else getattr(entry, "feature_names_in_", None)
    return None if names is None else tuple(map(str, names))


def _read_dicts(vectorizer: Any, uses: dict[str, Use]) -> None:
    for feature in vectorizer.feature_names_:
        name, separator, value = feature.partition(vectorizer.separator)
        use = uses[name]
        use.readers = [id(vectorizer)]
        if separator:
            use.dtype = "object"
            use.encodings = use.encodings or [[]]
            use.encodings[0].append(value)


class _Tracer:
    def __init__(self, uses: list[Use]) -> None:
        self._uses = uses

    def follow(self, step: Any, origins: Origins) -> Origins:
        """Note what `step` reads. Its output's origins; empty once none is known."""
        if step is None or step == "passthrough":
            return origins
        if step == "drop" or all(at is None for at in origins):
            return []
        if isinstance(step, Pipeline):
            for _, inner in step.steps:
                origins = self.follow(inner, origins)
            return origins
        if isinstance(step, ColumnTransformer):
            return self._split(step, origins)
        if isinstance(step, FunctionTransformer) and step.func in _RESHAPES:
            return origins
        if isinstance(step, FeatureUnion):
            for _, inner in step.transformer_list:
                self._read(step, self.follow(inner, origins))
            return []
        if isinstance(step, BaggingClassifier):
            self._read(step, origins)
            for inner, columns in zip(step.estimators_, step.estimators_features_, strict=True):
                self.follow(inner, _pick(origins, columns))
            return []
        if members := members_of(step):
            if getattr(step, "passthrough", False):
                self._read(step, origins)
            outputs = [self.follow(member, origins) for member in members]
            return outputs[0]
        return self._leaf(step, origins)

    def _split(self, step: Any, origins: Origins) -> Origins:
        output: Origins = [None] * max(span.stop for span in step.output_indices_.values())
        for name, inner, _ in step.transformers_:
            passed = self.follow(inner, _pick(origins, step._transformer_to_input_indices[name]))
            span = step.output_indices_[name]
            for position, origin in zip(range(span.start, span.stop), passed, strict=False):
                output[position] = origin
        return output

    def _read(self, step: Any, origins: Origins) -> list[tuple[int, Use]]:
        uses = [(at, self._uses[origin]) for at, origin in enumerate(origins) if origin is not None]
        for _, use in uses:
            use.readers.append(id(step))
        return uses

    def _leaf(self, step: Any, origins: Origins) -> Origins:
        uses = self._read(step, origins)
        if isinstance(step, SimpleImputer):
            return _impute(step, origins, uses)
        if isinstance(step, SelectorMixin):
            return _pick(origins, step.get_support(indices=True))
        if isinstance(step, OneHotEncoder | OrdinalEncoder | TargetEncoder):
            for at, use in uses:
                _encode(use, step.categories_[at])
        elif isinstance(step, _VECTORIZERS):
            for _, use in uses:
                use.text, use.dtype = True, "object"
                use.words = [str(word) for word in islice(getattr(step, "vocabulary_", ()), 40)]
        elif isinstance(step, HistGradientBoostingClassifier) and step._preprocessor is not None:
            self.follow(step._preprocessor, origins)
            if isinstance(step.categorical_features, str):
                for at, use in uses:
                    use.categorical |= bool(step.is_categorical_[at])
        elif library_of(step):
            categories = booster_categories(step)
            for at, use in uses:
                if at in categories:
                    use.encodings.append(categories[at])
                    use.categorical = True
        else:
            _note_typical(step, uses)
        return []


def _pick(origins: Origins, positions: Sequence[int]) -> Origins:
    return [origins[at] if at < len(origins) else None for at in positions]


def _impute(imputer: Any, origins: Origins, uses: list[tuple[int, Use]]) -> Origins:
    marker = imputer.missing_values
    takes_objects = imputer.statistics_.dtype == object and imputer._fit_dtype.kind == "O"
    for at, use in uses:
        use.typical = imputer.statistics_[at]
        if takes_objects and imputer.strategy in ("most_frequent", "constant"):
            use.dtype = "object"
        if marker is None or not pd.isna(marker):
            use.marker = (marker,)
            use.dtype = use.dtype if isinstance(marker, Real) else "object"
    kept = imputer.keep_empty_features | ~pd.isna(imputer.statistics_)
    return _pick(origins, np.flatnonzero(kept).tolist())


def _encode(use: Use, categories: Any) -> None:
    blank = pd.isna(categories)
    known = categories[~blank]
    if categories.dtype == np.float32:
        # Callers send the decimals that they see, not those decimals rounded to 32 bits.
        use.encodings.append([float(str(value)) for value in known])
        use.dtype = "float32"
        return
    values = [value.item() if isinstance(value, np.generic) else value for value in known]
    if categories.dtype.kind in "mM" or not all(isinstance(v, str | Real) for v in values):
        raise IncompatibleModel(
            f"The model has categories such as {quote(known[0])}, which are neither strings nor "
            "numbers. Fit it on their text instead."
        )
    use.encodings.append(values)
    if categories.dtype.kind in "OU":
        use.dtype = "object"
        markers = list(categories[blank])
        if markers and not any(isinstance(marker, float) for marker in markers):
            use.marker = (markers[0],)


def _note_typical(step: Any, uses: list[tuple[int, Use]]) -> None:
    for name in ("mean_", "center_", "data_max_", "_fit_X"):
        values = vars(step).get(name)
        if isinstance(values, np.ndarray) and values.ndim:
            row = values if values.ndim == 1 else values[0]
            for at, use in uses:
                use.typical = row[at] if use.typical is None and at < len(row) else use.typical
            return
