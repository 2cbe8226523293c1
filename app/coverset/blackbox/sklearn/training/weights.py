"""Handing sample weights to a model's classifier."""

from typing import Any

from sklearn.base import is_classifier
from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from coverset.arrays import Floats
from coverset.errors import InvalidInput

# These hand `sample_weight` on without naming it.
_FORWARDERS = ("VotingClassifier", "StackingClassifier")


def weight_arguments(model: Any, weights: Floats | None) -> dict[str, Floats]:
    """The arguments of `model.fit` by which the weights reach its classifier."""
    return {} if weights is None else {_argument(model): weights}


def _argument(model: Any) -> str:
    if isinstance(model, BaseSearchCV):
        return _argument(model.estimator)
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        return f"{name}__{_argument(last)}"
    # A wrapper may drop the weights in silence if a classifier inside it takes none.
    for part in [model, *filter(_is_classifier, model.get_params().values())]:
        if not (has_fit_parameter(part, "sample_weight") or type(part).__name__ in _FORWARDERS):
            inside = "" if part is model else f" inside {type(model).__name__}"
            raise InvalidInput(
                f"{type(part).__name__}{inside} takes no sample weights. Refit without "
                "weights, or with another `estimator`."
            )
    return "sample_weight"


def _is_classifier(value: Any) -> bool:
    return hasattr(value, "fit") and not isinstance(value, type) and is_classifier(value)
