"""Linear models, networks and naive Bayes. Each gives scores, which softmax turns to shares."""

from typing import Any

import numpy as np

from coverset.arrays import Floats
from coverset.blackbox.compiled.instructions import LANES, Op
from coverset.blackbox.compiled.program import Features, Program, padded
from coverset.blackbox.compiled.steps.arithmetic import (
    as_floats,
    average,
    elementwise,
    linear,
    require,
    scale,
)

_LONGEST_RUN = 128


def linear_model(program: Program, model: Any, features: Features) -> Features:
    return linear(program, features, model.coef_.T, model.intercept_)


def svc(program: Program, model: Any, features: Features) -> Features:
    require(model.kernel == "linear", f"its kernel is {model.kernel!r}, not 'linear'")
    margins = linear_model(program, model, features)
    n_classes = len(model.classes_)
    if n_classes == 2:
        return margins
    require(model.decision_function_shape == "ovr", "its decision_function_shape is not 'ovr'")
    require(len(margins) == n_classes * (n_classes - 1) // 2, "its coefficients are damaged")
    return program.emit(Op.VOTE, margins, program.allocate(n_classes), nanoseconds=len(margins))


def mlp(program: Program, model: Any, features: Features) -> Features:
    require(model.n_outputs_ == 1 or model.out_activation_ == "softmax", "it is multilabel")
    *hidden, last = zip(model.coefs_, model.intercepts_, strict=True)
    for weights, bias in hidden:
        features = activate(program, model.activation, linear(program, features, weights, bias))
    return linear(program, features, *last)


def activate(program: Program, name: str, features: Features) -> Features:
    if name == "identity":
        return features
    if name == "tanh":
        halved = elementwise(program, Op.LOGISTIC, scale(program, features, times=2))
        return scale(program, halved, times=2, plus=-1)
    return elementwise(program, {"relu": Op.RELU, "logistic": Op.LOGISTIC}[name], features)


def gaussian_nb(program: Program, model: Any, features: Features) -> Features:
    """A tiny variance makes scores of 1e9, so every rounding has to be scikit-learn's own."""
    terms = padded(np.stack([as_floats(model.theta_).T, as_floats(model.var_).T], axis=1), LANES)
    require(len(terms) == len(features), "its means are damaged")
    total = _distances(program, program.numbers(features), terms, len(model.theta_))
    log_volumes = np.log(2 * np.pi * model.var_).sum(axis=1)
    likelihoods = scale(program, total, times=-0.5, plus=-0.5 * log_volumes)
    return scale(program, likelihoods, plus=np.log(model.class_prior_))


def _distances(program: Program, source: Features, terms: Floats, n_classes: int) -> Features:
    """Summed by halves, split as NumPy splits them."""
    if len(source) <= _LONGEST_RUN:
        by_vector = terms.reshape(len(source), 2, -1, LANES).transpose(2, 0, 1, 3)
        target = program.allocate(n_classes)
        return program.emit(Op.DISTANCES, source, target, by_vector, nanoseconds=terms.size / 12)
    middle = len(source) // 16 * 8
    halves = [
        _distances(program, source[part], terms[part], n_classes)
        for part in (slice(middle), slice(middle, None))
    ]
    return scale(program, average(program, halves), times=2)
