"""How a version's sets do on labelled rows that it has never seen."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from coverset.conformal.calibrator import Guarantee
from coverset.conformal.diagnostics.metrics import Summary, summarize, summarize_strata
from coverset.conformal.diagnostics.profile import CURVE_ALPHAS
from coverset.conformal.diagnostics.verdict import Verdict
from coverset.errors import ResultWarning
from coverset.fields import Seed
from coverset.service.breakdowns import WorstSlab, bins_of, find_worst_slab
from coverset.service.context import Service
from coverset.service.rows import labels_of, some_rows, with_column
from coverset.service.seen_rows import refuse_seen_rows
from coverset.serving.loaded_version import LoadedVersion
from coverset.serving.predictor import Prediction, PredictOptions, Predictor, SetOptions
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
    service: Service, loaded: LoadedVersion, source: Source, options: EvaluateOptions
) -> Evaluation:
    predictor = loaded.derive(Predictor)
    schema = predictor.record.schema
    for column in options.by:
        schema = with_column(schema, column, source)
    reading = source.read(schema, predictor.classes)
    refuse_seen_rows(service.registry.blobs, loaded.version, reading.table, labels_of(reading))
    level = PredictOptions.model_construct(alpha=options.alpha, allow_empty=options.allow_empty)
    prediction = predictor.answer(reading, level)
    labels, sizes = labels_of(reading), prediction.sets.sizes
    covered = prediction.sets.cover(labels)

    by_label = [
        LabelSummary(**vars(summary), label=predictor.classes[at])
        for at, summary in summarize_strata(covered, sizes, labels).items()
    ]
    by_group = []
    if group_by := predictor.record.options.group_by:
        groups, codes = groups_of(reading.table, group_by)
        by_group = [
            GroupSummary(**vars(summary), group=groups[at])
            for at, summary in summarize_strata(covered, sizes, codes).items()
        ]
    by_size = [
        SizeSummary(**vars(summary), size=size)
        for size, summary in summarize_strata(covered, sizes, sizes).items()
    ]
    by_column = {}
    for column in options.by:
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
        verdict=predictor.calibrator.judge(prediction.alpha, covered, labels, prediction.strata),
        worst_slab=find_worst_slab(reading.table, covered, options.seed),
        by_label=by_label,
        by_group=by_group,
        by_size=by_size,
        by_column=by_column,
        largest_gaps=Gaps(
            gap(by_label), gap(by_size), {name: gap(parts) for name, parts in by_column.items()}
        ),
        curve=_curve(predictor, prediction, options),
        warnings=prediction.warnings,
    )


def _curve(
    predictor: Predictor, prediction: Prediction, options: EvaluateOptions
) -> list[CurvePoint]:
    most = max(
        1000, _CURVE_CELLS // (predictor.calibrator.calibration.n_models * len(predictor.classes))
    )
    rows = np.sort(np.random.default_rng(options.seed).permutation(len(prediction.u))[:most])
    sample = some_rows(prediction.reading, rows)
    alphas = sorted({*CURVE_ALPHAS, prediction.alpha})
    totals, start = np.zeros((len(alphas), 2)), 0
    for chunk in predictor.sweep(sample, prediction.u[rows], alphas, options.allow_empty):
        labels = labels_of(sample)[start : start + len(chunk[0].sizes)]
        totals += [(sets.cover(labels).sum(), len(sets.members)) for sets in chunk]
        start += len(labels)
    means = (totals / len(rows)).tolist()
    return [CurvePoint(alpha, len(rows), *mean) for alpha, mean in zip(alphas, means, strict=True)]
