"""Which types compile, and the ones that hold other steps.

Types match exactly, since a subclass may do anything.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import ensemble, preprocessing
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.model_selection._search_successive_halving import (
    HalvingGridSearchCV,
    HalvingRandomSearchCV,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from coverset.blackbox.compiled.instructions import Op
from coverset.blackbox.compiled.program import Features, Obstacle, Program
from coverset.blackbox.compiled.steps import calibration, categories, linear, numeric, own, trees
from coverset.blackbox.compiled.steps.arithmetic import (
    average,
    elementwise,
    require,
    scale,
    softmax,
)
from coverset.blackbox.sklearn.steps import Blend, Calendar

Step = Callable[[Program, Any, Features], Features]

SEARCHES = (GridSearchCV, RandomizedSearchCV, HalvingGridSearchCV, HalvingRandomSearchCV)


class StepObstacle(Exception):
    """An obstacle whose message already names its step."""


def probabilities(program: Program, model: Any, features: Features) -> Features:
    """Write `model.predict_proba`."""
    model, features = _final_step(program, model, features)
    return _apply(CLASSIFIERS, program, model, features)


def _transform(program: Program, step: Any, features: Features) -> Features:
    if step is None or step == "passthrough":
        return features
    return _apply(TRANSFORMERS, program, _unwrap(step), features)


def _apply(steps: dict[type, Step], program: Program, step: Any, features: Features) -> Features:
    try:
        require(type(step) in steps, "the compiled engine has no such step")
        expected = getattr(step, "n_features_in_", len(features))
        require(expected == len(features), f"it takes {expected} columns, not {len(features)}")
        return steps[type(step)](program, step, features)
    except StepObstacle:
        raise
    except Exception as error:
        reason = str(error) if isinstance(error, Obstacle) else f"it cannot be read ({error!r})"
        raise StepObstacle(f"{type(step).__name__}: {reason}") from error


def _unwrap(step: Any) -> Any:
    if type(step) in SEARCHES:
        return _unwrap(step.best_estimator_)
    return _unwrap(step.estimator) if type(step) is FrozenEstimator else step


def _final_step(program: Program, model: Any, features: Features) -> tuple[Any, Features]:
    model = _unwrap(model)
    if type(model) is not Pipeline:
        return model, features
    for _, step in model.steps[:-1]:
        features = _transform(program, step, features)
    return _final_step(program, model.steps[-1][1], features)


def _pipeline(program: Program, pipeline: Any, features: Features) -> Features:
    for _, step in pipeline.steps:
        features = _transform(program, step, features)
    return features


def _column_transformer(program: Program, step: Any, features: Features) -> Features:
    outputs, was_sparse = [features[:0]], program.sparse
    for name, part, _ in step.transformers_:
        positions = step._transformer_to_input_indices[name]
        if part == "drop" or not len(positions):
            continue
        program.sparse = was_sparse
        output = _transform(program, part, features[positions])
        weight = (step.transformer_weights or {}).get(name)
        outputs.append(output if weight is None else scale(program, output, times=weight))
    program.sparse = step.sparse_output_
    return np.concatenate(outputs)


def _function(program: Program, step: Any, features: Features) -> Features:
    """A fitted ColumnTransformer holds `passthrough` as a FunctionTransformer."""
    require(step.func in (None, np.tanh) and not step.kw_args, "it calls a function")
    return linear.activate(program, "tanh" if step.func else "identity", features)


def _softmax_of_scores(program: Program, model: Any, features: Features) -> Features:
    require(getattr(model, "probability", False) is not True, "it has probability=True")
    scores = SCORERS[type(model)](program, model, features)
    if getattr(model, "loss", None) == "exponential":
        scores = scale(program, scores, times=2)
    return softmax(program, scores)


def _softmax_of(step: Step) -> Step:
    return lambda program, model, features: softmax(program, step(program, model, features))


def _calibrated(program: Program, model: Any, features: Features) -> Features:
    members, was_sparse = [], program.sparse
    for member in model.calibrated_classifiers_:
        program.sparse = was_sparse
        inner, inputs = _final_step(program, member.estimator, features)
        has_scores = hasattr(inner, "decision_function")
        responses = _apply(SCORERS if has_scores else CLASSIFIERS, program, inner, inputs)
        members.append(calibration.calibrate(program, member, responses, has_scores))
    return average(program, members)


def _blend(program: Program, model: Any, features: Features) -> Features:
    terms = []
    prepared: dict[tuple[int, ...], tuple[Features, bool]] = {(): (features, program.sparse)}
    for member, weight, floor in zip(model.members, model.weights, model.floors, strict=True):
        *steps, learner = (step for _, step in member.steps)
        path: tuple[int, ...] = ()
        inputs, program.sparse = prepared[path]
        for step in steps:
            path += (id(step),)
            if path not in prepared:
                prepared[path] = _transform(program, step, inputs), program.sparse
            inputs, program.sparse = prepared[path]
        if floor:
            shares = scale(program, probabilities(program, learner, inputs), plus=floor)
            scores = elementwise(program, Op.LOG, shares)
        else:
            scores = _apply({**SCORERS, KernelRidge: own.kernel_ridge}, program, learner, inputs)
            if len(scores) == 1:
                scores = np.concatenate([program.zero, scores])
        terms.append(scale(program, scores, times=weight))
    total = scale(program, average(program, terms), times=len(terms))
    total = own.levelled(program, total, model.levelling)
    return softmax(program, scale(program, total, times=model.gain, plus=model.bias))


# Each writes `transform`.
TRANSFORMERS: dict[type, Step] = {
    Pipeline: _pipeline,
    ColumnTransformer: _column_transformer,
    preprocessing.FunctionTransformer: _function,
    Calendar: own.calendar,
    SimpleImputer: categories.simple_imputer,
    preprocessing.OneHotEncoder: categories.one_hot_encoder,
    preprocessing.OrdinalEncoder: categories.ordinal_encoder,
    preprocessing.StandardScaler: numeric.standard_scaler,
    preprocessing.MinMaxScaler: numeric.min_max_scaler,
    preprocessing.MaxAbsScaler: numeric.max_abs_scaler,
    preprocessing.RobustScaler: numeric.robust_scaler,
    PCA: numeric.pca,
}

# Each writes `decision_function`.
SCORERS: dict[type, Step] = {
    LogisticRegression: linear.linear_model,
    LogisticRegressionCV: linear.linear_model,
    LinearSVC: linear.linear_model,
    SVC: linear.svc,
    ensemble.GradientBoostingClassifier: trees.gradient_boosting,
    ensemble.HistGradientBoostingClassifier: trees.hist_gradient_boosting,
}

# Each writes `predict_proba`. A model without it is served as the softmax of its scores.
CLASSIFIERS: dict[type, Step] = {
    **dict.fromkeys(SCORERS, _softmax_of_scores),
    MLPClassifier: _softmax_of(linear.mlp),
    GaussianNB: _softmax_of(linear.gaussian_nb),
    DecisionTreeClassifier: trees.forest,
    ExtraTreeClassifier: trees.forest,
    ensemble.RandomForestClassifier: trees.forest,
    ensemble.ExtraTreesClassifier: trees.forest,
    CalibratedClassifierCV: _calibrated,
    Blend: _blend,
}
