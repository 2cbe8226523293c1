"""How a version's sets do on labelled rows that it has never seen."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field

from coverset.arrays import Bools, Ints
from coverset.conformal import guarantees
from coverset.conformal.diagnostics.metrics import Summary, summarize, summarize_strata
from coverset.conformal.diagnostics.verdict import beyond_luck, strata_below
from coverset.errors import ResultWarning
from coverset.fields import Seed
from coverset.service.breakdowns import WorstSlab, bins_of, find_worst_slab
from coverset.service.calibration import CURVE_ALPHAS
from coverset.service.context import Service
from coverset.service.rows import labels_of, refuse_seen_rows, some_rows, with_column
from coverset.serving.loaded_version import LoadedVersion
from coverset.serving.predictor import Guarantee, Prediction, PredictOptions, Predictor, SetOptions
from coverset.serving.scoring import groups_of
from coverset.tables.schema import Label
from coverset.tables.source import Source

# The curve judges each row a dozen times, so past this many probabilities it takes a sample.
_CURVE_CELLS = 2**23


class EvaluateOptions(SetOptions):
    by: list[str] = Field(
        default_factory=list,
        max_length=100,
        fail_fast=True,
        description="Columns to break coverage down by. The model need not use them.",
    )
    seed: Seed = Field(0, description="Seeds the search for the worst slab.")


@dataclass(frozen=True)
class LabelSummary(Summary):
    label: Label


@dataclass(frozen=True)
class GroupSummary(Summary):
    group: str | None


@dataclass(frozen=True)
class Verdict:
    """On the promise that was made: overall, and for each label or group where that is the scope.

    `unlucky` is a significant shortfall that a sound calibration of this size may have by chance.
    `strata` are the labels or groups that undercover, and `unlucky_strata` those that are unlucky.
    """

    status: Literal["ok", "unlucky", "undercovering"]
    strata: list[Label | None]
    unlucky_strata: list[Label | None]


@dataclass(frozen=True)
class SizeSummary(Summary):
    size: int


@dataclass(frozen=True)
class ValueSummary(Summary):
    """`value` is a category, a number, a range of numbers, or null for missing."""

    value: str | None


@dataclass(frozen=True)
class Gaps:
    """In each breakdown, the farthest that any coverage lies from the target."""

    label: float
    size: float
    columns: dict[str, float]


@dataclass(frozen=True)
class CurvePoint:
    alpha: float
    n: int
    coverage: float
    mean_size: float


@dataclass(frozen=True)
class Evaluation(Summary):
    model: str
    version: int
    alpha: float
    guarantee: Guarantee
    verdict: Verdict
    worst_slab: WorstSlab | None
    by_label: list[LabelSummary]
    by_group: list[GroupSummary]
    by_size: list[SizeSummary]
    by_column: dict[str, list[ValueSummary]]
    largest_gaps: Gaps
    curve: list[CurvePoint]
    warnings: list[ResultWarning]


def evaluate(
    service: Service, loaded: LoadedVersion, source: Source, choices: EvaluateOptions
) -> Evaluation:
    predictor = loaded.derive(Predictor)
    schema = predictor.record.schema
    for column in choices.by:
        schema = with_column(schema, column, source)
    reading = source.read(schema, predictor.classes)
    refuse_seen_rows(service.registry.blobs, loaded.version, reading)
    level = PredictOptions.model_construct(alpha=choices.alpha, allow_empty=choices.allow_empty)
    prediction = predictor.answer(reading, level)
    labels, sizes = labels_of(reading), prediction.sets.sizes
    covered = prediction.sets.cover(labels)

    by_label = [
        LabelSummary(**vars(summary), label=predictor.classes[at])
        for at, summary in summarize_strata(covered, sizes, labels).items()
    ]
    by_group = []
    stratum_names: Sequence[Label | None] = predictor.classes
    strata = labels
    if group_by := predictor.record.options.group_by:
        groups, strata = groups_of(reading.table, group_by)
        stratum_names = groups
        by_group = [
            GroupSummary(**vars(summary), group=groups[at])
            for at, summary in summarize_strata(covered, sizes, strata).items()
        ]
    by_size = [
        SizeSummary(**vars(summary), size=size)
        for size, summary in summarize_strata(covered, sizes, sizes).items()
    ]
    by_column = {}
    for column in choices.by:
        names, codes = bins_of(reading.table, column)
        service.settings.enforce("max_classes", len(names), "values to break coverage down by")
        by_column[column] = [
            ValueSummary(**vars(summary), value=names[at])
            for at, summary in summarize_strata(covered, sizes, codes).items()
        ]

    def gap(parts: Iterable[Summary]) -> float:
        return max(abs(part.coverage - (1 - prediction.alpha)) for part in parts)

    return Evaluation(
        **vars(summarize(covered, sizes)),
        model=loaded.version.model,
        version=loaded.version.number,
        alpha=prediction.alpha,
        guarantee=prediction.guarantee,
        verdict=_verdict(predictor, prediction.alpha, covered, strata, stratum_names),
        worst_slab=find_worst_slab(reading.table, covered, choices.seed),
        by_label=by_label,
        by_group=by_group,
        by_size=by_size,
        by_column=by_column,
        largest_gaps=Gaps(
            gap(by_label), gap(by_size), {name: gap(parts) for name, parts in by_column.items()}
        ),
        curve=_curve(predictor, prediction, choices),
        warnings=prediction.warnings,
    )


def _verdict(
    predictor: Predictor, alpha: float, covered: Bools, strata: Ints, names: Sequence[Label | None]
) -> Verdict:
    calibration, target = predictor.calibration, guarantees.target_coverage(alpha)
    whole = np.zeros(len(covered), np.int64)
    below = strata_below(covered, whole, target)
    rank = guarantees.rank(calibration.n, alpha)
    at_fault = beyond_luck(covered, whole, below, np.array([calibration.n]), np.array([rank]))
    short = failing = np.empty(0, np.int64)
    if calibration.scope != "marginal":
        own = list(range(len(names)))
        if calibration.scope == "group":
            known: dict[Label | None, int]
            known = {name: at for at, name in enumerate(predictor.record.group_names)}
            own = [known.get(name, calibration.unseen_group) for name in names]
        short = strata_below(covered, strata, target)
        sizes, ranks = calibration.stratum_sizes[own], calibration.ranks(alpha)[own]
        failing = beyond_luck(covered, strata, short, sizes, ranks)
    is_broken, is_short = len(at_fault) or len(failing), len(below) or len(short)
    return Verdict(
        "undercovering" if is_broken else "unlucky" if is_short else "ok",
        [names[at] for at in failing.tolist()],
        [names[at] for at in np.setdiff1d(short, failing).tolist()],
    )


def _curve(
    predictor: Predictor, prediction: Prediction, choices: EvaluateOptions
) -> list[CurvePoint]:
    most = max(1000, _CURVE_CELLS // (predictor.calibration.n_models * len(predictor.classes)))
    rows = np.sort(np.random.default_rng(choices.seed).permutation(len(prediction.u))[:most])
    sample = some_rows(prediction.reading, rows)
    alphas = sorted({*CURVE_ALPHAS, prediction.alpha})
    totals, start = np.zeros((len(alphas), 2)), 0
    for chunk in predictor.sweep(sample, prediction.u[rows], alphas, choices.allow_empty):
        labels = labels_of(sample)[start : start + len(chunk[0].sizes)]
        totals += [(sets.cover(labels).sum(), len(sets.members)) for sets in chunk]
        start += len(labels)
    means = (totals / len(rows)).tolist()
    return [CurvePoint(alpha, len(rows), *mean) for alpha, mean in zip(alphas, means, strict=True)]
