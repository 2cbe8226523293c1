"""Models, versions and jobs as callers see them."""

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import BaseModel, Field

from coverset.api.schemas.requests import Label
from coverset.blackbox.kinds import KINDS
from coverset.blackbox.record import BoxKind
from coverset.blackbox.remote.endpoint import Layout, WireProtocol, WireType
from coverset.conformal import guarantees
from coverset.conformal.calibrator import Guarantee
from coverset.conformal.fitting import FLOOR_PROBABILITY
from coverset.conformal.options import Method
from coverset.conformal.shift import Shift
from coverset.conformal.spec import Auto, CalibrationSpec
from coverset.errors import ResultWarning
from coverset.fields import all_optional
from coverset.jobs import queue
from coverset.registry import records
from coverset.tables.schema import DateOrder, Kind


class CoverageFloor(BaseModel):
    """This very calibration's true coverage is at least `level`, with this `probability`."""

    level: float
    probability: float


class ColumnDetail(BaseModel):
    name: str
    kind: Kind
    categories: list[str | float]
    takes_missing: bool
    unit: str | None = Field(None, description="Of numbers that may come as text, such as `$12`.")
    date_order: DateOrder | None = Field(None, description="How a date like 01/02/2024 is read.")


class RemoteDetail(BaseModel):
    url: str = Field(description="Without its query.")
    protocol: WireProtocol
    layout: Layout
    datatypes: list[WireType]
    input: str
    output: str
    logits: bool
    batch_rows: int
    probe_rows_per_call: int
    tolerance: float
    credential: str | None = Field(description="Its name, never its value.")


if TYPE_CHECKING:
    _AsTuned = BaseModel
else:
    _AsTuned = all_optional(CalibrationSpec, BaseModel, without=Auto)


class Version(_AsTuned):
    """Its calibration's fields are null until it has one."""

    model: str
    version: int
    base_version: int | None
    kind: BoxKind
    estimator: str | None
    chosen: dict[str, float] | None = Field(
        description="The learners in a refit's models, each with its mean share in them."
    )
    engine: str | None = Field(description="`compiled`, or the library that runs it.")
    engine_obstacle: str | None = Field(description="The step that kept it from being compiled.")
    n_models: int
    remote: RemoteDetail | None = None
    method: Method | None = None
    n: int | None = Field(None, description="The number of calibration scores.")
    shift: Shift | None = None
    target_n: int | None = Field(None, description="For `shift`, the rows of its target.")
    effective_n: int | None = Field(None, description="What the reweighed scores count for.")
    threshold: float | None = Field(None, description="τ, where there is a single finite one.")
    mean_size: float | None = Field(None, description="Of the calibration rows' own sets.")
    guarantee: Guarantee | None = None
    promise: Literal["exchangeable", "long_run"] | None = Field(
        None,
        description="`exchangeable`: for rows like the calibration's. `long_run`: on average over "
        "all that `live` answers under a policy, however the rows drift.",
    )
    level: float | None = Field(
        None, description="A policy's self-correcting α. At 0 or less, every label is kept."
    )
    coverage_floor: CoverageFloor | None = None
    difficulty_edges: list[float] | None = Field(
        None, description="For the scope difficulty, the top probabilities that part its strata."
    )
    pooled_labels: list[Label] | None = Field(None, description="For `rare_labels: pool`.")
    classes: list[Label]
    columns: list[str] = Field(description="In the order that `rows` follow.")
    column_details: list[ColumnDetail]
    created_at: datetime
    activated: bool | None = Field(None, description="Whether making it moved `live`.")
    warnings: list[ResultWarning]

    @classmethod
    def of(cls, version: records.Version, **more: Any) -> Self:
        record, box = version.record, version.record.box
        return cls.model_validate(
            {
                "model": version.model,
                "version": version.number,
                "base_version": record.base_version,
                "kind": box.kind,
                "estimator": box.name,
                "chosen": box.chosen or None,
                "engine": KINDS[box.kind].engine_name(box),
                "engine_obstacle": box.obstacle,
                "n_models": box.n_models,
                "remote": box.remote and {**vars(box.remote), "url": box.remote.public_url},
                "classes": box.classes,
                "columns": record.schema.names,
                "column_details": record.schema.columns,
                "created_at": version.created_at,
                "activated": record.activated,
                "warnings": record.warnings,
                **(
                    _calibration_fields(record.calibration, box.classes)
                    if record.calibration
                    else {}
                ),
                **more,
            },
            from_attributes=True,
        )


def _calibration_fields(
    calibration: records.CalibrationRecord, classes: Sequence[Label]
) -> dict[str, Any]:
    options, method, floor = calibration.options, calibration.method, calibration.coverage_floor
    target = guarantees.target_coverage(options.alpha)
    return {
        **calibration.tuned(options),
        "difficulty_edges": calibration.difficulty_edges if options.scope == "difficulty" else None,
        "pooled_labels": options.rare_labels and [classes[at] for at in calibration.pooled],
        "method": method,
        "n": calibration.n,
        "shift": calibration.shift,
        "target_n": calibration.target_n,
        "effective_n": calibration.effective_n,
        "promise": "exchangeable" if calibration.level is None else "long_run",
        "level": calibration.level,
        "threshold": calibration.threshold,
        "mean_size": calibration.profile.mean_size,
        "guarantee": Guarantee(method, options.scope, target, calibration.proven),
        "coverage_floor": None
        if floor is None
        else CoverageFloor(level=floor, probability=options.confidence or FLOOR_PROBABILITY),
    }


class Model(BaseModel):
    name: str
    created_at: datetime
    aliases: dict[str, int]
    versions: list[Version]

    @classmethod
    def of(cls, model: records.Model) -> Self:
        return cls.model_validate(vars(model) | {"versions": map(Version.of, model.versions)})


class Progress(BaseModel):
    """In models fitted."""

    done: int
    total: int


class Job(BaseModel):
    id: str
    model: str
    kind: queue.Kind = Field("refit", description="`policy` is a step of the model's policy.")
    status: queue.Status
    progress: Progress
    version: int | None = Field(description="The version that it made.")
    activated: bool | None = Field(description="Whether it moved `live`.")
    error: str | None
    error_code: str | None
    warnings: list[ResultWarning]
    created_at: datetime
    finished_at: datetime | None

    @classmethod
    def of(cls, job: queue.Job) -> Self:
        return cls.model_validate({**vars(job), "progress": vars(job)})
