"""The keyword arguments of the client's methods. Each is the API's field of the same name."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, TypedDict

Label = str | int | float | bool
Selector = int | str | None


class FileOptions(TypedDict, total=False):
    decimal: Literal[".", ","] | None
    header: bool | None
    sheet: str | None
    encoding: str | None


class ReadOptions(FileOptions, total=False):
    # Names for the columns of lists or of an array.
    columns: Sequence[str] | None


class SetOptions(ReadOptions, total=False):
    alpha: float | None
    allow_empty: bool
    u: Any


class PredictOptions(SetOptions, total=False):
    include: Sequence[Literal["probabilities", "p_values", "u"]]
    # One for each row, or the name of their column.
    ids: Any


class EvaluateOptions(SetOptions, total=False):
    by: Sequence[str]
    seed: int | None


class FeedbackOptions(FileOptions, total=False):
    new_labels: bool


class RemoteOptions(TypedDict, total=False):
    remote: Mapping[str, Any]
    columns: Sequence[str | Mapping[str, Any]]
    n_columns: int


class CalibrationOptions(ReadOptions, total=False):
    alpha: float | None
    score: Literal["aps", "lac", "raps"] | None
    raps_lambda: float | Literal["auto"] | None
    raps_k: int | None
    scope: Literal["marginal", "label", "label_max", "group"] | None
    group_by: str | None
    randomization: Literal["hashed", "fresh", "none"] | None
    seed: int | None
    confidence: float | None
    temperature: float | Literal["auto"] | None
    u: Any
    activate: bool | None


class FromFeedback(TypedDict, total=False):
    latest: int
    since: datetime | str
    until: datetime | str
    random_sample: bool


class VersionOptions(CalibrationOptions, total=False):
    mode: Literal["replace", "append"]
    from_feedback: FromFeedback | None


class RefitOptions(VersionOptions, total=False):
    method: Literal["split", "cv_plus", "jackknife_plus", "jackknife_minmax"] | None
    folds: int | None
    # A name, or {"name": ..., "params": {...}}.
    estimator: str | Mapping[str, Any] | None
    exclude: Sequence[str] | None
    # One for each row, or the name of their column.
    groups: Any
    ungrouped: bool
