"""The arithmetic that steps share."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from coverset.arrays import Floats
from coverset.blackbox.compiled.instructions import LANES, PANEL, Op
from coverset.blackbox.compiled.program import Features, Obstacle, Program, padded


def as_floats(array: Any) -> Floats:
    return np.asarray(array.toarray() if sparse.issparse(array) else array, dtype=np.float64)


def scale(
    program: Program,
    features: Features,
    *,
    minus: ArrayLike = 0,
    over: ArrayLike = 1,
    times: ArrayLike = 1,
    plus: ArrayLike = 0,
    limits: tuple[float, float] = (-np.inf, np.inf),
) -> Features:
    """clip((features - minus) / over * times + plus), rounded after each operation."""
    source = program.numbers(features)
    terms = np.empty((6, len(source)))
    for row, term in zip(terms, (minus, over, times, plus, *limits), strict=True):
        row[:] = term
    target = program.successors(source)
    target["gain"] *= terms[1] / terms[2]
    target["offset"] += terms[0] * source["gain"] - terms[3] * target["gain"]
    by_vector = padded(terms, LANES).reshape(6, -1, LANES).swapaxes(0, 1)
    return program.emit(Op.SCALE, source, target, by_vector, nanoseconds=len(source) / 5)


def linear(program: Program, features: Features, weights: Any, bias: Any) -> Features:
    """features @ weights + bias, for weights of shape (features, outputs)."""
    weights = as_floats(weights)
    target = program.allocate(weights.shape[1])
    plain = features["hot"] < 0
    bias = np.broadcast_to(as_floats(bias), len(target))
    matrix = padded(np.vstack([bias, weights[plain]]), PANEL)
    panels = matrix.reshape(len(matrix), -1, PANEL).swapaxes(0, 1)
    source = program.numbers(features[plain])
    program.emit(Op.DENSE, source, target, panels, nanoseconds=matrix.size / 40)
    for slot in np.unique(features["slot"][~plain]).tolist():
        members = ~plain & (features["slot"] == slot)
        table = np.zeros((program.hot_codes[slot], len(target)))
        np.add.at(table, features["hot"][members], weights[members])
        table = padded(table, LANES)
        whole = np.resize(target, table.shape[1])
        program.emit(Op.EMBED, features[members][:1], whole, table, nanoseconds=len(target) / 8)
    program.sparse = False
    return target


def constants(program: Program, values: ArrayLike) -> Features:
    return linear(program, program.zero[:0], np.empty((0, np.size(values))), values)


def elementwise(program: Program, op: Op, features: Features) -> Features:
    """One of RELU, LOGISTIC, LOG, SOFTMAX and NORMALIZE."""
    source = program.numbers(features)
    cost = len(source) * (0.1 if op == Op.RELU else 0.8)
    return program.emit(op, source, program.allocate(len(source)), nanoseconds=cost)


def softmax(program: Program, scores: Features) -> Features:
    """Probabilities from a score per class, or from the log-odds of the second of two."""
    if len(scores) == 1:
        scores = np.concatenate([program.zero, scores])
    return elementwise(program, Op.SOFTMAX, scores)


def average(program: Program, members: list[Features]) -> Features:
    if len(members) == 1:
        return members[0]
    source = program.numbers(np.stack(members).ravel())
    return program.emit(Op.MEAN, source, program.allocate(len(members[0])))


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Obstacle(otherwise)
