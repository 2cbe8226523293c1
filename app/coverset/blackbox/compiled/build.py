"""Compile a fitted model, and trust the program only if it answers as the model does."""

import warnings
from typing import Any

import numpy as np

from coverset.arrays import Floats
from coverset.blackbox.base import BadRow, BlackBox, Member
from coverset.blackbox.compiled.engine import CompiledModels
from coverset.blackbox.compiled.probe import probe
from coverset.blackbox.compiled.program import Obstacle, Program, spread
from coverset.blackbox.compiled.steps.categories import hand_over
from coverset.blackbox.compiled.steps.dispatch import StepObstacle, probabilities
from coverset.blackbox.sklearn.model import SklearnModels, labels_of, reason_of
from coverset.blackbox.sklearn.tracing import trace
from coverset.tables.schema import Label, Schema, spell
from coverset.tables.table import Table

TOLERANCE = 1e-9


def member_of(estimator: Any, skops: bytes, classes: tuple[Label, ...], sample: Table) -> Member:
    """What is stored of a fitted estimator."""
    reference = SklearnModels([estimator], sample.schema, classes)
    return Member(skops, *compile_checked(estimator, sample.schema, classes, reference, sample))


def compile_checked(
    estimator: Any,
    schema: Schema,
    classes: tuple[Label, ...],
    reference: BlackBox,
    sample: Table | None,
) -> tuple[bytes | None, str | None]:
    """A program and None, or None and what prevents one."""
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            program = Program(schema)
            code = _write(program, estimator, classes)
            _check(CompiledModels([code]), reference, probe(schema, program.hints, sample))
    except StepObstacle as obstacle:
        return None, str(obstacle)
    except Exception as error:
        reason = str(error) if isinstance(error, Obstacle) else f"it failed: {reason_of(error)}"
        return None, f"{type(estimator).__name__}: {reason}"
    return code, None


def _write(program: Program, estimator: Any, classes: tuple[Label, ...]) -> bytes:
    input_format, _ = trace(estimator)
    shares = probabilities(program, estimator, hand_over(program, input_format))
    positions = {spell(label): position for position, label in enumerate(classes)}
    own = [positions[spell(label)] for label in labels_of(estimator)]
    return program.finish(spread(program, shares, own, len(classes)))


def _check(compiled: BlackBox, reference: BlackBox, table: Table) -> None:
    table, actual = _answer_accepted_rows(compiled, reference, table)
    try:
        expected = reference.probabilities(table)
    except BadRow as bad:
        raise Obstacle(f"scikit-learn refuses a row that its program takes: {bad.reason}") from bad
    gap = np.abs(actual - expected).max()
    if not gap <= TOLERANCE:
        raise Obstacle(f"its compiled probabilities differ from scikit-learn's by {gap:.1e}")


def _answer_accepted_rows(
    compiled: BlackBox, reference: BlackBox, table: Table
) -> tuple[Table, Floats]:
    """Drop the rows that both refuse: a fold model may take less than the schema allows."""
    confirmed = set()
    while len(table):
        try:
            return table, compiled.probabilities(table)
        except BadRow as bad:
            if bad.reason not in confirmed and _takes(reference, table.take(np.array([bad.row]))):
                raise Obstacle(f"its program wrongly refuses a row: {bad.reason}") from bad
            confirmed.add(bad.reason)
            table = table.take(np.arange(len(table)) != bad.row)
    raise Obstacle("it refuses every row of the check")


def _takes(model: BlackBox, table: Table) -> bool:
    try:
        model.probabilities(table)
    except BadRow:
        return False
    return True
