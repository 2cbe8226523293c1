"""Scores. We work with the plausibility 1 − E, which keeps its digits where E would round to 1."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from coverset.arrays import Floats, Ints, kernel
from coverset.conformal.options import ScoreName

_LONGEST_INSERTION_SORT = 48

# Whether the mass of lower labels counts, the penalty per rank, and the ranks free of it.
ScoreTerms = tuple[bool, float, int]


@dataclass(frozen=True)
class Score:
    name: ScoreName = "aps"
    raps_lambda: float = 0.01
    raps_k: int = 5

    @cached_property
    def terms(self) -> ScoreTerms:
        penalty = float(self.raps_lambda) if self.name == "raps" else 0.0
        return self.name != "lac", penalty, int(self.raps_k)

    def plausibilities(self, probabilities: Floats, u: Floats) -> Floats:
        """1 − E of every label: (rows, classes) and (rows,) give (rows, classes)."""
        probabilities = np.ascontiguousarray(probabilities, dtype=np.float64)
        if np.shape(u) != probabilities.shape[:1]:
            raise ValueError(f"u has shape {np.shape(u)}, but there are {len(probabilities)} rows")
        return _score_rows(probabilities, np.ascontiguousarray(u, dtype=np.float64), self.terms)

    def of_true_labels(self, probabilities: Floats, labels: Ints, u: Floats) -> Floats:
        """1 − E of each row's own label, which is what a calibration holds."""
        return self.plausibilities(probabilities, u)[np.arange(len(labels)), labels]


@kernel
def rank_labels(probabilities: Floats, order: Ints) -> None:
    """Fill `order` with the labels by falling probability. Equal ones keep class order."""
    if len(order) > _LONGEST_INSERTION_SORT:
        for place, label in enumerate(np.argsort(-probabilities, kind="mergesort")):
            order[place] = label
        return
    for new in range(len(order)):
        place = new
        while place > 0 and probabilities[order[place - 1]] < probabilities[new]:
            order[place] = order[place - 1]
            place -= 1
        order[place] = new


@kernel
def score_row(probabilities: Floats, order: Ints, u: float, terms: ScoreTerms, out: Floats) -> None:
    """Fill `out` with 1 − E of each label. It never rises along `order`."""
    adaptive, penalty, free_ranks = terms
    mass_below = 0.0
    for place in range(len(order) - 1, -1, -1):
        label = order[place]
        own = probabilities[label]
        plausibility = mass_below + u * own if adaptive else own
        out[label] = plausibility - penalty * max(0, place + 1 - free_ranks)
        mass_below += own


@kernel
def _score_rows(probabilities: Floats, u: Floats, terms: ScoreTerms) -> Floats:
    out = np.empty_like(probabilities)
    order = np.empty(probabilities.shape[1], np.int64)
    for row in range(len(probabilities)):
        rank_labels(probabilities[row], order)
        score_row(probabilities[row], order, u[row], terms, out[row])
    return out
