"""A fitted calibration: from a model's outputs to sets, and what is promised of those."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from coverset.arrays import Bools, Floats, Ints
from coverset.conformal import guarantees
from coverset.conformal.counting import average_models, mean_of
from coverset.conformal.decisions import DEFAULT_CONFIDENCE, Decider, Decisions, TopLabels
from coverset.conformal.diagnostics.profile import Profile
from coverset.conformal.diagnostics.verdict import Verdict, judge
from coverset.conformal.diagnostics.warnings import about_strata, short_strata
from coverset.conformal.level import applied
from coverset.conformal.options import Method, Scope
from coverset.conformal.randomization import Features, Randomizer
from coverset.conformal.scores import Score
from coverset.conformal.shift import Shift
from coverset.conformal.strata import Groups, Parting, RowStrata, Strata
from coverset.conformal.thresholds import Calibration, Sets
from coverset.conformal.tuning import tempered
from coverset.errors import ResultWarning

if TYPE_CHECKING:
    from coverset.conformal.spec import CalibrationSpec

_DECIDER_BYTES_PER_ROW = 33


@dataclass(frozen=True)
class Guarantee:
    """`target` is 1 − α. `proven` is what theory proves, or null where no theorem applies."""

    method: Method
    scope: Scope
    target: float
    proven: float | None


@dataclass(frozen=True, kw_only=True)
class Fit(Parting):
    """What fitting found, apart from its arrays. The figures are at the spec's α."""

    method: Method
    n: int
    # 1 where the stored folds tell.
    n_models: int = 1
    # As tuned, where the spec says "auto".
    score: Score
    temperature: float | None
    # Whether the temperature divides the model's logits, rather than the log of their softmax.
    tempers_logits: bool = False
    # Of the smooth u. None where `hashed` takes the exact bits of the row's numbers.
    u_gain: float | None = None
    # What the rows were reweighed for, to a target of how many rows, and what they count for since.
    shift: Shift | None = None
    target_n: int | None = None
    effective_n: int | None = None
    # False where folds came from groups, labels may have been picked, folds were tuned on, or rows
    # have weights.
    exchangeable: bool
    # The self-correcting level, at which the sets for the spec's own α are made.
    level: float | None = None
    threshold: float | None
    proven: float | None
    coverage_floor: float | None
    profile: Profile

    def tuned(self, spec: "CalibrationSpec") -> dict[str, Any]:
        """The spec's options as they apply here, with a number for each `auto` and default."""
        parameters = {each.name: getattr(self.score, each.name) for each in fields(self.score)}
        own = {
            name: value for name, value in parameters.items() if name.startswith(self.score.name)
        }
        if spec.scope == "label":
            own["rare_labels"] = spec.rare_labels or "keep"
        found = {"score": self.score.name, "temperature": self.temperature}
        return vars(spec.for_method(self.method)) | own | found


def _promise(
    fit: Fit, spec: "CalibrationSpec", calibration: Calibration, strata: Strata, alpha: float
) -> tuple[Guarantee, tuple[ResultWarning, ...]]:
    corrected = fit.level is not None and alpha == spec.alpha
    proven = calibration.proven(alpha) if fit.exchangeable and not corrected else None
    guarantee = Guarantee(fit.method, spec.scope, guarantees.target_coverage(alpha), proven)
    return guarantee, () if spec.scope == "group" else about_strata(calibration, alpha, strata)


class Calibrator:
    """Made by `CalibrationSpec.fit`. It serves any α, and threads may share it.

    `warnings` holds what fitting noticed. `calibration` holds the sorted scores. After a fit
    with weights, `row_weights` has them in the order of the rows.
    """

    def __init__(
        self,
        spec: "CalibrationSpec",
        fit: Fit,
        calibration: Calibration,
        strata: Strata,
        top_labels: TopLabels | None,
        warnings: tuple[ResultWarning, ...] = (),
        had_features: bool | None = None,
    ) -> None:
        self.spec, self.fit, self.calibration, self.strata = spec, fit, calibration, strata
        self.profile, self.warnings, self._had_features = fit.profile, warnings, had_features
        self.randomizer = Randomizer(spec.randomization, spec.seed, fit.u_gain)
        # A method would make a cycle, which keeps an evicted model until a full collection.
        self.promise = lru_cache(maxsize=128)(partial(_promise, fit, spec, calibration, strata))
        self.row_weights: Floats | None = None
        self.decider: Decider | None = None
        if top_labels is not None:
            decider = self.learn_to_decide(top_labels)
            self.warnings += decider.warnings(spec.max_error) if spec.max_error else ()

    def learn_to_decide(self, rows: TopLabels) -> Decider:
        proven = self.fit.exchangeable and self.fit.method == "split"
        confidence = self.spec.confidence or DEFAULT_CONFIDENCE
        self.decider = Decider(rows, self.fit.group_names, confidence, proven)
        return self.decider

    @classmethod
    def restore(
        cls,
        spec: "CalibrationSpec",
        fit: Fit,
        arrays: Mapping[str, NDArray[Any]],
        classes: Sequence[Hashable],
    ) -> Self:
        """From an earlier calibrator's `spec`, `fit` and `arrays`."""
        spec, strata = spec.for_method(fit.method), fit.strata(spec.scope, classes)
        calibration = Calibration(
            arrays["plausibilities"],
            len(classes),
            fit.score,
            method=fit.method,
            scope=strata.counted_as,
            folds=arrays.get("folds"),
            strata=arrays.get("strata"),
            confidence=spec.confidence,
            n_groups=len(strata.names),
            n_models=fit.n_models,
            label_strata=strata.of_labels,
            weights=arrays.get("weights"),
        )
        return cls(spec, fit, calibration, strata, TopLabels.among(arrays))

    @property
    def nbytes(self) -> int:
        return self.calibration.nbytes + _DECIDER_BYTES_PER_ROW * self.fit.n

    @property
    def arrays(self) -> dict[str, NDArray[Any] | None]:
        return self.calibration.arrays() | (self.decider.rows._asdict() if self.decider else {})

    def guarantee(self, alpha: float | None = None) -> Guarantee:
        return self.promise(alpha or self.spec.alpha)[0]

    def level_for(self, alpha: float) -> float:
        """The α to count with. Any other than the spec's gets the plain sets."""
        return applied(self.fit.level, alpha) if alpha == self.spec.alpha else alpha

    def predict(
        self,
        probabilities: ArrayLike,
        alpha: float | None = None,
        *,
        groups: ArrayLike | None = None,
        u: ArrayLike | None = None,
        features: ArrayLike | None = None,
        allow_empty: bool = False,
        p_values: bool = False,
    ) -> Sets:
        """Sets for `probabilities` of shape (rows, classes), or (models, rows, classes).

        They are logits if those of the fit were. `groups` and `u` have the shape (rows,), and
        `features` (rows, columns): pass those that the fit had.
        """
        if self._had_features not in (None, features is not None):
            raise ValueError("Pass `features` to both the fit and the prediction, or to neither")
        outputs = np.array(probabilities, np.float64, ndmin=3, order="C")
        draws = self.randomizer.u(Features.of(outputs[0] if features is None else features), u)
        prepared = self.prepare(outputs)
        return self.calibration.predict(
            prepared,
            draws,
            self.level_for(self.spec.alpha if alpha is None else alpha),
            groups=self.strata_of(prepared, None if groups is None else Groups.of(groups)),
            allow_empty=allow_empty,
            p_values=p_values,
        )

    def decide(
        self,
        probabilities: ArrayLike,
        max_error: float | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Decisions:
        """Each row's class, or −1 for "send to a person". The arguments are as for `predict`."""
        if (level := self.spec.max_error if max_error is None else max_error) is None:
            raise ValueError("Pass `max_error`, here or to the spec")
        assert self.decider is not None
        prepared = self.prepare(np.array(probabilities, np.float64, copy=None, ndmin=3, order="C"))
        if prepared.shape[::2] != (
            expected := (self.calibration.n_models, self.calibration.n_classes)
        ):
            raise ValueError(f"probabilities must hold (models, classes) = {expected} for each row")
        self.fit.score.check_inputs(prepared, np.zeros(1))
        strata = self.strata_of(prepared, None if groups is None else Groups.of(groups))
        labels = self.decider.decide(mean_of(prepared), strata, level)
        return Decisions(labels, self.decider.rule(level).guarantee)

    def prepare(self, outputs: Floats) -> Floats:
        """Outputs of shape (models, rows, classes), as the probabilities that were calibrated."""
        if len(outputs) > self.calibration.n_models == 1:
            outputs = average_models(outputs)[None]
        return tempered(outputs, self.fit.temperature, self.fit.tempers_logits)

    def strata_of(self, prepared: Floats, groups: Groups | None) -> Ints | None:
        """Each row's stratum, where that does not depend on its label."""
        if not isinstance(self.strata, RowStrata):
            return None
        return self.strata.of_rows(mean_of(prepared), groups)

    def short_groups(self, alpha: float, groups: Groups) -> tuple[ResultWarning, ...]:
        """The warning for those of these groups that have too few rows."""
        distinct = Groups(groups.names, np.arange(len(groups.names)))
        own = self.strata.of_rows(np.empty((len(groups.names), 0)), distinct)
        return short_strata(self.calibration, alpha, groups.names, self.strata, own)

    def judge(self, alpha: float, covered: Bools, labels: Ints, row_strata: Ints | None) -> Verdict:
        """Whether these rows show the promise broken. `row_strata` are from `strata_of`."""
        strata = self.strata.of_labelled(row_strata, labels)
        promised = None if strata is None else self.strata.promised(strata)
        return judge(self.calibration, alpha, covered, promised, self.strata.names)
