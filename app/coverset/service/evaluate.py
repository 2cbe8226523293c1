"""How a version's sets do on labelled rows that it has never seen."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from coverset.arrays import Ints
from coverset.blackbox.outputs.unlisted import true_labels_unlisted
from coverset.conformal.calibrator import Guarantee
from coverset.conformal.decisions import UNDECIDED, DecisionGuarantee
from coverset.conformal.diagnostics.metrics import (
    DecidedFigures,
    Summary,
    decided_figures,
    singleton_error,
    summarize,
    summarize_strata,
)
from coverset.conformal.diagnostics.profile import CURVE_ALPHAS
from coverset.conformal.diagnostics.verdict import Verdict
from coverset.errors import ResultWarning, UnknownLabel, quote_some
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
    new_labels: bool = Field(
        False, description="Take labels that the model lacks, and count their rows as missed."
    )


@dataclass(frozen=True)
class LabelSummary(Summary):
    label: Label


@dataclass(frozen=True)
class GroupSummary(Summary, DecidedFigures):
    group: str | None


@dataclass(frozen=True)
class DifficultySummary(Summary):
    """`difficulty` is a range of top probabilities."""

    difficulty: str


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
class CurvePoint(DecidedFigures):
    """The sets at `alpha`, and the decisions at `max_error`, which is the same level."""

    alpha: float
    max_error: float
    n: int
    coverage: float
    mean_size: float
    singleton_error: float | None


@dataclass(frozen=True)
class Evaluation(Summary, DecidedFigures):
    """The figures of decisions are null without a `max_error`."""

    model: str
    version: int
    alpha: float
    guarantee: Guarantee
    decision_guarantee: DecisionGuarantee | None
    singleton_error: float | None
    verdict: Verdict
    worst_slab: WorstSlab | None
    by_label: list[LabelSummary]
    by_group: list[GroupSummary]
    by_difficulty: list[DifficultySummary]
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
    try:
        reading = predictor.read(source, schema, predictor.classes, new_classes=options.new_labels)
    except UnknownLabel as error:
        raise error.with_way_to_count() from None
    if new := reading.classes[len(predictor.classes) :]:
        message = f"The model lacks {quote_some(new)}, so these rows count as missed."
        reading.warnings.append(ResultWarning("new_labels", message))
    refuse_seen_rows(service.registry.blobs, loaded.version, reading.table, labels_of(reading))
    levels = {name: getattr(options, name) for name in SetOptions.model_fields}
    prediction = predictor.answer(reading, PredictOptions.model_construct(**levels))
    labels, sizes = labels_of(reading), prediction.sets.sizes
    covered = prediction.sets.cover(labels)

    by_label = [
        LabelSummary(**vars(summary), label=reading.classes[at])
        for at, summary in summarize_strata(covered, sizes, labels).items()
    ]
    decisions = prediction.decisions

    def decided(parts: Ints) -> list[DecidedFigures]:
        if decisions is None:
            return [DecidedFigures(None, None, None)] * (int(parts.max()) + 1)
        return _decided(decisions.labels, labels, parts)

    by_difficulty = []
    if predictor.calibrator.spec.scope == "difficulty" and prediction.strata is not None:
        by_difficulty = [
            DifficultySummary(
                **vars(summary), difficulty=str(predictor.calibrator.strata.names[at])
            )
            for at, summary in summarize_strata(covered, sizes, prediction.strata).items()
        ]
    by_group = []
    if group_by := predictor.record.options.group_by:
        groups, codes = groups_of(reading.table, group_by)
        figures = decided(codes)
        by_group = [
            GroupSummary(**vars(summary), **vars(figures[at]), group=groups[at])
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
        **vars(decided(0 * labels)[0]),
        model=loaded.version.model,
        version=loaded.version.number,
        alpha=prediction.alpha,
        guarantee=prediction.guarantee,
        decision_guarantee=decisions and decisions.guarantee,
        singleton_error=singleton_error(covered, sizes),
        verdict=predictor.calibrator.judge(prediction.alpha, covered, labels, prediction.strata),
        worst_slab=find_worst_slab(reading.table, covered, options.seed),
        by_label=by_label,
        by_group=by_group,
        by_difficulty=by_difficulty,
        by_size=by_size,
        by_column=by_column,
        largest_gaps=Gaps(
            gap(by_label), gap(by_size), {name: gap(parts) for name, parts in by_column.items()}
        ),
        curve=_curve(predictor, prediction, options),
        warnings=prediction.warnings + true_labels_unlisted(reading, prediction.alpha),
    )


def _decided(decisions: Ints, labels: Ints, parts: Ints) -> list[DecidedFigures]:
    """For each of the `parts`, counted from 0."""
    decided = decisions != UNDECIDED
    flags = (None, decided, decided & (decisions != labels))
    counts = (np.bincount(parts, each).astype(np.int64).tolist() for each in flags)
    return list(map(decided_figures, *counts))


def _curve(
    predictor: Predictor, prediction: Prediction, options: EvaluateOptions
) -> list[CurvePoint]:
    cells_per_row = predictor.calibrator.calibration.n_models * len(predictor.classes)
    most = max(1000, _CURVE_CELLS // max(cells_per_row, len(CURVE_ALPHAS)))
    rows = np.sort(np.random.default_rng(options.seed).permutation(len(prediction.u))[:most])
    sample = some_rows(prediction.reading, rows)
    levels, labels = sorted({*CURVE_ALPHAS, prediction.alpha}), labels_of(sample)
    # For each level and row: whether it is covered, its set's size, and its decision.
    outcomes, start = np.empty((len(levels), 3, len(rows)), np.int32), 0
    for chunk in predictor.sweep(sample, prediction.u[rows], levels, options.allow_empty):
        own = slice(start, start := start + len(chunk[0][0].sizes))
        outcomes[:, :, own] = [(s.cover(labels[own]), s.sizes, decided) for s, *_, decided in chunk]
    return [
        CurvePoint(
            **vars(_decided(decided, labels, 0 * labels)[0]),
            alpha=level,
            max_error=level,
            n=len(rows),
            coverage=float(covered.mean()),
            mean_size=float(sizes.mean()),
            singleton_error=singleton_error(covered == 1, sizes),
        )
        for level, (covered, sizes, decided) in zip(levels, outcomes, strict=True)
    ]
