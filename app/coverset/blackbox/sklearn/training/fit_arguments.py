"""What a fitted model records of the arguments to its `fit`, which `clone` would drop."""

from collections.abc import Sequence
from typing import Any

from sklearn.base import clone
from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import Pipeline

from coverset.blackbox.boosters.wrappers import drop_lightgbm_settings, library_of

_XGBOOST_DEFAULT_ROUNDS = 100


def keep_fit_arguments(blank: Any, fitted: Any, columns: Sequence[str]) -> list[str]:
    """Turn them into settings of `blank`, a clone of `fitted`, whose input is `columns`.

    Returns the names of LightGBM's categorical features, for `place_categoricals`.
    """
    (_, target), (steps, source) = _split(blank), _split(fitted)
    if type(target) is not type(source):
        return []
    if library_of(source) == "xgboost":
        _keep_xgboost_rounds(target, source.get_booster())
    if library_of(source) != "lightgbm":
        return []
    booster = source.booster_
    if booster.best_iteration > 0:
        drop_lightgbm_settings(target, "num_iterations")
        target.n_estimators = booster.best_iteration
    positions = booster.params.get("categorical_column")
    # Pandas categoricals are known by their dtype, which the input format keeps.
    if booster.pandas_categorical or not isinstance(positions, list):
        return []
    _set_categoricals(target, positions)
    names = _names_after(steps, columns)
    return [names[at] for at in positions] if len(names) == source.n_features_in_ else []


def place_categoricals(
    estimator: Any, categoricals: Sequence[str], columns: Sequence[str], rows: Any, labels: Any
) -> None:
    """Find the features again: an excluded column, or a fold's own one-hot columns, move them."""
    steps, booster = _split(estimator)
    if library_of(booster) != "lightgbm":
        return
    if steps:
        steps = clone(_chain(steps)).fit(rows, labels).named_steps.values()
    if names := _names_after(list(steps), columns):
        _set_categoricals(booster, [at for at, name in enumerate(names) if name in categoricals])


def _keep_xgboost_rounds(target: Any, booster: Any) -> None:
    if (best := booster.attr("best_iteration")) is not None:
        target.n_estimators = int(best) + 1
    elif booster.num_boosted_rounds() > (target.n_estimators or _XGBOOST_DEFAULT_ROUNDS):
        target.n_estimators = booster.num_boosted_rounds()


def _set_categoricals(model: Any, positions: list[int]) -> None:
    drop_lightgbm_settings(model, "categorical_feature")
    if positions:
        model.set_params(categorical_column=positions)


def _split(model: Any) -> tuple[Any, Any]:
    """The transformers and the classifier, through the wrappers that pass `fit` arguments on."""
    if isinstance(model, BaseSearchCV):
        return _split(getattr(model, "best_estimator_", model.estimator))
    if not isinstance(model, Pipeline):
        return [], model
    *steps, last = (step for _, step in model.steps)
    inner, classifier = _split(last)
    return steps + inner, classifier


def _chain(steps: list[Any]) -> Pipeline:
    return Pipeline([(str(position), step) for position, step in enumerate(steps)])


def _names_after(steps: list[Any], columns: Sequence[str]) -> list[str]:
    """What fitted transformers call their output. Empty if one of them cannot say."""
    try:
        return list(map(str, _chain(steps).get_feature_names_out(columns) if steps else columns))
    except (AttributeError, ValueError):
        return []
