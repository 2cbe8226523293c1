"""Follow each input column through a fitted model, to the steps that read it."""

from collections.abc import Sequence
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

from coverset.blackbox.boosters.native import NativeModel
from coverset.blackbox.boosters.wrappers import booster_categories, booster_names, library_of
from coverset.blackbox.sklearn.foreign.steps import is_foreign, read_foreign
from coverset.blackbox.sklearn.foreign.trials import find_input
from coverset.blackbox.sklearn.inputs import Form, InputFormat
from coverset.blackbox.sklearn.steps import Blend, Ngrams
from coverset.blackbox.sklearn.uses import Origins, Use, encode
from coverset.export import parts

# Set on a refitted model: the columns that it got as integers or booleans. They came as objects,
# so its own record says nothing of that.
_DTYPES_ATTRIBUTE = "coverset_dtypes_"

_VECTORIZERS = (CountVectorizer, HashingVectorizer, Ngrams)
_MULTICLASS = OneVsRestClassifier | OneVsOneClassifier | OutputCodeClassifier
_RESHAPES = (None, np.ravel, np.reshape, np.squeeze)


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
        _Tracer(uses, names).follow(model, list(range(width)))
    for at, dtype in getattr(model, "__dict__", {}).get(_DTYPES_ATTRIBUTE, ()):
        uses[at].text, uses[at].dtype = False, dtype
    _give_examples(model, dict(zip(names or (), uses, strict=False)))
    slots = tuple(use.slot for use in uses)
    if any(slot.dtype == "category" for slot in slots):
        form = "frame"
    return InputFormat(form, slots, names), uses


def note_dtypes(model: Any, fitted_on: InputFormat) -> None:
    dtypes = enumerate(slot.dtype for slot in fitted_on.slots)
    if exact := [(at, dtype) for at, dtype in dtypes if dtype in ("integer", "boolean")]:
        setattr(model, _DTYPES_ATTRIBUTE, exact)


def _give_examples(model: Any, uses: dict[str, Use]) -> None:
    """Text that another package's step tidies may reach an encoder that refuses made-up words."""
    texts = {name: use for name, use in uses.items() if use.text and not use.words}
    for step in parts(model) if texts else ():
        if isinstance(step, OneHotEncoder | OrdinalEncoder) and step.handle_unknown == "error":
            for at, name in enumerate(getattr(step, "feature_names_in_", ())):
                if name in texts and isinstance(known := step.categories_[at][0], str):
                    texts[name].only_form = texts[name].only_form or known


def input_width(model: Any) -> int:
    """The number of columns, where the model states it; found without listing them."""
    return int(getattr(_entry(model), "n_features_in_", 1))


def _entry(model: Any) -> Any:
    """The first step that knows the model's input."""
    if isinstance(model, Pipeline):
        steps = [step for _, step in model.steps if step not in (None, "passthrough")]
        entries = list(map(_entry, steps))
        at = next((at for at, entry in enumerate(entries) if _knows_input(entry)), None)
        if at is None:
            return model
        if any(map(is_foreign, steps[:at])) and hasattr(entries[at], "n_features_in_"):
            return find_input(steps[:at], _names(entries[at]), entries[at].n_features_in_)
        return entries[at]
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
    def __init__(self, uses: list[Use], names: Sequence[str] | None) -> None:
        self._uses = uses
        self._names: Sequence[str | None] = names or [None] * len(uses)

    def follow(self, step: Any, origins: Origins) -> Origins:
        """Note what `step` reads. Its output's origins; empty once none is known."""
        # A sampler acts only in a fit.
        if step is None or step == "passthrough" or _is_sampler(step):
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
                encode(use, step.categories_[at])
        elif isinstance(step, _VECTORIZERS):
            for _, use in uses:
                use.take_text()
                use.words = [str(word) for word in islice(getattr(step, "vocabulary_", ()), 40)]
        elif isinstance(step, HistGradientBoostingClassifier) and step._preprocessor is not None:
            self.follow(step._preprocessor, origins)
            if isinstance(step.categorical_features, str):
                for at, use in uses:
                    use.categorical |= bool(step.is_categorical_[at])
        elif (native := isinstance(step, NativeModel)) or library_of(step):
            categories = step.categories_ if native else booster_categories(step)
            strings = step.string_columns if native else ()
            for at, use in uses:
                if at in categories:
                    use.encodings.append(categories[at])
                    use.categorical = True
                elif at in strings:
                    use.take_text()
        elif is_foreign(step):
            names = [None if at is None else self._names[at] for at in origins]
            return _pick(origins, read_foreign(step, names, dict(uses)))
        else:
            _note_typical(step, uses)
        return []


def _is_sampler(step: Any) -> bool:
    return hasattr(step, "fit_resample") and not isinstance(step, Pipeline)


def _pick(origins: Origins, positions: Sequence[int | None]) -> Origins:
    return [origins[at] if at is not None and at < len(origins) else None for at in positions]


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


def _note_typical(step: Any, uses: list[tuple[int, Use]]) -> None:
    for name in ("mean_", "center_", "data_max_", "_fit_X"):
        values = vars(step).get(name)
        if isinstance(values, np.ndarray) and values.ndim:
            row = values if values.ndim == 1 else values[0]
            for at, use in uses:
                use.typical = row[at] if use.typical is None and at < len(row) else use.typical
            return
