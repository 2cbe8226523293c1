"""The classifiers, with the paper's settings."""

import warnings
from collections.abc import Callable

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from coverset.arrays import Floats, Ints

Predictor = Callable[[Floats], Floats]


def _estimator(name: str, simulated: bool, seed: int) -> BaseEstimator:
    if name == "svc":
        # The paper's probabilities are libsvm's pairwise ones, not CalibratedClassifierCV's.
        # Without a limit its solver can run without end on the tree model's discrete features.
        return SVC(kernel="linear", probability=True, max_iter=10_000_000, random_state=seed)
    if name == "nnet":
        return MLPClassifier(
            (64,), learning_rate_init=0.01, batch_size=128, max_iter=20, random_state=seed
        )
    if simulated:
        return RandomForestClassifier(1000, max_depth=5, max_features=None, random_state=seed)
    return RandomForestClassifier(100, min_samples_leaf=3, random_state=seed)


def fit_black_box(
    name: str, features: Floats, labels: Ints, *, n_classes: int, simulated: bool, seed: int
) -> Predictor:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", ".*`probability`", FutureWarning)
        model = _estimator(name, simulated, seed).fit(features, labels)
    # As in the authors' code.
    floor = (1e-5 if simulated else 0.1) / n_classes

    def predict(rows: Floats) -> Floats:
        probabilities = np.full((len(rows), n_classes), floor)
        probabilities[:, model.classes_] = np.maximum(model.predict_proba(rows), floor)
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        return probabilities

    return predict
