"""The calibrators of CalibratedClassifierCV."""

from typing import Any

import numpy as np

from coverset.blackbox.compiled.instructions import Op
from coverset.blackbox.compiled.program import Features, Program, spread
from coverset.blackbox.compiled.steps.arithmetic import (
    as_floats,
    elementwise,
    require,
    scale,
    softmax,
)


def calibrate(program: Program, member: Any, responses: Features, are_scores: bool) -> Features:
    """Probabilities from the scores, or the probabilities, of one member's estimator."""
    n_classes = len(member.classes)
    if member.method == "temperature":
        require(are_scores, "it applies a temperature to probabilities")
        # One score s stands for the pair (-s, s).
        beta = float(member.calibrators[0].beta_) * (2 if len(responses) == 1 else 1)
        return softmax(program, scale(program, responses, times=beta))
    if not are_scores and len(responses) == 2:
        responses = responses[1:]
    require(len(responses) == len(member.calibrators), "a fold of it lacks classes")
    curve = {"sigmoid": _sigmoid, "isotonic": _isotonic}[member.method]
    shares = curve(program, member.calibrators, responses)
    if n_classes == 2:
        return np.concatenate([scale(program, shares, times=-1, plus=1), shares])
    positions = np.searchsorted(member.classes, member.estimator.classes_)[: len(shares)]
    return elementwise(
        program, Op.NORMALIZE, spread(program, shares, positions.tolist(), n_classes)
    )


def _sigmoid(program: Program, calibrators: list[Any], responses: Features) -> Features:
    slopes, shifts = -np.array([(curve.a_, curve.b_) for curve in calibrators]).T
    return elementwise(program, Op.LOGISTIC, scale(program, responses, times=slopes, plus=shifts))


def _isotonic(program: Program, calibrators: list[Any], responses: Features) -> Features:
    target = program.allocate(len(responses))
    for i, curve in enumerate(calibrators):
        knots = as_floats(curve.X_thresholds_)
        heights = as_floats(curve.y_thresholds_).reshape(len(knots))
        if len(knots) == 1:
            knots, heights = np.array([0.0, 1.0]), np.repeat(heights, 2)
        require(len(knots) > 1, "its calibrators are damaged")
        one = slice(i, i + 1)
        arguments = (knots, heights, len(knots))
        program.emit(Op.INTERPOLATE, responses[one], target[one], *arguments, nanoseconds=8)
    return target
