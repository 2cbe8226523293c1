"""The named estimators, and the parameters that each accepts. Imports no scikit-learn."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from coverset.errors import InvalidInput, quote
from coverset.settings import Limits

AUTO = "auto"
_MOST_LAYERS = 32

Count = Annotated[int, Field(ge=1, lt=2**31)]
AtLeastTwo = Annotated[int, Field(ge=2, lt=2**31)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(gt=0, le=1)]
Weighting = Literal["balanced"] | None


@dataclass(frozen=True)
class Recipe:
    name: str
    params: dict[str, Any] = field(default_factory=dict)


class _Params(BaseModel):
    """Parameters under scikit-learn's names, with our defaults."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, defer_build=True)

    random_state: Annotated[int, Field(ge=0, lt=2**32)] | None = None


class _Named(_Params):
    # Ours: whether a fold may add a temperature.
    calibrate: bool = True


class _LogisticRegression(_Named):
    C: Positive = 1.0
    l1_ratio: Annotated[float, Field(ge=0, le=1)] = 0.0
    max_iter: Count = 1000
    tol: Positive = 1e-4
    fit_intercept: bool = True
    class_weight: Weighting = None


class _Forest(_Named):
    n_estimators: Count = 100
    criterion: Literal["gini", "entropy", "log_loss"] = "gini"
    max_depth: Count | None = None
    max_leaf_nodes: AtLeastTwo | None = None
    min_samples_split: AtLeastTwo = 2
    min_samples_leaf: Count = 1
    max_features: Literal["sqrt", "log2"] | Count | Share | None = "sqrt"
    bootstrap: bool = True
    class_weight: Literal["balanced", "balanced_subsample"] | None = None


class _ExtraTrees(_Forest):
    bootstrap: bool = False


class _GradientBoosting(_Named):
    max_iter: Count = 100
    learning_rate: Positive = 0.1
    max_depth: Count | None = None
    max_leaf_nodes: AtLeastTwo | None = 31
    min_samples_leaf: Count = 20
    l2_regularization: NonNegative = 0.0
    max_features: Share = 1.0
    max_bins: Annotated[int, Field(ge=2, le=255)] = 255
    early_stopping: Literal["auto"] | bool = "auto"
    class_weight: Weighting = None


class _Svc(_Named):
    C: Positive = 1.0
    kernel: Literal["rbf", "linear", "poly", "sigmoid"] = "rbf"
    gamma: Literal["scale", "auto"] | Positive = "scale"
    degree: Annotated[int, Field(ge=1, le=10)] = 3
    coef0: float = 0.0
    tol: Positive = 1e-3
    class_weight: Weighting = None


class _Mlp(_Named):
    hidden_layer_sizes: (
        Count | Annotated[list[Count], Field(min_length=1, max_length=_MOST_LAYERS, strict=False)]
    ) = 100
    activation: Literal["relu", "tanh", "logistic", "identity"] = "relu"
    solver: Literal["adam", "sgd", "lbfgs"] = "adam"
    alpha: NonNegative = 1e-4
    learning_rate_init: Positive = 1e-3
    batch_size: Literal["auto"] | Count = "auto"
    max_iter: Count = 200
    tol: Positive = 1e-4
    early_stopping: bool = False


class _Knn(_Named):
    n_neighbors: Count = 15
    weights: Literal["uniform", "distance"] = "uniform"
    p: Annotated[float, Field(ge=1, le=10)] = 2


class _NaiveBayes(_Named):
    var_smoothing: Positive = 1e-9


_PARAMS: dict[str, type[_Params]] = {
    AUTO: _Params,
    "logistic_regression": _LogisticRegression,
    "random_forest": _Forest,
    "extra_trees": _ExtraTrees,
    "gradient_boosting": _GradientBoosting,
    "svc": _Svc,
    "mlp": _Mlp,
    "knn": _Knn,
    "naive_bayes": _NaiveBayes,
}
RECIPE_NAMES = tuple(_PARAMS)


def check_recipe(recipe: Recipe, limits: Limits) -> None:
    params = full_params(recipe)
    if "n_estimators" in params:
        limits.enforce("max_trees", params["n_estimators"], "trees")
    if recipe.name == "gradient_boosting":
        limits.enforce("max_trees", params["max_iter"], "rounds of boosting")
    if "max_iter" in params:
        limits.enforce("max_iterations", params["max_iter"], "iterations")
    if sizes := params.get("hidden_layer_sizes"):
        units = sizes if isinstance(sizes, int) else sum(sizes)
        limits.enforce("max_hidden_units", units, "hidden units")


def full_params(recipe: Recipe) -> dict[str, Any]:
    """The recipe's parameters, validated, with a default for each one that it leaves out."""
    if recipe.name not in _PARAMS:
        raise InvalidInput(
            f"There is no estimator named {quote(recipe.name)}. The names are "
            f"{', '.join(RECIPE_NAMES)}."
        )
    model = _PARAMS[recipe.name]
    for name in recipe.params:
        if name not in model.model_fields:
            raise InvalidInput(
                f"{recipe.name} has no parameter {quote(name)}. It takes "
                f"{', '.join(sorted(model.model_fields))}."
            )
    try:
        return model.model_validate(recipe.params).model_dump()
    except ValidationError as error:
        faults = error.errors()
        name = str(faults[0]["loc"][0])
        wanted = dict.fromkeys(
            fault["msg"].partition("should ")[2] for fault in faults if fault["loc"][0] == name
        )
        raise InvalidInput(
            f"The parameter {name} of {recipe.name} is {quote(recipe.params[name])}. It should "
            f"{', or '.join(wanted)}."
        ) from None
