# Generated from openapi.json by `make generated`. Do not edit.
"""The keyword arguments of the client's methods. None leaves one unset."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

Label = str | int | float | bool
Selector = int | str | None
ModelKind = Literal["probabilities", "logits", "remote"]


class RegisterOptions(TypedDict, total=False):
    remote: Mapping[str, Any] | None
    "Where a `remote` model is served."
    columns: Sequence[str | Mapping[str, Any]] | None
    "A `remote` model's columns, in its order."
    n_columns: int | None
    "Instead of `columns`, where they have no names."
    note: str | None
    "Why, in your words. The history keeps it."


class PushOptions(TypedDict, total=False):
    decimal: Literal[".", ","] | None
    "The decimal mark."
    header: bool | None
    "Whether the file names its columns."
    sheet: str | None
    "The Excel sheet to read."
    encoding: str | None
    "The text encoding, such as cp1252."
    alpha: float | None
    "The share of sets that may miss their true label. By default, 0.1."
    score: Literal["aps", "lac", "raps", "saps", "top_k"] | Literal["auto"] | None
    "How a label's plausibility is measured, or `auto` for the smallest sets. By default, aps."
    raps_lambda: float | Literal["auto"] | None
    "The penalty per rank; 0.01. For split, `auto` tunes it and `raps_k`."
    raps_k: int | None
    "The ranks free of the penalty; 5."
    saps_lambda: float | None
    "The penalty per rank; 0.1."
    scope: Literal["marginal", "label", "label_max", "group", "difficulty"] | None
    "Where the promise holds. By default, marginal."
    group_by: str | None
    "The column that holds the groups."
    rare_labels: Literal["keep", "pool"] | None
    "Labels with too few rows: `keep` them in every set, the default, or `pool` their rows."
    max_error: float | None
    "Adds `decisions`, of which at most this share is wrong. 0 turns it off."
    randomization: Literal["hashed", "fresh", "none"] | None
    "Where each row's number u comes from. By default, hashed."
    seed: int | None
    "Seeds u, the folds and the fits. By default, 0."
    confidence: float | None
    "For split: the probability that this very calibration covers 1 − α, and keeps to `max_error`. 0 turns it off."
    temperature: float | Literal["auto"] | None
    "For split: rescales the probabilities, or `auto` to fit it. 1 turns it off."
    note: str | None
    "Why, in your words. The history keeps it."
    activate: bool | None
    "Whether to point `live` at the new version. Left out, it is, unless someone moved `live` meanwhile, the labels were picked, or the sets are needlessly large."
    u: Any
    "One number per row, for the randomization `fresh`."
    columns: Sequence[str] | None


class PolicyOptions(TypedDict, total=False):
    audit_rate: float | None
    "The share of rows with ids to label, whatever was decided for them."
    recalibrate: Mapping[str, Any] | None
    "Recalibrate on the latest labels, at a level that corrects itself."
    refit: Mapping[str, Any] | None
    "When to train the model again."


class CalibrateOptions(TypedDict, total=False):
    columns: Sequence[str] | None
    outputs: Any
    "In place of `rows`, for the kinds probabilities and logits: each row's scores by label, of which some may be left out. `records` then holds any columns to group by."
    from_feedback: Mapping[str, Any] | None
    "In place of rows and labels: served rows that have late labels."
    from_version: int | None
    "In place of rows and labels: those that this version stores."
    alpha: float | None
    "The share of sets that may miss their true label. By default, 0.1."
    score: Literal["aps", "lac", "raps", "saps", "top_k"] | Literal["auto"] | None
    "How a label's plausibility is measured, or `auto` for the smallest sets. By default, aps."
    raps_lambda: float | Literal["auto"] | None
    "The penalty per rank; 0.01. For split, `auto` tunes it and `raps_k`."
    raps_k: int | None
    "The ranks free of the penalty; 5."
    saps_lambda: float | None
    "The penalty per rank; 0.1."
    scope: Literal["marginal", "label", "label_max", "group", "difficulty"] | None
    "Where the promise holds. By default, marginal."
    group_by: str | None
    "The column that holds the groups."
    rare_labels: Literal["keep", "pool"] | None
    "Labels with too few rows: `keep` them in every set, the default, or `pool` their rows."
    max_error: float | None
    "Adds `decisions`, of which at most this share is wrong. 0 turns it off."
    randomization: Literal["hashed", "fresh", "none"] | None
    "Where each row's number u comes from. By default, hashed."
    seed: int | None
    "Seeds u, the folds and the fits. By default, 0."
    confidence: float | None
    "For split: the probability that this very calibration covers 1 − α, and keeps to `max_error`. 0 turns it off."
    temperature: float | Literal["auto"] | None
    "For split: rescales the probabilities, or `auto` to fit it. 1 turns it off."
    note: str | None
    "Why, in your words. The history keeps it."
    activate: bool | None
    "Whether to point `live` at the new version. Left out, it is, unless someone moved `live` meanwhile, the labels were picked, or the sets are needlessly large."
    mode: Literal["replace", "append"] | None
    "`append` adds the rows to those that the base version stores."
    shift: Literal["label", "covariate"] | None
    "Reweigh the rows to `target`, whose mix of classes (`label`) or of rows (`covariate`) is another. Nothing is then proven. It is not inherited."
    target: Any
    "For `shift`: unlabelled rows as they now come."
    u: Any
    "One number per row, for the randomization `fresh`."
    decimal: Literal[".", ","] | None
    "The decimal mark."
    header: bool | None
    "Whether the file names its columns."
    sheet: str | None
    "The Excel sheet to read."
    encoding: str | None
    "The text encoding, such as cp1252."
    target_file: Any
    "For `shift`, in place of `target`."


class RefitOptions(TypedDict, total=False):
    columns: Sequence[str] | None
    from_feedback: Mapping[str, Any] | None
    "In place of rows and labels: served rows that have late labels."
    from_version: int | None
    "In place of rows and labels: those that this version stores."
    alpha: float | None
    "The share of sets that may miss their true label. By default, 0.1."
    score: Literal["aps", "lac", "raps", "saps", "top_k"] | Literal["auto"] | None
    "How a label's plausibility is measured, or `auto` for the smallest sets. By default, aps."
    raps_lambda: float | Literal["auto"] | None
    "The penalty per rank; 0.01. For split, `auto` tunes it and `raps_k`."
    raps_k: int | None
    "The ranks free of the penalty; 5."
    saps_lambda: float | None
    "The penalty per rank; 0.1."
    scope: Literal["marginal", "label", "label_max", "group", "difficulty"] | None
    "Where the promise holds. By default, marginal."
    group_by: str | None
    "The column that holds the groups."
    rare_labels: Literal["keep", "pool"] | None
    "Labels with too few rows: `keep` them in every set, the default, or `pool` their rows."
    max_error: float | None
    "Adds `decisions`, of which at most this share is wrong. 0 turns it off."
    randomization: Literal["hashed", "fresh", "none"] | None
    "Where each row's number u comes from. By default, hashed."
    seed: int | None
    "Seeds u, the folds and the fits. By default, 0."
    confidence: float | None
    "For split: the probability that this very calibration covers 1 − α, and keeps to `max_error`. 0 turns it off."
    temperature: float | Literal["auto"] | None
    "For split: rescales the probabilities, or `auto` to fit it. 1 turns it off."
    note: str | None
    "Why, in your words. The history keeps it."
    activate: bool | None
    "Whether to point `live` at the new version. Left out, it is, unless someone moved `live` meanwhile, the labels were picked, or the sets are needlessly large."
    mode: Literal["replace", "append"] | None
    "`append` adds the rows to those that the base version stores."
    method: Literal["split", "cv_plus", "jackknife_plus", "jackknife_minmax"] | None
    "`cv_plus` by default."
    folds: int | None
    "For `cv_plus`; 10."
    estimator: str | Mapping[str, Any] | None
    "By default the base version's, or `auto` for a new model."
    exclude: Sequence[str] | None
    "Columns to remove."
    group_column: str | None
    "Rows with the same value here share a fold. It is no feature."
    ungrouped: bool | None
    "These rows have no groups, though the last had."
    column_kinds: Mapping[str, Any] | None
    "Kinds by column name, where the guess would be wrong. Inherited."
    weights: Any
    "One per row: what it counts for in the fits, not in the calibration."
    weight_column: str | None
    "Holds the weights. It is no feature."
    u: Any
    "One number per row, for the randomization `fresh`."
    groups: Any
    decimal: Literal[".", ","] | None
    "The decimal mark."
    header: bool | None
    "Whether the file names its columns."
    sheet: str | None
    "The Excel sheet to read."
    encoding: str | None
    "The text encoding, such as cp1252."


class PredictOptions(TypedDict, total=False):
    columns: Sequence[str] | None
    outputs: Any
    "In place of `rows`, for the kinds probabilities and logits: each row's scores by label, of which some may be left out. `records` then holds any columns to group by."
    alpha: float | None
    "The miss rate; the version's by default."
    allow_empty: bool | None
    "Leave empty sets empty, as the paper does."
    max_error: float | None
    "Adds `decisions`, with at most this share wrong; the version's by default."
    include: Sequence[Literal["probabilities", "p_values", "u", "typicality"]] | None
    "Extras to return. Matrices are in `classes` order."
    u: Any
    "One number per row, for the randomization `fresh`."
    ids: Any
    "One per row. They are echoed, and the rows are kept for late labels."
    decimal: Literal[".", ","] | None
    "The decimal mark."
    header: bool | None
    "Whether the file names its columns."
    sheet: str | None
    "The Excel sheet to read."
    encoding: str | None
    "The text encoding, such as cp1252."


class EvaluateOptions(TypedDict, total=False):
    columns: Sequence[str] | None
    outputs: Any
    "In place of `rows`, for the kinds probabilities and logits: each row's scores by label, of which some may be left out. `records` then holds any columns to group by."
    alpha: float | None
    "The miss rate; the version's by default."
    allow_empty: bool | None
    "Leave empty sets empty, as the paper does."
    max_error: float | None
    "Adds `decisions`, with at most this share wrong; the version's by default."
    by: Sequence[str] | None
    "Columns to break coverage down by. The model need not use them."
    seed: int | None
    "Seeds the search for the worst slab."
    new_labels: bool | None
    "Take labels that the model lacks, and count their rows as missed."
    u: Any
    "One number per row, for the randomization `fresh`."
    decimal: Literal[".", ","] | None
    "The decimal mark."
    header: bool | None
    "Whether the file names its columns."
    sheet: str | None
    "The Excel sheet to read."
    encoding: str | None
    "The text encoding, such as cp1252."


class FeedbackOptions(TypedDict, total=False):
    new_labels: bool | None
    "Take labels that no version knows, and count their rows as missed."
    decimal: Literal[".", ","] | None
    "The decimal mark."
    header: bool | None
    "Whether the file names its columns."
    sheet: str | None
    "The Excel sheet to read."
    encoding: str | None
    "The text encoding, such as cp1252."
