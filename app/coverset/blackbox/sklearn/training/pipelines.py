"""The scikit-learn pipelines behind the named estimators."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from coverset.arrays import Bools, Floats, Ints
from coverset.blackbox.sklearn.auto.choose import fit_auto
from coverset.blackbox.sklearn.auto.lesson import Lesson
from coverset.blackbox.sklearn.auto.tempering import tempered
from coverset.blackbox.sklearn.steps import Blend
from coverset.blackbox.sklearn.training.preparation import (
    positions,
    preparation,
    recipe_format,
    zero_for_missing,
)
from coverset.blackbox.sklearn.training.recipes import AUTO, Recipe, full_params
from coverset.blackbox.sklearn.training.weights import weight_arguments
from coverset.tables.schema import Schema
from coverset.tables.table import Table

_CLASSIFIERS = {
    "logistic_regression": LogisticRegression,
    "random_forest": RandomForestClassifier,
    "extra_trees": ExtraTreesClassifier,
    "gradient_boosting": HistGradientBoostingClassifier,
    "svc": SVC,
    "mlp": MLPClassifier,
    "knn": KNeighborsClassifier,
    "naive_bayes": GaussianNB,
}
# These need no scaling, and send missing values down a branch of their own choosing.
_TREES = ("random_forest", "extra_trees", "gradient_boosting")
# How many n-grams each takes. The first two take no sparse matrix.
_DENSE = ("gradient_boosting", "naive_bayes")
_NGRAMS = {**dict.fromkeys(_DENSE, 1000), "mlp": 4000}
_USUAL_NGRAMS = 20_000
_INNER_FOLDS = 5


def build_recipe(recipe: Recipe, schema: Schema, seed: int) -> Any:
    """An unfitted pipeline, with imputation, scaling and encoding inside it."""
    sparse = bool(positions(schema, "text")) and recipe.name not in _DENSE
    numeric_steps = []
    # Trees take no missing values in a sparse matrix.
    if recipe.name not in _TREES or sparse:
        numeric_steps = [("scale", StandardScaler()), ("impute", zero_for_missing())]
    ngrams = _NGRAMS.get(recipe.name, _USUAL_NGRAMS)
    steps = preparation(schema, numeric_steps, ngrams, sparse=sparse)
    return Pipeline([*steps, ("classify", _classifier(recipe, seed))])


def _classifier(recipe: Recipe, seed: int) -> Any:
    name, params = recipe.name, full_params(recipe)
    chosen_seed = params.pop("random_state")
    del params["calibrate"]
    if name not in ("knn", "naive_bayes"):
        params["random_state"] = seed % 2**32 if chosen_seed is None else chosen_seed
    if params.get("l1_ratio"):
        params["solver"] = "saga"
    classifier = _CLASSIFIERS[name](**params)
    return CalibratedClassifierCV(classifier, ensemble=False) if name == "svc" else classifier


def fit_recipe(
    recipe: Recipe,
    rows: Table,
    targets: NDArray[Any],
    weights: Floats | None,
    bundles: Ints | None,
    seed: int,
) -> tuple[Any, dict[str, float]]:
    """A model fitted on however few or poor rows, and the share of each learner in it."""
    params, input_format = full_params(recipe), recipe_format(rows.schema)
    inner_seed = seed if params["random_state"] is None else params["random_state"]
    lesson, given = Lesson.of(targets, bundles, weights, inner_seed), input_format.build(rows)
    if recipe.name == AUTO:
        return fit_auto(rows.schema, given, lesson, np.unique(targets))

    def fit_on(part: Bools) -> Any:
        pipeline = build_recipe(recipe, rows.schema, seed)
        own_weights = None if weights is None else weights[part]
        _fit(pipeline, rows.take(part), targets[part], own_weights)
        return pipeline

    model = fit_on(np.ones(len(rows), bool))
    if params["calibrate"]:
        model = tempered(model, fit_on, given, lesson)
    return model, {f"{recipe.name}{'_calibrated' * isinstance(model, Blend)}": 1.0}


def _fit(pipeline: Any, rows: Table, targets: NDArray[Any], weights: Floats | None) -> None:
    """May write to `rows`."""
    classifier = pipeline.steps[-1][1]
    _suit_to_labels(classifier, targets)
    if isinstance(classifier, HistGradientBoostingClassifier):
        # It cannot bin a column with no values, and never splits on a constant one.
        for position in np.flatnonzero(np.isnan(rows.values).all(axis=0)):
            if not rows.schema.columns[position].holds_strings:
                rows.values[:, position] = 0
    given = recipe_format(rows.schema).build(rows)
    pipeline.fit(given, targets, **weight_arguments(pipeline, weights))
    if isinstance(classifier, GaussianNB) and classifier.epsilon_ == 0:
        # No column varies. With any equal variances it answers with the class shares.
        classifier.var_ += 1


def _suit_to_labels(classifier: Any, labels: NDArray[Any]) -> None:
    """Lower whatever asks for more rows, or more rows of each class, than there are."""
    _, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    if isinstance(classifier, KNeighborsClassifier):
        classifier.n_neighbors = min(classifier.n_neighbors, len(labels))
    elif isinstance(classifier, CalibratedClassifierCV) and counts.min() < _INNER_FOLDS:
        # Deal each class round the folds. A class's only row stays in every training part.
        fold = np.argsort(np.argsort(codes, kind="stable")) % _INNER_FOLDS
        alone = counts[codes] == 1
        classifier.cv = [
            (np.flatnonzero((fold != k) | alone), np.flatnonzero(fold == k))
            for k in np.unique(fold)
        ]
    elif hasattr(classifier, "early_stopping"):
        held_out = len(labels) * classifier.validation_fraction
        if counts.min() < 2 or held_out < len(counts):
            classifier.early_stopping = False
