"""The parts of the rows that each get the promise: one class for each scope."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from coverset.arrays import Floats, Ints
from coverset.conformal.options import Scope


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
    # Which rows `Calibration` counts for a label.
    counted_as: ClassVar[Scope] = "marginal"
    # For the warning about strata with too few rows: what they are, and what follows.
    noun: ClassVar[str] = ""
    when_short: ClassVar[str] = "every set holds every label"

    def of_rows(self, probabilities: Floats, groups: Groups | None) -> Ints | None:
        """Each row's stratum, from (rows, classes). None where its label decides."""
        return None

    def of_labelled(self, row_strata: Ints | None, labels: Ints) -> Ints | None:
        """Each row's stratum, once its label is known too."""
        return row_strata


class ByLabel(Strata):
    counted_as: ClassVar[Scope] = "label"
    noun, when_short = "labels", "every set holds those"

    def of_labelled(self, row_strata: Ints | None, labels: Ints) -> Ints:
        return labels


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


def strata_for(
    scope: Scope, classes: Sequence[Hashable], group_names: Sequence[Hashable]
) -> Strata:
    kinds = {"marginal": Strata, "label": ByLabel, "label_max": ByAnyLabel, "group": ByGroup}
    return kinds[scope](group_names if scope == "group" else classes)
