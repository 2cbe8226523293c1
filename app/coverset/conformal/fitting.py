"""From a spec and labelled rows to a calibrator."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import fields
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from coverset.arrays import Floats, Ints
from coverset.conformal import guarantees
from coverset.conformal.calibrator import Calibrator, Fit
from coverset.conformal.decisions import TopLabels
from coverset.conformal.diagnostics.profile import for_method, profile_of
from coverset.conformal.diagnostics.warnings import fitting_warnings
from coverset.conformal.level import applied
from coverset.conformal.options import Method
from coverset.conformal.randomization import Features, Randomizer, choose_gain, complete_draws
from coverset.conformal.scores import Score, ScoreFunction, check_codes
from coverset.conformal.shift import Target, estimate_weights, require_effective_rows
from coverset.conformal.strata import Groups, Parting, Strata, difficulty_edges
from coverset.conformal.thresholds import Calibration
from coverset.conformal.tuning import (
    AUTO_SCORES,
    apply_temperature,
    fit_temperature,
    size_on_own_rows,
    tempered,
    tune_raps,
)
from coverset.conformal.weighting import check_weights, resample
from coverset.errors import InvalidInput, TooFewRows

if TYPE_CHECKING:
    from coverset.conformal.spec import CalibrationSpec

FLOOR_PROBABILITY = 0.95

_TUNING_SHARE = 0.2
_FEWEST_TUNING_ROWS, _MOST_TUNING_ROWS = 20, 5000
# Each use of the seed has a stream of its own.
_TUNING_STREAM, _RESAMPLING_STREAM = 2, 4
# A stratum's size is left to chance, so it is planned at several times the rows that it needs.
_MOST_DIFFICULTIES, _SPARE_FACTOR = 5, 5


class FitArguments(TypedDict, total=False):
    # Whether the rows hold logits in place of probabilities.
    logits: bool
    # (rows,): each row's group, for the group scope.
    groups: Groups | ArrayLike | None
    # (rows,): the draws, for the randomization fresh.
    u: ArrayLike | None
    # (rows, columns): what the hashed u follows. By default the probabilities, which will not do
    # with several models.
    features: Features | ArrayLike
    # With any method but split, `folds` of shape (rows,) gives the model that scored each row.
    method: Method
    folds: Ints | None
    # (models, rows, classes), for rows that no model has seen. It refines the profile's sizes.
    unseen_probabilities: Floats
    # Names for the warnings.
    classes: Sequence[Hashable]
    # False where the rows may differ in kind from new ones. Nothing is then proven.
    exchangeable: bool
    # For split: unlabelled rows to reweigh these to, or else your own weights, of shape (rows,).
    target: Target
    weights: ArrayLike
    # A self-correcting level, to stand in for the spec's α.
    level: float | None
    # Your own, in place of those that the spec names.
    score: ScoreFunction
    strata: Strata


def _tuning_rows(spec: "CalibrationSpec", n: int) -> int:
    if spec.scope != "difficulty" and "auto" not in (
        spec.score,
        spec.temperature,
        spec.raps_lambda,
    ):
        return 0
    return min(max(int(_TUNING_SHARE * n), _FEWEST_TUNING_ROWS), _MOST_TUNING_ROWS)


def tuning_split(spec: "CalibrationSpec", n: int) -> tuple[Ints, Ints | slice]:
    """The rows that parameters are fitted to, and the rest, which alone may give scores."""
    if not (n_tuning := _tuning_rows(spec, n)):
        return np.arange(0), slice(None)
    shuffled = np.random.default_rng([spec.seed, _TUNING_STREAM]).permutation(n)
    return shuffled[:n_tuning], np.sort(shuffled[n_tuning:])


def require_rows(spec: "CalibrationSpec", n: int, what: str = "rows") -> None:
    """Refuse a calibration that could never leave a label out."""
    needed = guarantees.rows_needed(spec.alpha, spec.confidence)
    if n - (tuning := _tuning_rows(spec, n)) >= needed:
        return
    level = f"alpha {spec.alpha:g}"
    level += f" with confidence {spec.confidence:g}" if spec.confidence else ""
    besides = f", besides {tuning} to tune on" if tuning else ""
    raise TooFewRows(
        f"Calibrating at {level} needs at least {needed} {what}{besides}, and there are {n}. "
        "Send more rows, or raise alpha."
    )


class _Rows(NamedTuple):
    outputs: Floats
    labels: Ints
    u: Floats
    groups: Groups | None
    logits: bool

    def take(self, rows: Ints | slice) -> "_Rows":
        groups = self.groups and self.groups.take(rows)
        return _Rows(self.outputs[rows], self.labels[rows], self.u[rows], groups, self.logits)

    def probabilities(self, temperature: float | None) -> Floats:
        return tempered(self.outputs, temperature, self.logits)


def _parting(
    spec: "CalibrationSpec", tuning: _Rows, kept: _Rows, temperature: float | None
) -> Parting:
    needed = guarantees.rows_needed(spec.alpha, spec.confidence)
    if spec.scope == "difficulty":
        n_strata = np.clip(len(kept.labels) // (_SPARE_FACTOR * needed), 1, _MOST_DIFFICULTIES)
        tops = tuning.probabilities(temperature).max(axis=1)
        return Parting(difficulty_edges=difficulty_edges(tops, int(n_strata)))
    if spec.rare_labels == "pool":
        counts = np.bincount(kept.labels, minlength=kept.outputs.shape[1])
        return Parting(pooled=tuple(np.flatnonzero(counts < needed).tolist()))
    return Parting(
        group_names=tuple(kept.groups.names) if kept.groups and spec.scope == "group" else ()
    )


def _tune(
    spec: "CalibrationSpec", rows: _Rows, strata_at: Callable[[float | None], Strata]
) -> tuple[Score, float | None]:
    """The spec's score and temperature, with each `auto` fitted to these rows."""
    given = spec.temperature
    fitted = partial(fit_temperature, rows.outputs, rows.labels, logits=rows.logits)
    temperature = fitted() if given == "auto" else given
    if spec.score == "auto":
        sizes = {}
        for each in [temperature] if given else [None, fitted()]:
            probabilities, strata = rows.probabilities(each), strata_at(each)
            own = strata.of_labelled(strata.of_rows(probabilities, rows.groups), rows.labels)
            for score in AUTO_SCORES:
                plausibilities = score.plausibilities(probabilities, rows.u)
                sizes[score, each] = size_on_own_rows(
                    plausibilities, rows.labels, spec.alpha, own, strata.counted_as
                )
        return min(sizes, key=sizes.__getitem__)
    if spec.raps_lambda == "auto":
        probabilities = apply_temperature(rows.outputs, temperature or 1, logits=rows.logits)
        return tune_raps(probabilities, rows.labels, rows.u, spec.alpha), temperature
    parameters = {each.name: getattr(spec, each.name, None) for each in fields(Score)}
    chosen: dict[str, Any] = {name: each for name, each in parameters.items() if each is not None}
    return Score(spec.score, **chosen), temperature


def check_shift(spec: "CalibrationSpec", shift: str) -> None:
    if spec.confidence:
        raise InvalidInput(
            "`confidence` is a proven promise, and the weights of a `shift` are estimates. Send "
            "`confidence`: 0 to turn it off.",
            field="shift",
        )
    if shift == "label" and spec.scope in ("label", "label_max"):
        raise InvalidInput(
            f"The scope {spec.scope} keeps its promise under any mix of classes already. Leave "
            "`shift` out, or send `scope`: marginal.",
            field="shift",
        )


def _weights(
    spec: "CalibrationSpec", rows: _Rows, temperature: float | None, given: FitArguments
) -> Floats | None:
    if (target := given.get("target")) is not None:
        if "weights" in given:
            raise ValueError("Pass `target` or `weights`, not both")
        check_shift(spec, target.shift)
        outputs = np.asarray(target.probabilities, np.float64)
        own, theirs = rows.probabilities(temperature), tempered(outputs, temperature, rows.logits)
        return estimate_weights(target, own, rows.labels, theirs, spec.alpha, spec.seed)
    if "weights" not in given:
        return None
    check_weights(weights := np.asarray(given["weights"], np.float64), len(rows.labels))
    return weights


def fit_calibrator(
    spec: "CalibrationSpec", rows: ArrayLike, targets: ArrayLike, **given: Unpack[FitArguments]
) -> Calibrator:
    if unknown := given.keys() - FitArguments.__annotations__:
        raise TypeError(f"fit() has no argument {min(unknown)!r}")
    outputs, labels = np.asarray(rows, np.float64), np.asarray(targets)
    if outputs.ndim != 2:
        raise ValueError(f"probabilities must have the shape (rows, classes), not {outputs.shape}")
    n, n_classes = outputs.shape
    check_codes("labels", labels, n, n_classes)
    require_rows(spec, n)
    method, logits = given.get("method", "split"), given.get("logits", False)

    features, gain = Features.of(given.get("features", outputs)), None
    if spec.randomization == "hashed":
        if method != "split" and "features" not in given:
            raise ValueError("With several models, the randomization hashed needs `features`")
        gain = choose_gain(features.values, features.numbers, spec.seed)
    draws = given.get("u")
    if spec.randomization == "fresh" and draws is None:
        draws = complete_draws(np.full(n, np.nan), spec.seed)
    u = Randomizer(spec.randomization, spec.seed, gain).u(features, draws)
    groups = None if (each := given.get("groups")) is None else Groups.of(each)

    every = _Rows(outputs, labels, u, groups, logits)
    to_tune, to_keep = tuning_split(spec, n)
    tuning, kept = every.take(to_tune), every.take(to_keep)
    classes, parting = given.get("classes", range(n_classes)), partial(_parting, spec, tuning, kept)

    def strata_at(temperature: float | None) -> Strata:
        return given.get("strata") or parting(temperature).strata(spec.scope, classes)

    named_score, temperature = _tune(spec, tuning, strata_at)
    score, strata = given.get("score", named_score), strata_at(temperature)
    probabilities, labels, u = kept.probabilities(temperature), kept.labels, kept.u
    row_strata = strata.of_labelled(strata.of_rows(probabilities, kept.groups), labels)
    plausibilities = score.plausibilities(probabilities, u)[np.arange(len(labels)), labels]
    # The rows that stand for those to be served, in the profile and for decisions.
    typical: Ints | slice = slice(None)
    weights = None
    if (row_weights := _weights(spec, every, temperature, given)) is not None:
        require_effective_rows(weights := row_weights[to_keep], spec.alpha)
        typical = resample(weights, np.random.default_rng([spec.seed, _RESAMPLING_STREAM]))
    typical_strata = None if row_strata is None else row_strata[typical]
    sort_scores = partial(
        Calibration,
        *(plausibilities, n_classes, score),
        scope=strata.counted_as,
        strata=row_strata,
        confidence=spec.confidence,
        n_groups=len(strata.names),
        label_strata=strata.of_labels,
        weights=weights,
    )
    n_models = 1
    if (folds := given.get("folds")) is not None:
        check_codes("folds", folds, n)
        folds, n_models = np.asarray(folds)[to_keep], int(np.max(folds)) + 1
    calibration = sort_scores(method=method, folds=folds, n_models=n_models)
    as_split = calibration if method == "split" else sort_scores()
    level = given.get("level")
    counted_at = applied(level, spec.alpha)
    typical_rows = probabilities[typical], labels[typical]
    profile = profile_of(
        as_split,
        spec.alpha,
        counted_at,
        plausibilities[typical],
        *typical_rows,
        u[typical],
        typical_strata,
    )
    if method != "split" and (unseen := given.get("unseen_probabilities")) is not None:
        unseen = tempered(unseen, temperature, logits)
        profile = for_method(profile, spec.alpha, calibration, as_split, unseen, row_strata)

    # With several models, the tuning rows trained those that score the rest.
    exchangeable = given.get("exchangeable", True) and (method == "split" or not len(to_tune))
    exchangeable, target = exchangeable and weights is None, given.get("target")
    floor = calibration.coverage_floor(spec.alpha, spec.confidence or FLOOR_PROBABILITY)
    proves = exchangeable and level is None
    fit = Fit(
        **vars(parting(temperature)),
        method=method,
        n=calibration.n,
        n_models=n_models,
        score=named_score,
        temperature=temperature,
        tempers_logits=logits,
        u_gain=gain,
        shift=target.shift if target else None,
        target_n=len(target.probabilities) if target else None,
        effective_n=None if weights is None else calibration.effective_n,
        exchangeable=exchangeable,
        level=level,
        threshold=calibration.threshold(counted_at),
        proven=calibration.proven(spec.alpha) if proves else None,
        coverage_floor=floor if proves else None,
        profile=profile,
    )
    shared_u = u if gain is not None and named_score.name != "lac" else None
    warnings = fitting_warnings(
        calibration, spec.alpha, strata, row_strata, probabilities, labels, classes, shared_u
    )
    tops = TopLabels.of(*typical_rows, typical_strata if fit.group_names else None)
    calibrator = Calibrator(spec, fit, calibration, strata, tops, warnings, "features" in given)
    calibrator.row_weights = row_weights
    return calibrator
