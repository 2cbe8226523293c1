"""The parts of a `Blend`, and of the features that it is given."""

from typing import Any

import numpy as np

from coverset.blackbox.compiled.instructions import Op
from coverset.blackbox.compiled.program import Features, Program
from coverset.blackbox.compiled.steps.arithmetic import as_floats, linear, require
from coverset.blackbox.sklearn.steps import CYCLES, LEVEL_FLOOR


def kernel_ridge(program: Program, model: Any, features: Features) -> Features:
    """exp(-gamma |x - centre|**2) for each centre, by way of a matrix product; then their sums."""
    require(model.kernel == "rbf" and model.gamma, "its kernel is not 'rbf' with a given gamma")
    centres, gamma, coefficients = as_floats(model.X_fit_), model.gamma, as_floats(model.dual_coef_)
    require(coefficients.ndim == 2 and len(coefficients) == len(centres), "it is damaged")
    source = program.numbers(features)
    near = linear(program, source, 2 * gamma * centres.T, -gamma * (centres**2).sum(axis=1))
    program.emit(Op.RADIAL, source, near, np.array([gamma], np.float64), nanoseconds=len(near))
    return linear(program, near, coefficients, 0)


def levelled(program: Program, scores: Features, power: float) -> Features:
    if not power:
        return scores
    terms, target = np.array([LEVEL_FLOOR, -power / 2], np.float64), program.allocate(len(scores))
    return program.emit(Op.LEVEL, program.numbers(scores), target, terms, nanoseconds=30)


def calendar(program: Program, step: Any, features: Features) -> Features:
    source = program.numbers(features)
    parts = [
        program.emit(Op.CYCLE, source, program.allocate(len(source)), np.array(cycle, np.float64))
        for cycle in CYCLES
    ]
    return np.concatenate(parts)
