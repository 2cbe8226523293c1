"""From a spec and labelled rows to a calibrator."""

from collections.abc import Hashable, Sequence
from dataclasses import fields
from functools import partial
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from coverset.arrays import Floats, Ints
from coverset.conformal import guarantees
from coverset.conformal.calibrator import Calibrator, Fit
from coverset.conformal.diagnostics.profile import for_method, profile_of
from coverset.conformal.diagnostics.warnings import fitting_warnings
from coverset.conformal.options import Method
from coverset.conformal.randomization import Features, Randomizer, choose_gain, complete_draws
from coverset.conformal.scores import Score, ScoreFunction, check_codes
from coverset.conformal.strata import Groups, Strata, strata_for
from coverset.conformal.thresholds import Calibration
from coverset.conformal.tuning import apply_temperature, fit_temperature, tune_raps
from coverset.errors import TooFewRows

if TYPE_CHECKING:
    from coverset.conformal.spec import CalibrationSpec

FLOOR_PROBABILITY = 0.95

_TUNING_SHARE = 0.2
_FEWEST_TUNING_ROWS, _MOST_TUNING_ROWS = 20, 5000
# Each use of the seed has a stream of its own.
_TUNING_STREAM = 2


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
    # Your own, in place of those that the spec names.
    score: ScoreFunction
    strata: Strata


def _tuning_rows(spec: "CalibrationSpec", n: int) -> int:
    if "auto" not in (spec.temperature, spec.raps_lambda):
        return 0
    return min(max(int(_TUNING_SHARE * n), _FEWEST_TUNING_ROWS), _MOST_TUNING_ROWS)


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


def _tune(
    spec: "CalibrationSpec", outputs: Floats, labels: Ints, u: Floats, logits: bool
) -> tuple[Score, float | None]:
    """The spec's score and temperature, with each `auto` fitted to these rows."""
    given = spec.temperature
    temperature = fit_temperature(outputs, labels, logits=logits) if given == "auto" else given
    if spec.raps_lambda == "auto":
        probabilities = apply_temperature(outputs, temperature or 1, logits=logits)
        return tune_raps(probabilities, labels, u, spec.alpha), temperature
    parameters = {each.name: getattr(spec, each.name, None) for each in fields(Score)}
    chosen: dict[str, Any] = {name: each for name, each in parameters.items() if each is not None}
    return Score(spec.score, **chosen), temperature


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

    # Rows that parameters were fitted to must stay out of the scores.
    tuning = np.arange(0)
    kept: Ints | slice = slice(None)
    if n_tuning := _tuning_rows(spec, n):
        shuffled = np.random.default_rng([spec.seed, _TUNING_STREAM]).permutation(n)
        tuning, kept = shuffled[:n_tuning], np.sort(shuffled[n_tuning:])
    named_score, temperature = _tune(spec, outputs[tuning], labels[tuning], u[tuning], logits)
    probabilities, labels, u = outputs[kept], labels[kept], u[kept]
    if temperature is not None or logits:
        probabilities = apply_temperature(probabilities, temperature or 1, logits=logits)

    score, classes = given.get("score", named_score), given.get("classes", range(n_classes))
    group_names: Any = tuple(groups.names) if groups and spec.scope == "group" else ()
    strata = given.get("strata") or strata_for(spec.scope, classes, group_names)
    row_strata = strata.of_labelled(
        strata.of_rows(probabilities, groups and groups.take(kept)), labels
    )
    plausibilities = score.plausibilities(probabilities, u)[np.arange(len(labels)), labels]
    sort_scores = partial(
        Calibration,
        *(plausibilities, n_classes, score),
        scope=strata.counted_as,
        strata=row_strata,
        confidence=spec.confidence,
        n_groups=len(strata.names),
    )
    calibration = sort_scores(method=method, folds=given.get("folds"))
    as_split = calibration if method == "split" else sort_scores()
    profile = profile_of(as_split, spec.alpha, plausibilities, probabilities, u, row_strata)
    if method != "split" and (unseen := given.get("unseen_probabilities")) is not None:
        profile = for_method(profile, spec.alpha, calibration, as_split, unseen, row_strata)

    exchangeable = given.get("exchangeable", True)
    floor = calibration.coverage_floor(spec.alpha, spec.confidence or FLOOR_PROBABILITY)
    fit = Fit(
        method=method,
        n=calibration.n,
        score=named_score,
        temperature=temperature,
        tempers_logits=logits,
        u_gain=gain,
        group_names=group_names,
        exchangeable=exchangeable,
        threshold=calibration.threshold(spec.alpha),
        proven=calibration.proven(spec.alpha) if exchangeable else None,
        coverage_floor=floor if exchangeable else None,
        profile=profile,
    )
    shared_u = u if gain is not None and spec.score != "lac" else None
    warnings = fitting_warnings(
        calibration, spec.alpha, strata, row_strata, probabilities, labels, classes, shared_u
    )
    return Calibrator(spec, fit, calibration, strata, warnings, "features" in given)
