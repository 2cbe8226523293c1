"""A level that corrects itself: adaptive conformal inference (Gibbs and Candès 2021)."""

from collections.abc import Iterable
from typing import NamedTuple

STEP = 0.001
# A correction shows only in later labels. Past this many, the plain rule would oscillate.
LONGEST_LAG = 750
_SLOW_GAIN = 0.1
# Its rank is past any number of rows.
_KEEP_ALL = 1e-15
# Reached only by labels that no set can hold.
_LOWEST = -1.0


class Steering(NamedTuple):
    level: float
    # The miss rate that the current calibration is steered to when labels are late.
    aim: float
    # The labels so far.
    counted: int


class Result(NamedTuple):
    """One labelled row."""

    # Before the top label was added to an empty set.
    missed: bool
    # `Steering.counted` of the version that served it.
    counted_then: int
    # Of its label, under the current calibration. Read only past `LONGEST_LAG`.
    p_value: float


def applied(level: float | None, alpha: float) -> float:
    """The α to count with."""
    return alpha if level is None else max(level, _KEEP_ALL)


def steer(start: Steering, results: Iterable[Result], alpha: float, highest: float) -> Steering:
    """A late label moves the level by whether it would be missed now, which has no lag.

    Whether it was missed when it was served moves the aim, slowly enough to be stable. The served
    sets' miss rate therefore still tends to α.
    """
    level, aim, counted = start
    for missed, counted_then, p_value in results:
        counted += 1
        if (lag := counted - counted_then) <= LONGEST_LAG:
            level += STEP * (alpha - missed)
        else:
            # The lag of a row that was served before the first label is not known.
            gain = _SLOW_GAIN / lag if counted_then else 0
            aim = min(max(aim + gain * (alpha - missed), _LOWEST), highest)
            level += STEP * (aim - (p_value <= level))
        level = min(max(level, _LOWEST), highest)
    return Steering(level, aim, counted)
