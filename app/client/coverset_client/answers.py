# Generated from openapi.json by `make generated`. Do not edit.
"""The server's answers. Fields that a newer server adds are skipped."""

from datetime import datetime
from typing import Any

from msgspec import Struct

from coverset_client.errors import ResultWarning


class Guarantee(Struct, kw_only=True):
    "`target` is 1 − α. `proven` is what theory proves, or null where no theorem applies."

    method: str
    scope: str
    target: float
    proven: float | None


class DecisionGuarantee(Struct, kw_only=True):
    "With `confidence`, at most `max_error` of the decided rows are wrong. `expected_share` of the calibration's rows are decided. Without `proven`, no theorem applies."

    max_error: float
    confidence: float
    proven: bool
    expected_share: float


class PredictionSets(Struct, kw_only=True):
    model: str
    version: int
    alpha: float
    guarantee: Guarantee
    sets: list[list[str | int | float | bool]]
    "Each with its most probable label first."
    classes: list[str | int | float | bool]
    ids: list[str] | None = None
    audit: list[bool] | None = None
    "With `ids`, under an `audit_rate`: the rows to label in any case."
    probabilities: list[list[float]] | None = None
    p_values: list[list[float]] | None = None
    u: list[float] | None = None
    typicality: list[float] | None = None
    "A p-value for each row; small where the model is unusually unsure."
    decisions: list[str | int | float | bool | None] | None = None
    'Under a `max_error`: each row\'s label, or null for "send to a person".'
    decision_guarantee: DecisionGuarantee | None = None
    warnings: list[ResultWarning]


class RemoteDetail(Struct, kw_only=True):
    url: str
    "Without its query."
    protocol: str
    layout: str
    datatypes: list[str]
    input: str
    output: str
    logits: bool
    batch_rows: int
    probe_rows_per_call: int
    tolerance: float
    credential: str | None
    "Its name, never its value."


class CoverageFloor(Struct, kw_only=True):
    "This very calibration's true coverage is at least `level`, with this `probability`."

    level: float
    probability: float


class ColumnDetail(Struct, kw_only=True):
    name: str
    kind: str
    categories: list[str | float]
    takes_missing: bool
    unit: str | None = None
    "Of numbers that may come as text, such as `$12`."
    date_order: str | None = None
    "How a date like 01/02/2024 is read."


class Version(Struct, kw_only=True):
    "Its calibration's fields are null until it has one."

    alpha: float | None = None
    "The share of sets that may miss their true label. By default, 0.1."
    score: str | None = None
    "How a label's plausibility is measured, or `auto` for the smallest sets. By default, aps."
    raps_lambda: float | None = None
    "The penalty per rank; 0.01. For split, `auto` tunes it and `raps_k`."
    raps_k: int | None = None
    "The ranks free of the penalty; 5."
    saps_lambda: float | None = None
    "The penalty per rank; 0.1."
    scope: str | None = None
    "Where the promise holds. By default, marginal."
    group_by: str | None = None
    "The column that holds the groups."
    rare_labels: str | None = None
    "Labels with too few rows: `keep` them in every set, the default, or `pool` their rows."
    max_error: float | None = None
    "Adds `decisions`, of which at most this share is wrong. 0 turns it off."
    randomization: str | None = None
    "Where each row's number u comes from. By default, hashed."
    seed: int | None = None
    "Seeds u, the folds and the fits. By default, 0."
    confidence: float | None = None
    "For split: the probability that this very calibration covers 1 − α, and keeps to `max_error`. 0 turns it off."
    temperature: float | None = None
    "For split: rescales the probabilities, or `auto` to fit it. 1 turns it off."
    model: str
    version: int
    base_version: int | None
    kind: str
    estimator: str | None
    chosen: dict[str, float] | None
    "The learners in a refit's models, each with its mean share in them."
    engine: str | None
    "`compiled`, or the library that runs it."
    engine_obstacle: str | None
    "The step that kept it from being compiled."
    n_models: int
    remote: RemoteDetail | None = None
    method: str | None = None
    n: int | None = None
    "The number of calibration scores."
    shift: str | None = None
    target_n: int | None = None
    "For `shift`, the rows of its target."
    effective_n: int | None = None
    "What the reweighed scores count for."
    threshold: float | None = None
    "τ, where there is a single finite one."
    mean_size: float | None = None
    "Of the calibration rows' own sets."
    guarantee: Guarantee | None = None
    promise: str | None = None
    "`exchangeable`: for rows like the calibration's. `long_run`: on average over all that `live` answers under a policy, however the rows drift."
    level: float | None = None
    "A policy's self-correcting α. At 0 or less, every label is kept."
    coverage_floor: CoverageFloor | None = None
    difficulty_edges: list[float] | None = None
    "For the scope difficulty, the top probabilities that part its strata."
    pooled_labels: list[str | int | float | bool] | None = None
    "For `rare_labels: pool`."
    classes: list[str | int | float | bool]
    columns: list[str]
    "In the order that `rows` follow."
    column_details: list[ColumnDetail]
    created_at: datetime
    activated: bool | None = None
    "Whether making it moved `live`."
    warnings: list[ResultWarning]


class Trial(Struct, kw_only=True):
    "One calibration on the held-out rows. The candidate has no `version`."

    n: int
    coverage: float
    coverage_interval: tuple[float, float]
    n_covered: int
    mean_size: float
    mean_size_covered: float | None
    empty_rate: float
    singleton_rate: float
    version: int | None
    threshold: float | None


class Alternative(Struct, kw_only=True):
    "The options to send, and their sets on held-out rows. The hard rows are the fifth that the model is least sure of."

    score: str
    scope: str
    coverage: float
    mean_size: float
    singleton_rate: float
    hard_row_coverage: float


class DryRun(Struct, kw_only=True):
    "What all the rows would give, and a trial on some that are held out from the rest. Under a `shift`, those are thinned by their weights to resemble the target."

    model: str
    base_version: int
    alpha: float
    n: int
    shift: str | None
    effective_n: int | None
    threshold: float | None
    guarantee: Guarantee
    warnings: list[ResultWarning]
    n_held_out: int
    candidate: Trial | None
    live: Trial | None
    alternatives: list[Alternative]


class Verdict(Struct, kw_only=True):
    "On the promise that was made: overall, and for each label, group or difficulty of the scope. `unlucky` is a significant shortfall that a sound calibration of this size may have by chance. `strata` are those that undercover, and `unlucky_strata` those that are unlucky."

    status: str
    strata: list[str | int | float | bool | None]
    unlucky_strata: list[str | int | float | bool | None]


class ColumnWeight(Struct, kw_only=True):
    column: str
    weight: float


class WorstSlab(Struct, kw_only=True):
    "Found on a quarter of the rows; these figures are of the others that fall in it."

    coverage: float
    coverage_interval: tuple[float, float]
    n: int
    columns: list[ColumnWeight]


class LabelSummary(Struct, kw_only=True):
    n: int
    coverage: float
    coverage_interval: tuple[float, float]
    n_covered: int
    mean_size: float
    mean_size_covered: float | None
    empty_rate: float
    singleton_rate: float
    label: str | int | float | bool


class GroupSummary(Struct, kw_only=True):
    decided_rate: float | None
    decided_error: float | None
    decided_error_interval: tuple[float, float] | None
    n: int
    coverage: float
    coverage_interval: tuple[float, float]
    n_covered: int
    mean_size: float
    mean_size_covered: float | None
    empty_rate: float
    singleton_rate: float
    group: str | None


class DifficultySummary(Struct, kw_only=True):
    "`difficulty` is a range of top probabilities."

    n: int
    coverage: float
    coverage_interval: tuple[float, float]
    n_covered: int
    mean_size: float
    mean_size_covered: float | None
    empty_rate: float
    singleton_rate: float
    difficulty: str


class SizeSummary(Struct, kw_only=True):
    n: int
    coverage: float
    coverage_interval: tuple[float, float]
    n_covered: int
    mean_size: float
    mean_size_covered: float | None
    empty_rate: float
    singleton_rate: float
    size: int


class ValueSummary(Struct, kw_only=True):
    "`value` is a category, a number, a range of numbers, or null for missing."

    n: int
    coverage: float
    coverage_interval: tuple[float, float]
    n_covered: int
    mean_size: float
    mean_size_covered: float | None
    empty_rate: float
    singleton_rate: float
    value: str | None


class Gaps(Struct, kw_only=True):
    "In each breakdown, the farthest that any coverage lies from the target."

    label: float
    size: float
    columns: dict[str, float]


class CurvePoint(Struct, kw_only=True):
    "The sets at `alpha`, and the decisions at `max_error`, which is the same level."

    decided_rate: float | None
    decided_error: float | None
    decided_error_interval: tuple[float, float] | None
    alpha: float
    max_error: float
    n: int
    coverage: float
    mean_size: float
    singleton_error: float | None


class Evaluation(Struct, kw_only=True):
    "The figures of decisions are null without a `max_error`."

    decided_rate: float | None
    decided_error: float | None
    decided_error_interval: tuple[float, float] | None
    n: int
    coverage: float
    coverage_interval: tuple[float, float]
    n_covered: int
    mean_size: float
    mean_size_covered: float | None
    empty_rate: float
    singleton_rate: float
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


class Progress(Struct, kw_only=True):
    "In models fitted."

    done: int
    total: int


class Job(Struct, kw_only=True):
    id: str
    model: str
    kind: str = "refit"
    "`policy` is a step of the model's policy."
    status: str
    progress: Progress
    version: int | None
    "The version that it made."
    activated: bool | None
    "Whether it moved `live`."
    error: str | None
    error_code: str | None
    warnings: list[ResultWarning]
    created_at: datetime
    finished_at: datetime | None


class JobList(Struct, kw_only=True):
    jobs: list[Job]


class Model(Struct, kw_only=True):
    name: str
    created_at: datetime
    aliases: dict[str, int]
    versions: list[Version]


class ModelList(Struct, kw_only=True):
    models: list[Model]


class DecisionPoint(Struct, kw_only=True):
    "The decisions at `max_error`, beside the error of one-label sets with that level as α."

    decided_rate: float | None
    decided_error: float | None
    decided_error_interval: tuple[float, float] | None
    max_error: float
    singleton_error: float | None


class Profile(Struct, kw_only=True):
    "The calibration rows' scores, their mean set size against α, and their decisions."

    mean_size: float
    alphas: list[float]
    mean_sizes: list[float]
    score_edges: list[float]
    score_counts: list[int]
    singleton_errors: list[float | None] = []
    curve: list[DecisionPoint]


class Alias(Struct, kw_only=True):
    model: str
    alias: str
    version: int


class Event(Struct, kw_only=True):
    "Besides the first six fields, an event has only those of its type."

    id: str
    type: str
    at: datetime
    model: str
    actor: str
    "A key's short hash, `policy`, `manifest` or `local`."
    note: str | None
    version: int | None = None
    alias: str | None = None
    previous: int | None = None
    "The version that the alias pointed at."
    base_version: int | None = None
    activated: bool | None = None
    held_back: str | None = None
    "Why the version did not go live."
    policy: dict[str, Any] | None = None
    job: str | None = None
    error_code: str | None = None
    live: bool | None = None
    "Whether the alarm is the live version's."
    causes: list[str] | None = None
    statistic: float | None = None
    coverage: float | None = None
    target: float | None = None
    labelled: int | None = None


class History(Struct, kw_only=True):
    events: list[Event]
    next: str | None
    "Send it as `after`, for older events. Null at the end."


class Feedback(Struct, kw_only=True):
    matched: int
    unknown_ids: list[str]
    reused_ids: list[str]
    warnings: list[ResultWarning]


class LabelCoverage(Struct, kw_only=True):
    n: int
    coverage: float
    coverage_interval: tuple[float, float]
    label: str | int | float | bool


class GroupCoverage(Struct, kw_only=True):
    n: int
    coverage: float
    coverage_interval: tuple[float, float]
    group: str | None


class DifficultyCoverage(Struct, kw_only=True):
    n: int
    coverage: float
    coverage_interval: tuple[float, float]
    difficulty: str


class PeriodCoverage(Struct, kw_only=True):
    n: int
    coverage: float
    coverage_interval: tuple[float, float]
    start: datetime


class Traffic(Struct, kw_only=True):
    "What served rows show with no labels."

    served: int
    mean_size: float | None
    calibration_mean_size: float
    unseen_category_share: float | None
    decided_rate: float | None


class Drift(Struct, kw_only=True):
    "What moved in the newest `rows` served rows. Null is for what was not tested."

    rows: int = 0
    confidence: bool | None = None
    class_mix: bool | None = None
    columns: list[str] = []


class Alarm(Struct, kw_only=True):
    statistic: float = 0.0
    threshold: float = 14.0
    last_raised_at: datetime | None = None
    strata: list[str | int | float | bool | None] = []
    causes: list[str] = []


class Monitor(Struct, kw_only=True):
    served: int
    mean_size: float | None
    calibration_mean_size: float
    unseen_category_share: float | None
    decided_rate: float | None
    model: str
    version: int
    status: str
    labelled: int
    labelled_share: float | None
    audited: int
    audited_unlabelled: int
    basis: str
    basis_rows: int
    target: float
    coverage: float | None
    coverage_interval: tuple[float, float] | None
    max_error: float | None
    decided_error: float | None
    decided_error_interval: tuple[float, float] | None
    singleton_error: float | None
    by_label: list[LabelCoverage]
    by_group: list[GroupCoverage]
    by_difficulty: list[DifficultyCoverage]
    over_time: list[PeriodCoverage]
    recent: Traffic
    drift: Drift
    calibration_age_seconds: float
    alarm: Alarm
    warnings: list[ResultWarning]


class Recalibrate(Struct, kw_only=True):
    every: int = 250
    "New labels between two recalibrations."
    window: int = 1000
    "How many of the latest labelled rows to calibrate on."
    random_sample: bool = False
    "Declare that the rows with labels are picked at random."
    keep: int = 20
    "How many of its own versions to keep."


class Refit(Struct, kw_only=True):
    on_alarm: bool = False
    "Refit from feedback when the alarm is raised."


class Outcome(Struct, kw_only=True):
    "What a policy did last, or why it did nothing."

    action: str
    status: str
    at: datetime
    reason: str | None = None
    version: int | None = None
    job: str | None = None


class Policy(Struct, kw_only=True):
    "A part that is not set is null."

    audit_rate: float | None = None
    "The share of rows with ids to label, whatever was decided for them."
    recalibrate: Recalibrate | None = None
    "Recalibrate on the latest labels, at a level that corrects itself."
    refit: Refit | None = None
    "When to train the model again."
    pending: bool
    "Whether labels have made work due that is not done yet."
    paused: bool
    paused_reason: str | None
    last_outcome: Outcome | None
    "Of a recalibration or a refit."
    last_refit: Outcome | None


class AuditPage(Struct, kw_only=True):
    "`next` is the `after` of the following page, and null on the last."

    ids: list[str]
    next: str | None
