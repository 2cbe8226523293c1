"""What one fold learns from, and the inner folds on which it judges its learners."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from coverset.arrays import Bools, Floats, Ints

# Up to here, every row is judged, by inner folds. Beyond, one hold-out is enough.
FEW_ROWS = 2500
INNER_FOLDS = 4
_HELD_ROWS = (600, 4000)


@dataclass(frozen=True)
class Lesson:
    # Both count from 0, without gaps. A bundle is a group, or a row with its copies.
    labels: Ints
    bundles: Ints
    # Positive, with a mean of 1.
    weights: Floats
    seed: int

    @classmethod
    def of(cls, labels: Any, bundles: Ints | None, weights: Floats | None, seed: int) -> "Lesson":
        labels = np.unique(labels, return_inverse=True)[1]
        # A few groups cannot be held out in turn, since each would take whole classes along.
        if bundles is None or len(np.unique(bundles)) < INNER_FOLDS:
            bundles = np.arange(len(labels))
        weights = np.ones(len(labels)) if weights is None else weights / weights.mean()
        return cls(labels, np.unique(bundles, return_inverse=True)[1], weights, seed % 2**31)

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def n_classes(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def is_small(self) -> bool:
        return len(self) <= FEW_ROWS

    def deal(self, n_folds: int, draw: int = 0) -> Ints:
        """Each row's inner fold. Bundles stay whole, and each class's go round the folds."""
        first_rows = np.unique(self.bundles, return_index=True)[1]
        shuffle = np.random.default_rng([self.seed, draw]).random(len(first_rows))
        places = np.argsort(np.lexsort((shuffle, self.labels[first_rows])))
        return (places % n_folds)[self.bundles]

    def hold_out(self, n_folds: int) -> Bools:
        """One inner fold, less the bundles without which the rest would lack a class."""
        held: Bools = self.deal(n_folds) == 0
        lacking = ~np.isin(self.labels, self.labels[~held])
        return held & ~np.isin(self.bundles, self.bundles[lacking])

    @cached_property
    def judged(self) -> Bools:
        """The rows on which learners are compared."""
        if self.is_small:
            return np.ones(len(self), bool)
        held = self.hold_out(round(len(self) / np.clip(len(self) / 10, *_HELD_ROWS)))
        # Where each class is one bundle, only single rows can be held out.
        return held if held.any() else np.arange(len(self)) == np.argmax(self._class_sizes)

    @property
    def _class_sizes(self) -> Ints:
        return np.bincount(self.labels)[self.labels]


@dataclass(frozen=True)
class Candidate:
    """A fitted learner, and its scores of the judged rows from fits that did not see them."""

    name: str
    steps: list[tuple[str, Any]]
    scores: Floats
    # As in `Blend`.
    floor: float = 0.0
