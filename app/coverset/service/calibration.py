"""From rows and their out-of-sample probabilities to a stored calibration."""

from dataclasses import dataclass, replace

import numpy as np

from coverset.arrays import Floats, Ints
from coverset.conformal import Calibration, Score, guarantees
from coverset.conformal.options import Method
from coverset.conformal.tuning import apply_temperature, fit_temperature, tune_raps
from coverset.errors import ResultWarning, TooFewRows
from coverset.registry.records import CalibrationRecord, Profile, Spec
from coverset.service import cautions
from coverset.service.options import fixed_score
from coverset.service.rows import feature_hashes, pack_hashes
from coverset.serving.scoring import Randomizer, groups_of, u_gain
from coverset.settings import Limits
from coverset.storage.blobs import Draft
from coverset.storage.packing import LabelledRows, pack

CURVE_ALPHAS = (0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5)
FLOOR_PROBABILITY = 0.95

_TUNING_SHARE = 0.2
_FEWEST_TUNING_ROWS, _MOST_TUNING_ROWS = 20, 5000
_PROFILE_CELLS = 200_000
_HISTOGRAM_BINS = 40
# Each use of the seed has a stream of its own, independent of the folds'.
_U_STREAM, _TUNING_STREAM = 1, 2


def _tuning_rows(n: int, options: Spec) -> int:
    if "auto" not in (options.temperature, options.raps_lambda):
        return 0
    return min(max(int(_TUNING_SHARE * n), _FEWEST_TUNING_ROWS), _MOST_TUNING_ROWS)


def require_rows(n: int, options: Spec, what: str = "rows") -> None:
    """Refuse a calibration that could never leave a label out."""
    needed = guarantees.rows_needed(options.alpha, options.confidence)
    if n - (tuning := _tuning_rows(n, options)) >= needed:
        return
    level = f"alpha {options.alpha:g}"
    level += f" with confidence {options.confidence:g}" if options.confidence else ""
    besides = f", besides {tuning} to tune on" if tuning else ""
    raise TooFewRows(
        f"Calibrating at {level} needs at least {needed} {what}{besides}, and there are {n}. "
        "Send more rows, or raise alpha."
    )


@dataclass(frozen=True)
class Calibrated:
    record: CalibrationRecord
    calibration: Calibration
    warnings: tuple[ResultWarning, ...]


def calibrate_rows(
    draft: Draft,
    limits: Limits,
    rows: LabelledRows,
    probabilities: Floats,
    options: Spec,
    *,
    method: Method = "split",
    folds: Ints | None = None,
    logits: bool = False,
    picked_labels: bool = False,
    unseen_outputs: Floats | None = None,
) -> Calibrated:
    """`probabilities`, or `logits`, has a row for each of `rows`; for split, each not trained on.

    `unseen_outputs` are all the models' probabilities for rows that none of them has seen.
    """
    exchangeable = not picked_labels and not rows.groups
    rows = replace(rows, u=_draws(rows, options))
    held = rows
    if method == "split" and rows.trained.any():
        held = rows.take(np.flatnonzero(~rows.trained))
    gain = u_gain(held.table, options.seed) if options.randomization == "hashed" else None
    u, labels = Randomizer(held.table.schema, options, gain).u(held.table, held.u), held.labels
    group_names: list[str | None] = []
    strata = None if options.scope == "marginal" else labels
    if options.group_by is not None:
        group_names, strata = groups_of(held.table, options.group_by)
        limits.enforce("max_classes", len(group_names), "groups")

    score = fixed_score(options)
    temperature = None if options.temperature == "auto" else options.temperature
    if n_tuning := _tuning_rows(len(held), options):
        shuffled = np.random.default_rng([options.seed, _TUNING_STREAM]).permutation(len(held))
        tune, keep = shuffled[:n_tuning], np.sort(shuffled[n_tuning:])
        score, temperature = _tune(probabilities[tune], labels[tune], u[tune], options, logits)
        probabilities, labels, u = probabilities[keep], labels[keep], u[keep]
        strata = None if strata is None else strata[keep]
    if temperature is not None:
        probabilities = apply_temperature(probabilities, temperature, logits=logits)

    n_classes, alpha = len(rows.classes), options.alpha
    plausibilities = score.of_true_labels(probabilities, labels, u)
    as_split = Calibration(
        plausibilities,
        n_classes,
        score,
        scope=options.scope,
        strata=strata,
        confidence=options.confidence,
        n_groups=len(group_names),
    )
    calibration = as_split
    if method != "split":
        calibration = Calibration(
            plausibilities,
            n_classes,
            score,
            method=method,
            scope=options.scope,
            folds=folds,
            strata=strata,
        )
    profile = _profile(as_split, alpha, plausibilities, probabilities, u, strata)
    if method != "split" and unseen_outputs is not None:
        profile = _for_the_method(profile, calibration, as_split, unseen_outputs, strata, alpha)
    floor_probability = options.confidence or FLOOR_PROBABILITY
    record = CalibrationRecord(
        options=options,
        method=method,
        n=calibration.n,
        score=score,
        temperature=temperature,
        schema=rows.table.schema,
        group_names=tuple(group_names),
        exchangeable=exchangeable,
        threshold=calibration.threshold(alpha),
        proven=calibration.proven(alpha) if exchangeable else None,
        coverage_floor=calibration.coverage_floor(alpha, floor_probability)
        if exchangeable
        else None,
        profile=profile,
        scores_blob=draft.add(pack(plausibilities=plausibilities, folds=folds, strata=strata)),
        rows_blob=draft.add(rows.pack()),
        hashes_blob=draft.add(pack_hashes(held.table, held.labels)),
        picked_labels=picked_labels,
        u_gain=gain,
        tempers_logits=logits,
    )
    ruled_out = probabilities[np.arange(len(labels)), labels] == 0
    warnings = (
        *cautions.short_strata(calibration, alpha, group_names or rows.classes),
        *cautions.absent_classes(labels, rows.classes),
        *cautions.zero_probabilities(calibration, alpha, ruled_out, strata),
    )
    if options.randomization == "hashed" and options.score != "lac":
        warnings += cautions.shared_u(feature_hashes(held.table))
    return Calibrated(record, calibration, warnings)


def _draws(rows: LabelledRows, options: Spec) -> Floats:
    """Under `fresh`, each row keeps the u that it has and draws one if it has none."""
    if options.randomization != "fresh":
        return np.full(len(rows), np.nan)
    drawn = np.random.default_rng([options.seed, _U_STREAM, len(rows)]).random(len(rows))
    return np.where(np.isnan(rows.u), drawn, rows.u)


def _tune(
    probabilities: Floats, labels: Ints, u: Floats, options: Spec, logits: bool
) -> tuple[Score, float | None]:
    given = options.temperature
    temperature = (
        fit_temperature(probabilities, labels, logits=logits) if given == "auto" else given
    )
    if options.raps_lambda != "auto":
        return fixed_score(options), temperature
    if temperature is not None:
        probabilities = apply_temperature(probabilities, temperature, logits=logits)
    return tune_raps(probabilities, labels, u, options.alpha), temperature


def _profile(
    as_split: Calibration,
    alpha: float,
    plausibilities: Floats,
    probabilities: Floats,
    u: Floats,
    strata: Ints | None,
) -> Profile:
    """Each row is judged by the one model that did not see it, so folds count as one split."""
    step = -(-probabilities.size // _PROFILE_CELLS)
    some, some_u = np.ascontiguousarray(probabilities[None, ::step]), u[::step].copy()
    groups = None if strata is None else strata[::step].copy()
    sizes = {
        level: float(as_split.predict(some, some_u, level, groups=groups).sizes.mean())
        for level in sorted({*CURVE_ALPHAS, alpha})
    }
    scores = 1 - plausibilities
    span = min(0.0, scores.min()), max(1.0, scores.max())
    counts, edges = np.histogram(scores, _HISTOGRAM_BINS, span)
    return Profile(
        sizes[alpha],
        tuple(sizes),
        tuple(sizes.values()),
        tuple(edges.tolist()),
        tuple(counts.tolist()),
    )


def _for_the_method(
    profile: Profile,
    calibration: Calibration,
    as_split: Calibration,
    outputs: Floats,
    strata: Ints | None,
    alpha: float,
) -> Profile:
    """Scale the sizes by how all the models' sets compare with those of one."""
    n_models, n_rows, n_classes = map(int, outputs.shape)
    random = np.random.default_rng(0)
    u, groups = random.random(n_rows), None if strata is None else random.choice(strata, n_rows)
    single = outputs[None, np.arange(n_rows) % n_models, np.arange(n_rows)]
    sizes = {}
    for level, size in zip(profile.alphas, profile.mean_sizes, strict=True):
        own = calibration.predict(outputs, u, level, groups=groups).sizes.mean()
        one = as_split.predict(single, u, level, groups=groups).sizes.mean()
        sizes[level] = float(np.clip(size * own / one, 1, n_classes))
    return replace(profile, mean_size=sizes[alpha], mean_sizes=tuple(sizes.values()))
