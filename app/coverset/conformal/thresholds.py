"""Calibration scores, sorted once so that any α can be served from them."""

from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from coverset.arrays import Bools, Floats, Ints
from coverset.conformal import counting, guarantees
from coverset.conformal.options import Counted, Method, check_name
from coverset.conformal.scores import Score, ScoreFunction, check_codes
from coverset.conformal.weighting import Weighting, check_weights, effective_rows

_ONE_STRATUM, _NOT_GIVEN, _ANY_TERMS = np.empty(0, np.int64), np.empty((0, 0, 0)), Score().terms
_COUNTED = {"label": counting.OWN_LABEL, "label_max": counting.ANY_LABEL}


class Sets(NamedTuple):
    """Every row's labels end to end, most probable first. `p_values` has no rows unless asked."""

    members: Ints
    sizes: Ints
    p_values: Floats
    # Whether the set was empty until its top label was added.
    padded: Bools

    def as_lists(self) -> list[list[int]]:
        return [part.tolist() for part in np.split(self.members, np.cumsum(self.sizes))[:-1]]

    def cover(self, labels: Ints) -> Bools:
        """Whether each row's set holds its label."""
        rows = np.repeat(np.arange(len(self.sizes)), self.sizes)
        return np.bincount(rows[self.members == labels[rows]], minlength=len(labels)) > 0

    def as_mask(self) -> Bools:
        """Shape (rows, classes)."""
        mask = np.zeros((len(self.sizes), self.p_values.shape[1]), dtype=np.bool_)
        mask[np.repeat(np.arange(len(self.sizes)), self.sizes), self.members] = True
        return mask


def _ranks(
    stratum_sizes: Ints, confidence: float | None, weighting: Weighting | None, alpha: float
) -> Ints:
    if not 0 < alpha < 1:
        raise ValueError(f"alpha must lie strictly between 0 and 1, not {alpha}")
    if weighting is not None:
        return weighting.ranks(alpha)
    sizes, size_of_stratum = np.unique(stratum_sizes, return_inverse=True)
    ranks = [guarantees.rank(size, alpha, confidence) for size in sizes.tolist()]
    return np.array(ranks, dtype=np.int64)[size_of_stratum]


class Calibration:
    """n values of 1 − E, each from a model that did not see its row.

    `folds` gives that model for each row, where there are several. `strata` gives each row's true
    label for the two label scopes, and its group, counted from 0, for `group`. `n_groups` counts
    the groups, and `n_models` the models, where the last ones may have no rows. `label_strata`
    gives each label's stratum, where some share one. For split, `weights` weigh the rows.
    """

    def __init__(
        self,
        plausibilities: Floats,
        n_classes: int,
        score: ScoreFunction,
        *,
        method: Method = "split",
        scope: Counted = "marginal",
        folds: Ints | None = None,
        strata: Ints | None = None,
        confidence: float | None = None,
        n_groups: int = 0,
        n_models: int = 1,
        label_strata: Ints | None = None,
        weights: Floats | None = None,
    ) -> None:
        check_name("method", method, Method)
        check_name("scope", scope, Counted)
        if (folds is None) != (method == "split"):
            raise ValueError("Every method but split needs `folds`, and split takes none")
        if (strata is None) != (scope == "marginal"):
            raise ValueError("Every scope but marginal needs `strata`, and marginal takes none")
        if confidence is not None and method != "split":
            raise ValueError("`confidence` applies to split alone")
        if confidence is not None and not 0 < confidence < 1:
            raise ValueError(f"confidence must lie strictly between 0 and 1, not {confidence}")
        if weights is not None:
            if method != "split" or confidence is not None:
                raise ValueError("`weights` apply to split alone, and without `confidence`")
            check_weights(weights := np.asarray(weights, np.float64), len(plausibilities))
        if folds is not None:
            check_codes("folds", folds, len(plausibilities))
        if strata is not None:
            check_codes(
                "strata", strata, len(plausibilities), np.inf if scope == "group" else n_classes
            )
        self._label_strata = np.arange(n_classes) if label_strata is None else label_strata
        check_codes("label_strata", self._label_strata, n_classes, n_classes)
        if not np.isfinite(plausibilities).all():
            raise ValueError("Calibration scores must be finite")
        self.n = len(plausibilities)
        self.n_classes = n_classes
        self.n_models = 1 if folds is None else max(n_models, int(np.max(folds)) + 1)
        self.score, self.method, self.scope, self.confidence = score, method, scope, confidence

        row_strata = np.zeros(self.n, np.int64) if strata is None else np.asarray(strata, np.int64)
        # One more stratum than there are groups: the empty one of all groups never seen.
        n_groups = max(n_groups, int(row_strata.max(initial=-1)) + 1)
        n_strata = {"marginal": 1, "group": n_groups + 1}.get(scope, n_classes)
        n_runs = 1 if method == "jackknife_minmax" else self.n_models
        runs = row_strata * n_runs + (np.asarray(folds) if n_runs > 1 else 0)
        scores = -np.asarray(plausibilities, np.float64)
        self._scores = np.sort(scores) if not runs.any() else scores[np.lexsort((scores, runs))]
        edges = np.concatenate([[0], np.bincount(runs, minlength=n_strata * n_runs).cumsum()])
        self._starts: Ints = edges[np.arange(n_strata)[:, None] * n_runs + np.arange(n_runs + 1)]
        self.stratum_sizes: Ints = self._starts[:, -1] - self._starts[:, 0]
        self._counted = _COUNTED.get(scope, counting.ROW_STRATUM)
        self.weighting: Weighting | None = None
        self._weighted_p_values, self.effective_n = np.empty(0), self.n
        if weights is not None:
            self.weighting = Weighting(weights[np.lexsort((scores, runs))], self._starts[:, 0])
            self._weighted_p_values = self.weighting.p_values
            self.effective_n = round(effective_rows(weights))
        # A method would make a cycle, which keeps the scores until a full collection.
        self.ranks = lru_cache(maxsize=128)(
            partial(_ranks, self.stratum_sizes, confidence, self.weighting)
        )

    @property
    def nbytes(self) -> int:
        weights = self.weighting.nbytes if self.weighting else 0
        return self._scores.nbytes + self._starts.nbytes + weights

    def as_if_unweighted(self, alpha: float) -> tuple[Ints, Ints]:
        """The sizes and ranks of plain strata whose coverage varies as much by luck."""
        if self.weighting is None:
            return self.stratum_sizes, self.ranks(alpha)
        sizes = self.weighting.effective_sizes
        return sizes, _ranks(sizes, None, None, alpha)

    def arrays(self) -> dict[str, NDArray[Any] | None]:
        """`plausibilities`, `folds`, `strata` and `weights` that make an equal calibration."""
        lengths = np.diff(self._starts)
        strata, folds = np.divmod(
            np.repeat(np.arange(lengths.size), lengths.flat), lengths.shape[1]
        )
        if self.method == "jackknife_minmax":
            # Only their number matters.
            folds = np.arange(self.n) % self.n_models
        return {
            "plausibilities": -self._scores,
            "folds": None if self.method == "split" else folds,
            "strata": None if self.scope == "marginal" else strata,
            "weights": self.weighting.weights if self.weighting else None,
        }

    @property
    def unseen_group(self) -> int:
        """The stratum to give a row whose group the calibration lacks."""
        return len(self.stratum_sizes) - 1

    def predict(
        self,
        probabilities: Floats,
        u: Floats,
        alpha: float,
        *,
        groups: Ints | None = None,
        allow_empty: bool = False,
        p_values: bool = False,
        check_input: bool = True,
    ) -> Sets:
        """Sets for `probabilities` of shape (models, rows, classes), with one `u` per row.

        Without `check_input`, their values are taken to be valid, which saves a pass over them.
        """
        score = self.score
        if not isinstance(score, Score):
            given = np.array([score.plausibilities(each, u) for each in probabilities], np.float64)
            if given.shape != probabilities.shape or np.isnan(given).any():
                raise ValueError("The score must give a number for each row and class")
            terms = _ANY_TERMS
        else:
            given, terms = _NOT_GIVEN, score.terms
            if check_input:
                score.check_inputs(probabilities, u)
        # The kernel checks no bounds.
        if probabilities.shape != (self.n_models, len(u), self.n_classes):
            expected = (self.n_models, len(u), self.n_classes)
            raise ValueError(f"probabilities have shape {probabilities.shape}, not {expected}")
        if self.scope != "group":
            groups = self._label_strata if self.scope == "label" else _ONE_STRATUM
        elif groups is None or len(groups) != len(u):
            raise ValueError("The group scope needs one of `groups` for each row")
        elif len(groups) and not 0 <= groups.min() <= groups.max() <= self.unseen_group:
            raise ValueError(f"`groups` must lie between 0 and {self.unseen_group}")
        return Sets(
            *counting.decide(
                probabilities,
                u,
                groups,
                terms,
                given,
                self._scores,
                self._starts,
                self._weighted_p_values,
                self.ranks(alpha),
                self._counted,
                allow_empty,
                p_values,
            )
        )

    def short_strata(self, alpha: float) -> Ints:
        """The strata with too few rows to leave any label out."""
        return np.flatnonzero(self.ranks(alpha) > self.stratum_sizes)

    def cutoffs(self, alpha: float) -> Floats:
        """For split, the least 1 − E that each stratum keeps; −inf where it is short."""
        ranks = self.ranks(alpha)
        enough = ranks <= self.stratum_sizes
        cutoffs = np.full(len(ranks), -np.inf)
        cutoffs[enough] = -self._scores[(self._starts[:, 0] + ranks - 1)[enough]]
        return cutoffs

    def threshold(self, alpha: float) -> float | None:
        """τ on the scale of E. None where there is no single finite one."""
        if self.method != "split" or self.scope not in ("marginal", "label_max"):
            return None
        cutoff = float(self.cutoffs(alpha).min())
        return 1 - cutoff if np.isfinite(cutoff) else None

    def proven(self, alpha: float) -> float | None:
        if self.weighting:
            return None
        return guarantees.proven_coverage(self.method, self.scope, alpha, self.n, self.n_models)

    def coverage_floor(self, alpha: float, probability: float) -> float | None:
        """For split, a level that the true coverage of any one stratum probably exceeds."""
        if self.method != "split" or self.weighting:
            return None
        strata = set(zip(self.stratum_sizes.tolist(), self.ranks(alpha).tolist(), strict=True))
        return min(guarantees.coverage_floor(n, rank, probability) for n, rank in strata)
