"""Scores. We work with the plausibility 1 − E, which keeps its digits where E would round to 1."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Protocol

import numpy as np

from coverset.arrays import Floats, Ints, kernel
from coverset.conformal.options import check_name

ScoreName = Literal["aps", "lac", "raps", "saps", "top_k"]

_MOST_WITHOUT_BUCKETS = 48

# For the kernel: the score's formula, its penalty per rank, and the ranks free of that.
ScoreTerms = tuple[int, float, int]
_MASS, _PROBABILITY, _TOP_THEN_RANK, _RANK = range(4)


class ScoreFunction(Protocol):
    def plausibilities(self, probabilities: Floats, u: Floats) -> Floats:
        """1 − E of every label: (rows, classes) and (rows,) give (rows, classes)."""


@dataclass(frozen=True)
class Score:
    """A built-in score. Each parameter's name begins with that of the score which uses it."""

    name: ScoreName = "aps"
    raps_lambda: float = 0.01
    raps_k: int = 5
    saps_lambda: float = 0.1

    def __post_init__(self) -> None:
        check_name("score", self.name, ScoreName)
        for name, value in vars(self).items():
            if name != "name" and not 0 <= value < np.inf:
                raise ValueError(f"{name} must be finite and at least 0")

    @cached_property
    def terms(self) -> ScoreTerms:
        return {
            "aps": (_MASS, 0.0, 0),
            "lac": (_PROBABILITY, 0.0, 0),
            "raps": (_MASS, float(self.raps_lambda), int(self.raps_k)),
            "saps": (_TOP_THEN_RANK, float(self.saps_lambda), 0),
            "top_k": (_RANK, 0.0, 0),
        }[self.name]

    def check_inputs(self, probabilities: Floats, u: Floats) -> None:
        """Logits, percentages or a NaN would otherwise give sets that look like any others."""
        if self.name == "lac":
            # It sums nothing, so any numbers do.
            valid = np.isfinite(probabilities).all()
        else:
            # Wide enough for float16, and for rounding each of many classes to two decimals.
            near_one = np.abs(np.sum(probabilities, axis=-1) - 1) <= 0.25
            valid = near_one.all() and np.min(probabilities, initial=0) >= 0
        if not valid:
            raise ValueError("Each row of `probabilities` must be at least 0 and sum to 1")
        if not 0 <= np.min(u, initial=0) <= np.max(u, initial=1) <= 1:
            raise ValueError("`u` must lie between 0 and 1")

    def plausibilities(self, probabilities: Floats, u: Floats) -> Floats:
        """1 − E of every label: (rows, classes) and (rows,) give (rows, classes)."""
        probabilities = np.ascontiguousarray(probabilities, dtype=np.float64)
        if np.shape(u) != probabilities.shape[:1]:
            raise ValueError(f"u has shape {np.shape(u)}, but there are {len(probabilities)} rows")
        self.check_inputs(probabilities, u)
        return _score_rows(probabilities, np.ascontiguousarray(u, dtype=np.float64), self.terms)

    def of_true_labels(self, probabilities: Floats, labels: Ints, u: Floats) -> Floats:
        """1 − E of each row's own label, which is what a calibration holds."""
        plausibilities = self.plausibilities(probabilities, u)
        check_codes("labels", labels, *plausibilities.shape)
        return plausibilities[np.arange(len(labels)), labels]


def check_codes(name: str, codes: Ints, n_rows: int, n_codes: float = np.inf) -> None:
    given = np.asarray(codes)
    if given.shape != (n_rows,) or (n_rows and given.dtype.kind not in "iub"):
        raise ValueError(f"`{name}` must hold an integer for each of the {n_rows} rows")
    if n_rows and not 0 <= given.min() <= given.max() < n_codes:
        raise ValueError(f"`{name}` must count from 0, and stay below {n_codes}")


@kernel
def _insertion_sort(probabilities: Floats, order: Ints) -> None:
    for new in range(1, len(order)):
        label, place = order[new], new
        while place > 0 and probabilities[order[place - 1]] < probabilities[label]:
            order[place] = order[place - 1]
            place -= 1
        order[place] = label


@kernel
def _bucket_sort(probabilities: Floats, order: Ints) -> None:
    """Deal the labels out by their bits, which rise like the logarithm of a positive float."""
    bits = np.zeros(len(order), np.int64)
    least, most = np.iinfo(np.int64).max, 0
    for label in range(len(order)):
        if probabilities[label] > 0:
            bits[label] = np.float64(probabilities[label]).view(np.int64)
            least, most = min(least, bits[label]), max(most, bits[label])
    shift, last = 0, 2 * len(order)
    while (most - least) >> shift >= last:
        shift += 1
    buckets = np.empty(len(order), np.int64)
    places = np.zeros(last + 2, np.int64)
    for label in range(len(order)):
        buckets[label] = (most - bits[label]) >> shift if bits[label] else last
        places[buckets[label] + 1] += 1
    for bucket in range(last + 1):
        places[bucket + 1] += places[bucket]
    for label in range(len(order)):
        order[places[buckets[label]]] = label
        places[buckets[label]] += 1
    start = 0
    for stop in places[:last]:
        if stop - start > _MOST_WITHOUT_BUCKETS:
            crowd = order[start:stop].copy()
            for place, at in enumerate(np.argsort(-probabilities[crowd], kind="mergesort")):
                order[start + place] = crowd[at]
        start = stop


@kernel
def rank_labels(probabilities: Floats, order: Ints) -> None:
    """Fill `order` with the labels by falling probability. Equal ones keep class order."""
    if len(order) > _MOST_WITHOUT_BUCKETS:
        # It leaves each label near its place.
        _bucket_sort(probabilities, order)
        _insertion_sort(probabilities, order)
        return
    # A NaN would leave a place unfilled.
    order[:] = 0
    # Counting the labels ahead takes no branch that the processor could guess wrong.
    for label in range(len(order)):
        own, ahead = probabilities[label], 0
        for other in range(len(order)):
            ahead += (probabilities[other] > own) | (
                (probabilities[other] == own) & (other < label)
            )
        order[ahead] = label


@kernel
def score_row(probabilities: Floats, order: Ints, u: float, terms: ScoreTerms, out: Floats) -> None:
    """Fill `out` with 1 − E of each label. It never rises along `order`."""
    formula, penalty, free_ranks = terms
    mass_below = 0.0
    for place in range(len(order) - 1, -1, -1):
        label = order[place]
        own = probabilities[label]
        if formula == _MASS:
            out[label] = mass_below + u * own - penalty * max(0, place + 1 - free_ranks)
        elif formula == _PROBABILITY:
            out[label] = own
        elif formula == _RANK:
            out[label] = u - place
        elif place == 0:
            # What is below the top label is 1 − p₁, with all its digits.
            out[label] = mass_below + u * own
            for later in range(1, len(order)):
                out[order[later]] = mass_below - (later - u) * penalty
        mass_below += own


@kernel
def _score_rows(probabilities: Floats, u: Floats, terms: ScoreTerms) -> Floats:
    out = np.empty_like(probabilities)
    order = np.empty(probabilities.shape[1], np.int64)
    for row in range(len(probabilities)):
        rank_labels(probabilities[row], order)
        score_row(probabilities[row], order, u[row], terms, out[row])
    return out
