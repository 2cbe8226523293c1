"""Deciding by the top probability, with a bound on the error among the decided rows.

This is Learn then Test (Angelopoulos et al. 2021), with the fallback procedure of Wiens (2003).
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from math import ceil, log, log1p
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from coverset.arrays import Bools, Floats, Ints, kernel
from coverset.conformal.counting import TIE_TOLERANCE
from coverset.conformal.diagnostics.metrics import DecidedFigures, decided_figures
from coverset.errors import ResultWarning, quote_some

DEFAULT_CONFIDENCE = 0.95
UNDECIDED = -1

_THRESHOLDS, _STARTS = 200, 3
_MOST_RULES_KEPT = 128
_NO_GROUPS = np.empty(0, np.int64)


@dataclass(frozen=True)
class DecisionGuarantee:
    """With `confidence`, at most `max_error` of the decided rows are wrong.

    `expected_share` of the calibration's rows are decided. Without `proven`, no theorem applies.
    """

    max_error: float
    confidence: float
    proven: bool
    expected_share: float


class Decisions(NamedTuple):
    # Each row's class, or `UNDECIDED`.
    labels: Ints
    guarantee: DecisionGuarantee


class TopLabels(NamedTuple):
    """Each calibration row's top probability, whether that label was wrong, and its group."""

    top_probabilities: Floats
    top_wrong: Bools
    top_groups: Ints | None
    # The label that has it, for monitoring.
    top_classes: Ints | None = None

    @classmethod
    def of(cls, probabilities: Floats, labels: Ints, groups: Ints | None = None) -> Self:
        tops = probabilities.argmax(axis=1)
        return cls(probabilities.max(axis=1), tops != labels, groups, tops)

    @classmethod
    def among(cls, arrays: Mapping[str, NDArray[Any]]) -> Self | None:
        if "top_wrong" not in arrays:
            return None
        optional = arrays.get("top_groups"), arrays.get("top_classes")
        return cls(arrays["top_probabilities"], arrays["top_wrong"], *optional)


class Rule(NamedTuple):
    """For each group, and last for all unknown ones: the least top probability that decides."""

    thresholds: Floats
    # The names of the groups with a finite one.
    deciding: frozenset[Hashable]
    guarantee: DecisionGuarantee
    # On the calibration's own rows.
    figures: DecidedFigures


@kernel
def _decide_rows(probabilities: Floats, groups: Ints, thresholds: Floats) -> Ints:
    labels = np.empty(len(probabilities), np.int64)
    for row in range(len(labels)):
        # Starting from the threshold, most labels fail one comparison that is easy to foresee.
        least, top = thresholds[groups[row] if len(groups) else 0], UNDECIDED
        for label in range(probabilities.shape[1] - 1, -1, -1):
            if probabilities[row, label] >= least:
                least, top = probabilities[row, label], label
        labels[row] = top
    return labels


def rows_needed(max_error: float, risk: float) -> int:
    """The fewest rows that pass the test, if none of them is wrong."""
    return ceil(min(log(risk) / log1p(-max_error), 2**53))


def _with_ties(top_probabilities: Floats) -> Floats:
    """The least top probabilities that differ from these by no more than rounding."""
    return top_probabilities - TIE_TOLERANCE * np.abs(1 - top_probabilities)


def _lowest_passing(decided: Ints, wrong: Ints, max_error: float, risk: float) -> int | None:
    """Of falling thresholds, each with its counts of decided and of wrong rows."""
    from scipy.special import bdtr

    n, share = int(decided[-1]), risk / _STARTS
    # An earlier start could not pass, and small shares deserve a start as much as large ones.
    first = min(rows_needed(max_error, share), n)
    starts = [round(first * (n / first) ** (start / _STARTS)) for start in range(_STARTS)]
    gains = share * np.bincount(decided.searchsorted(starts), minlength=len(decided))
    level, lowest = 0.0, None
    p_values = bdtr(wrong, decided, max_error)
    for at, (p_value, gain) in enumerate(zip(p_values.tolist(), gains.tolist(), strict=True)):
        # A run that reaches the next start hands it its share. One that fails loses it.
        level += gain
        if level and p_value <= level:
            lowest = at
        else:
            level = 0.0
    return lowest


class Decider:
    """Serves any `max_error` from one calibration. With `group_names`, each group has the bound."""

    def __init__(
        self, rows: TopLabels, group_names: Sequence[Hashable], confidence: float, proven: bool
    ) -> None:
        self.rows, self._names, self._confidence = rows, group_names, confidence
        self._proven = proven
        self._rising = np.sort(_with_ties(rows.top_probabilities))
        self._candidates: list[tuple[Floats, Ints, Ints]] = []
        self._rules: dict[float, Rule] = {}

    def knows(self, max_error: float) -> bool:
        """Whether its rule takes no work."""
        return max_error in self._rules

    def rule(self, max_error: float) -> Rule:
        if (rule := self._rules.get(max_error)) is None:
            if not 0 < max_error < 1:
                raise ValueError(f"max_error must lie strictly between 0 and 1, not {max_error}")
            if len(self._rules) >= _MOST_RULES_KEPT:
                self._rules = {}
            rule = self._rules[max_error] = self._learn(max_error)
        return rule

    def decide(self, probabilities: Floats, groups: Ints | None, max_error: float) -> Ints:
        """For (rows, classes). `groups` count along `group_names`, and one past for unknown."""
        own = groups if self._names and groups is not None else _NO_GROUPS
        return _decide_rows(probabilities, own, self.rule(max_error).thresholds)

    def typicality(self, probabilities: Floats) -> Floats:
        """A p-value for each row, which is small where the model is unusually unsure."""
        at_most: Ints = self._rising.searchsorted(probabilities.max(axis=1), "right")
        return (1 + at_most) / (len(self._rising) + 1)

    def warnings(
        self, max_error: float, asked: Sequence[Hashable] | None = None
    ) -> tuple[ResultWarning, ...]:
        """Why nothing is decided: at all, or for some of the groups `asked`, by default all."""
        rule, rows = self.rule(max_error), "No row"
        if idle := [name for name in asked or self._names if name not in rule.deciding]:
            rows = f"No row of the groups {quote_some(idle)}"
        elif rule.guarantee.expected_share:
            return ()
        needed = rows_needed(max_error, 1 - self._confidence)
        cause = "the model is too often wrong even on its surest calibration rows, or"
        cause = f"{cause} those are too few"
        if (n := len(self._rising)) < needed:
            cause = f"the calibration has only {n:,} rows"
        message = (
            f"{rows} is decided at max_error {max_error:g}, as {cause}. Proving it takes at least "
            f"{needed:,} without an error. Raise max_error, calibrate on more rows, or use a "
            "better model."
        )
        return (ResultWarning("nothing_decided", message),)

    def _learn(self, max_error: float) -> Rule:
        self._candidates = self._candidates or self._candidates_by_group()
        thresholds = np.full(len(self._candidates) + 1, np.inf)
        n_decided = n_wrong = 0
        for group, (candidates, decided, wrong) in enumerate(self._candidates):
            if not len(candidates):
                continue
            at = _lowest_passing(decided, wrong, max_error, 1 - self._confidence)
            if at is not None:
                thresholds[group] = candidates[at]
                n_decided, n_wrong = n_decided + int(decided[at]), n_wrong + int(wrong[at])
        figures = decided_figures(len(self._rising), n_decided, n_wrong)
        share = n_decided / len(self._rising)
        deciding = frozenset(compress(self._names, thresholds < np.inf))
        guarantee = DecisionGuarantee(max_error, self._confidence, self._proven, share)
        return Rule(thresholds, deciding, guarantee, figures)

    def _candidates_by_group(self) -> list[tuple[Floats, Ints, Ints]]:
        """Thresholds at even shares of the rows, which takes no label, and the counts at each."""
        tops, wrong, groups, _ = self.rows
        groups = np.zeros(len(tops), np.int64) if groups is None else groups
        edges = np.bincount(groups, minlength=len(self._names)).cumsum()[:-1]
        found = []
        for falling in np.split(np.lexsort((-tops, groups)), edges):
            n, own = len(falling), tops[falling]
            places = -(-np.arange(1, _THRESHOLDS + 1) * n // _THRESHOLDS) - 1
            thresholds = _with_ties(own[places]) if n else own
            counts = (-own).searchsorted(-thresholds, "right")
            decided, first = np.unique(counts, return_index=True)
            found.append((thresholds[first], decided, wrong[falling].cumsum()[decided - 1]))
        return found
