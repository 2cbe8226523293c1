"""Scalers and PCA."""

from typing import Any

import numpy as np

from coverset.blackbox.compiled.program import Features, Program
from coverset.blackbox.compiled.steps.arithmetic import linear, scale

_UNLIMITED = (-np.inf, np.inf)


def standard_scaler(program: Program, step: Any, features: Features) -> Features:
    centre = step.mean_ if step.with_mean else 0
    return _divide(program, features, centre, step.scale_ if step.with_std else 1)


def robust_scaler(program: Program, step: Any, features: Features) -> Features:
    centre = step.center_ if step.with_centering else 0
    return _divide(program, features, centre, step.scale_ if step.with_scaling else 1)


def max_abs_scaler(program: Program, step: Any, features: Features) -> Features:
    return _divide(program, features, 0, step.scale_, (-1, 1) if step.clip else _UNLIMITED)


def min_max_scaler(program: Program, step: Any, features: Features) -> Features:
    limits = step.feature_range if step.clip else _UNLIMITED
    scaled = scale(program, features, times=step.scale_, plus=step.min_, limits=limits)
    return _noting_spreads(program, scaled)


def pca(program: Program, step: Any, features: Features) -> Features:
    # In the model's own precision, as scikit-learn has it.
    centre = (step.mean_.reshape(1, -1) @ step.components_.T)[0]
    projected = linear(program, features, step.components_.T, -centre)
    if not step.whiten:
        return projected
    deviations = np.sqrt(step.explained_variance_)
    return scale(program, projected, over=np.maximum(deviations, np.finfo(deviations.dtype).eps))


def _divide(
    program: Program,
    features: Features,
    centre: Any,
    divisor: Any,
    limits: tuple[float, float] = _UNLIMITED,
) -> Features:
    # scikit-learn multiplies a sparse matrix by the reciprocal, which rounds differently.
    over, times = (1, 1 / divisor) if program.sparse else (divisor, 1)
    scaled = scale(program, features, minus=centre, over=over, times=times, limits=limits)
    return _noting_spreads(program, scaled)


def _noting_spreads(program: Program, scaled: Features) -> Features:
    for column, offset, gain in scaled[["column", "offset", "gain"]].tolist():
        program.hints.spreads[column] = (offset, gain)
    return scaled
