"""The scikit-learn pipelines behind the named estimators."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from coverset.blackbox.sklearn.inputs import NUMBER, InputFormat, Slot
from coverset.blackbox.sklearn.training.recipes import Recipe, full_params
from coverset.tables.schema import Column, Kind, Schema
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
_MOST_CATEGORIES = 100
_WORDS = {"max_features": 1000, "token_pattern": r"\w+"}
_INNER_FOLDS = 5


def build_recipe(recipe: Recipe, schema: Schema, seed: int) -> Any:
    """An unfitted pipeline, with imputation, scaling and category encoding inside it."""
    numeric_steps = []
    if recipe.name not in _TREES:
        # After scaling, 0 is the mean. Filling in a constant is far quicker than finding one.
        fill = SimpleImputer(strategy="constant", fill_value=0.0, keep_empty_features=True)
        numeric_steps = [("scale", StandardScaler()), ("impute", fill)]
    columns = [column for column in schema.columns if column.feature]
    steps = numeric_steps
    if any(_treatment(column) != "number" for column in columns):
        steps = [("columns", _by_kind(columns, numeric_steps))]
    return Pipeline([*steps, ("classify", _classifier(recipe, seed))])


def _treatment(column: Column) -> Kind:
    """Numbers that stand for categories, such as postcodes, are encoded as those."""
    return "category" if column.categories else column.kind


def _by_kind(columns: list[Column], numeric_steps: list[Any]) -> Any:
    def positions(kind: str) -> list[int]:
        return [position for position, column in enumerate(columns) if _treatment(column) == kind]

    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    if any(len(columns[at].categories) > _MOST_CATEGORIES for at in positions("category")):
        encoder.set_params(max_categories=_MOST_CATEGORIES)
    numbers = Pipeline(numeric_steps) if numeric_steps else "passthrough"
    branches = [
        ("numbers", numbers, positions("number")),
        ("categories", encoder, positions("category")),
        *((f"text{at}", TfidfVectorizer(**_WORDS), at) for at in positions("text")),
    ]
    return ColumnTransformer([each for each in branches if each[2] != []], sparse_threshold=0)


def _classifier(recipe: Recipe, seed: int) -> Any:
    name, params = recipe.name, full_params(recipe)
    chosen_seed = params.pop("random_state")
    if name not in ("knn", "naive_bayes"):
        params["random_state"] = seed % 2**32 if chosen_seed is None else chosen_seed
    if params.get("l1_ratio"):
        params["solver"] = "saga"
    classifier = _CLASSIFIERS[name](**params)
    return CalibratedClassifierCV(classifier, ensemble=False) if name == "svc" else classifier


def recipe_format(schema: Schema) -> InputFormat:
    by_kind = {"category": Slot("object"), "text": Slot("object", marker=("",))}
    slots = tuple(by_kind.get(column.kind, NUMBER) for column in schema.columns if column.feature)
    if all(slot == NUMBER for slot in slots):
        return InputFormat("array", slots)
    # A frame keeps numbers as floats, where an array of objects would box each one.
    return InputFormat("frame", slots, schema.names[: len(slots)])


def fit_recipe(
    pipeline: Any, input_format: InputFormat, rows: Table, targets: NDArray[Any]
) -> None:
    """Fit a named estimator, on however few or poor rows. May write to `rows`."""
    classifier = pipeline.steps[-1][1]
    _suit_to_labels(classifier, targets)
    if isinstance(classifier, HistGradientBoostingClassifier):
        # It cannot bin a column with no values, and never splits on a constant one.
        for position in np.flatnonzero(np.isnan(rows.values).all(axis=0)):
            if not rows.schema.columns[position].holds_strings:
                rows.values[:, position] = 0
    pipeline.fit(input_format.build(rows), targets)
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
