"""The server's answers about coverage."""

from datetime import datetime

from msgspec import Struct

from coverset_client.errors import ResultWarning
from coverset_client.options import Label
from coverset_client.results import Guarantee


class Coverage(Struct):
    n: int
    coverage: float
    coverage_interval: tuple[float, float]


class Summary(Coverage):
    n_covered: int
    mean_size: float
    mean_size_covered: float | None
    empty_rate: float
    singleton_rate: float


class LabelSummary(Summary):
    label: Label


class GroupSummary(Summary):
    group: str | None


class Verdict(Struct):
    status: str
    strata: list[Label | None]
    unlucky_strata: list[Label | None]


class SizeSummary(Summary):
    size: int


class ValueSummary(Summary):
    value: str | None


class ColumnWeight(Struct):
    column: str
    weight: float


class WorstSlab(Coverage):
    columns: list[ColumnWeight]


class Gaps(Struct):
    label: float
    size: float
    columns: dict[str, float]


class CurvePoint(Struct):
    alpha: float
    n: int
    coverage: float
    mean_size: float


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


class Trial(Summary):
    version: int | None
    threshold: float | None


class DryRun(Struct):
    model: str
    base_version: int
    alpha: float
    n: int
    threshold: float | None
    guarantee: Guarantee
    n_held_out: int
    candidate: Trial | None
    live: Trial | None
    warnings: list[ResultWarning]


class Feedback(Struct):
    matched: int
    unknown_ids: list[str]
    reused_ids: list[str]
    warnings: list[ResultWarning]


class LabelCoverage(Coverage):
    label: Label


class GroupCoverage(Coverage):
    group: str | None


class PeriodCoverage(Coverage):
    start: datetime


class Alarm(Struct):
    statistic: float
    threshold: float
    last_raised_at: datetime | None
    strata: list[Label | None]


class Traffic(Struct):
    served: int
    mean_size: float | None
    calibration_mean_size: float
    unseen_category_share: float | None


class Monitor(Traffic):
    model: str
    version: int
    status: str
    labelled: int
    labelled_share: float | None
    target: float
    coverage: float | None
    coverage_interval: tuple[float, float] | None
    by_label: list[LabelCoverage]
    by_group: list[GroupCoverage]
    over_time: list[PeriodCoverage]
    recent: Traffic
    calibration_age_seconds: float
    alarm: Alarm
    warnings: list[ResultWarning]
