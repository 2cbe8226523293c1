"""A fitted calibration: from a model's outputs to sets, and what is promised of those."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from coverset.arrays import Bools, Floats, Ints
from coverset.conformal import guarantees
from coverset.conformal.counting import average_models
from coverset.conformal.diagnostics.profile import Profile
from coverset.conformal.diagnostics.verdict import Verdict, judge
from coverset.conformal.diagnostics.warnings import short_strata
from coverset.conformal.options import Method, Scope
from coverset.conformal.randomization import Features, Randomizer
from coverset.conformal.scores import Score
from coverset.conformal.strata import Groups, RowStrata, Strata, strata_for
from coverset.conformal.thresholds import Calibration, Sets
from coverset.conformal.tuning import apply_temperature
from coverset.errors import ResultWarning

if TYPE_CHECKING:
    from coverset.conformal.spec import CalibrationSpec


@dataclass(frozen=True)
class Guarantee:
    """`target` is 1 − α. `proven` is what theory proves, or null where no theorem applies."""

    method: Method
    scope: Scope
    target: float
    proven: float | None


@dataclass(frozen=True, kw_only=True)
class Fit:
    """What fitting found, apart from its arrays. The figures are at the spec's α."""

    method: Method
    n: int
    # As tuned, where the spec says "auto".
    score: Score
    temperature: float | None
    # Whether the temperature divides the model's logits, rather than the log of their softmax.
    tempers_logits: bool = False
    # Of the smooth u. None where `hashed` takes the exact bits of the row's numbers.
    u_gain: float | None = None
    group_names: tuple[str | None, ...]
    # False where folds came from groups, or labels may have been picked by hand.
    exchangeable: bool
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
        return vars(spec.for_method(self.method)) | own | {"temperature": self.temperature}


def _promise(
    fit: Fit, scope: Scope, calibration: Calibration, strata: Strata, alpha: float
) -> tuple[Guarantee, tuple[ResultWarning, ...]]:
    proven = calibration.proven(alpha) if fit.exchangeable else None
    guarantee = Guarantee(fit.method, scope, guarantees.target_coverage(alpha), proven)
    by_row = isinstance(strata, RowStrata)
    return guarantee, () if by_row else short_strata(calibration, alpha, strata.names, strata)


class Calibrator:
    """Made by `CalibrationSpec.fit`. It serves any α, and threads may share it.

    `warnings` holds what fitting noticed. `calibration` holds the sorted scores.
    """

    def __init__(
        self,
        spec: "CalibrationSpec",
        fit: Fit,
        calibration: Calibration,
        strata: Strata,
        warnings: tuple[ResultWarning, ...] = (),
        had_features: bool | None = None,
    ) -> None:
        self.spec, self.fit, self.calibration, self.strata = spec, fit, calibration, strata
        self.profile, self.warnings, self._had_features = fit.profile, warnings, had_features
        self.randomizer = Randomizer(spec.randomization, spec.seed, fit.u_gain)
        # A method would make a cycle, which keeps an evicted model until a full collection.
        self.promise = lru_cache(maxsize=128)(
            partial(_promise, fit, spec.scope, calibration, strata)
        )

    @classmethod
    def restore(
        cls,
        spec: "CalibrationSpec",
        fit: Fit,
        arrays: Mapping[str, NDArray[Any]],
        classes: Sequence[Hashable],
    ) -> Self:
        """From an earlier calibrator's `spec`, `fit` and `arrays`."""
        spec, strata = spec.for_method(fit.method), strata_for(spec.scope, classes, fit.group_names)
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
        )
        return cls(spec, fit, calibration, strata)

    @property
    def arrays(self) -> dict[str, NDArray[Any] | None]:
        return self.calibration.arrays()

    def guarantee(self, alpha: float | None = None) -> Guarantee:
        return self.promise(alpha or self.spec.alpha)[0]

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
        tempered = self.prepare(outputs)
        return self.calibration.predict(
            tempered,
            draws,
            self.spec.alpha if alpha is None else alpha,
            groups=self.strata_of(tempered, None if groups is None else Groups.of(groups)),
            allow_empty=allow_empty,
            p_values=p_values,
        )

    def prepare(self, outputs: Floats) -> Floats:
        """Outputs of shape (models, rows, classes), as the probabilities that were calibrated."""
        if len(outputs) > self.calibration.n_models == 1:
            outputs = average_models(outputs)[None]
        if (temperature := self.fit.temperature) is not None or self.fit.tempers_logits:
            outputs = apply_temperature(outputs, temperature or 1, logits=self.fit.tempers_logits)
        return outputs

    def strata_of(self, prepared: Floats, groups: Groups | None) -> Ints | None:
        """Each row's stratum, where that does not depend on its label."""
        if not isinstance(self.strata, RowStrata):
            return None
        mean = prepared[0] if len(prepared) == 1 else average_models(prepared)
        return self.strata.of_rows(mean, groups)

    def short_groups(self, alpha: float, groups: Groups) -> tuple[ResultWarning, ...]:
        """The warning for those of these groups that have too few rows."""
        distinct = Groups(groups.names, np.arange(len(groups.names)))
        own = self.strata.of_rows(np.empty((len(groups.names), 0)), distinct)
        return short_strata(self.calibration, alpha, groups.names, self.strata, own)

    def judge(self, alpha: float, covered: Bools, labels: Ints, row_strata: Ints | None) -> Verdict:
        """Whether these rows show the promise broken. `row_strata` are from `strata_of`."""
        strata = self.strata.of_labelled(row_strata, labels)
        return judge(self.calibration, alpha, covered, strata, self.strata.names)
