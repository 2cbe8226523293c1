"""The parts of the rows that each get the promise: one class for each scope."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from coverset.arrays import Floats, Ints
from coverset.conformal.counting import TIE_TOLERANCE
from coverset.conformal.options import Counted, Scope


class Groups(NamedTuple):
    """The distinct groups, and each row's position among them."""

    names: Sequence[Any]
    codes: Ints

    @classmethod
    def of(cls, groups: "Groups | ArrayLike") -> "Groups":
        if isinstance(groups, Groups):
            return groups
        names, codes = np.unique(np.asarray(groups), return_inverse=True)
        return cls(names.tolist(), codes)

    def take(self, rows: slice | Ints) -> Self:
        return self._replace(codes=self.codes[rows])


@dataclass(frozen=True)
class Strata:
    """One stratum of all the rows. Subclasses part them, and `names` names each part."""

    names: Sequence[Hashable] = ()
    counted_as: ClassVar[Counted] = "marginal"
    # For the warning about strata with too few rows: what they are, and what follows.
    noun: ClassVar[str] = ""
    when_short: ClassVar[str] = "every set holds every label"

    def of_rows(self, probabilities: Floats, groups: Groups | None) -> Ints | None:
        """Each row's stratum, from (rows, classes). None where its label decides."""
        return None

    def of_labelled(self, row_strata: Ints | None, labels: Ints) -> Ints | None:
        """Each row's stratum, once its label is known too."""
        return row_strata

    @property
    def of_labels(self) -> Ints | None:
        """Each label's stratum, where some share one."""
        return None

    def promised(self, strata: Ints) -> Ints:
        """`strata`, with −1 for those that have no promise of their own."""
        return strata


class ByLabel(Strata):
    counted_as: ClassVar[Counted] = "label"
    noun, when_short = "labels", "every set holds those"

    def of_labelled(self, row_strata: Ints | None, labels: Ints) -> Ints:
        return labels


@dataclass(frozen=True)
class ByPooledLabel(ByLabel):
    """The `pooled` labels share the stratum of the first of them."""

    pooled: tuple[int, ...] = ()

    def of_labelled(self, row_strata: Ints | None, labels: Ints) -> Ints:
        return np.where(np.isin(labels, self.pooled), self.pooled[0], labels)

    @property
    def of_labels(self) -> Ints:
        return self.of_labelled(None, np.arange(len(self.names)))

    def promised(self, strata: Ints) -> Ints:
        return np.where(np.isin(strata, self.pooled), -1, strata)


class ByAnyLabel(ByLabel):
    counted_as, when_short = "label_max", Strata.when_short


class RowStrata(Strata):
    """Strata that a row shows before its label is known. A subclass gives `of_rows`.

    It counts from 0 along `names`. One past them is the stratum of rows that belong to none.
    """

    counted_as, noun, when_short = "group", "groups", "their sets hold every label"


class ByGroup(RowStrata):
    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        return {name: at for at, name in enumerate(self.names)}

    def of_rows(self, probabilities: Floats, groups: Groups | None) -> Ints:
        if groups is None:
            raise ValueError("The group scope needs one of `groups` for each row")
        known = [self._positions.get(name, len(self.names)) for name in groups.names]
        return np.array(known, np.int64)[groups.codes]


@dataclass(frozen=True)
class ByDifficulty(RowStrata):
    """By the top probability, cut at `edges`. The hardest rows come first."""

    edges: tuple[float, ...] = ()
    noun: ClassVar[str] = "top probabilities"

    @classmethod
    def at(cls, edges: tuple[float, ...]) -> Self:
        bounds = (0, *edges, 1)
        # The fewest digits that tell the bounds apart.
        spellings = ([f"{bound:.{digits}g}" for bound in bounds] for digits in range(3, 18))
        texts = next(each for each in spellings if len(set(each)) == len(set(bounds)))
        return cls([f"{low} to {high}" for low, high in pairwise(texts)], edges)

    @cached_property
    def _edges(self) -> Floats:
        return np.array(self.edges)

    def of_rows(self, probabilities: Floats, groups: Groups | None) -> Ints:
        strata: Ints = self._edges.searchsorted(probabilities.max(axis=1), "right")
        return strata


def difficulty_edges(top_probabilities: Floats, n_strata: int) -> tuple[float, ...]:
    """Cuts into even parts, or fewer where ties would leave a part under half its due.

    Each lies midway between two rows, so that rounding moves no row across it.
    """
    rising, due = np.sort(top_probabilities), len(top_probabilities) / n_strata
    gaps = 1 + np.flatnonzero(np.diff(rising) > TIE_TOLERANCE * np.abs(1 - rising[:-1]))
    cuts = [0]
    for part in range(1, n_strata if len(gaps) else 0):
        cut = int(gaps[np.abs(gaps - part * due).argmin()])
        if min(cut - cuts[-1], len(rising) - cut) >= due / 2:
            cuts.append(cut)
    middles = ((rising[cut - 1] + rising[cut]) / 2 for cut in cuts[1:])
    above = (np.nextafter(rising[cut - 1], 2) for cut in cuts[1:])
    return tuple(map(float, map(max, middles, above)))


@dataclass(frozen=True, kw_only=True)
class Parting:
    """What a scope's strata take from the calibration's rows."""

    group_names: tuple[str | None, ...] = ()
    difficulty_edges: tuple[float, ...] = ()
    # As positions among the classes.
    pooled: tuple[int, ...] = ()

    def strata(self, scope: Scope, classes: Sequence[Hashable]) -> Strata:
        if scope == "difficulty":
            return ByDifficulty.at(self.difficulty_edges)
        if scope == "group":
            return ByGroup(self.group_names)
        if self.pooled:
            return ByPooledLabel(classes, self.pooled)
        return {"marginal": Strata, "label": ByLabel, "label_max": ByAnyLabel}[scope](classes)
