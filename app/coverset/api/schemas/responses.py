"""Models, versions and jobs as callers see them."""

from datetime import UTC, datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from coverset.api.schemas.requests import Label
from coverset.blackbox.remote.endpoint import Layout, WireProtocol, WireType
from coverset.conformal.options import Method, Randomization, Scope, ScoreName
from coverset.errors import ResultWarning
from coverset.jobs import queue
from coverset.registry import records
from coverset.service.calibration import FLOOR_PROBABILITY
from coverset.serving.predictor import Guarantee
from coverset.tables.schema import Kind


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


class CoverageFloor(BaseModel):
    """This very calibration's true coverage is at least `level`, with this `probability`."""

    level: float
    probability: float


class ColumnDetail(BaseModel):
    name: str
    kind: Kind
    categories: list[str | float]
    takes_missing: bool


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


class Version(BaseModel):
    """Its calibration's fields are null until it has one."""

    model: str
    version: int
    base_version: int | None
    kind: records.BoxKind
    estimator: str | None
    engine: Literal["compiled", "scikit-learn"] | None
    engine_obstacle: str | None = Field(description="The step that kept it from being compiled.")
    n_models: int
    remote: RemoteDetail | None = None
    method: Method | None = None
    score: ScoreName | None = None
    raps_lambda: float | None = None
    raps_k: int | None = None
    temperature: float | None = None
    scope: Scope | None = None
    group_by: str | None = None
    randomization: Randomization | None = None
    seed: int | None = None
    alpha: float | None = None
    confidence: float | None = None
    n: int | None = Field(None, description="The number of calibration scores.")
    threshold: float | None = Field(None, description="τ, where there is a single finite one.")
    mean_size: float | None = Field(None, description="Of the calibration rows' own sets.")
    guarantee: Guarantee | None = None
    coverage_floor: CoverageFloor | None = None
    classes: list[Label]
    columns: list[str] = Field(description="In the order that `rows` follow.")
    column_details: list[ColumnDetail]
    created_at: datetime
    activated: bool | None = Field(None, description="Whether making it moved `live`.")
    warnings: list[ResultWarning]

    @classmethod
    def of(cls, version: records.Version, **more: Any) -> Self:
        record, box = version.record, version.record.box
        engine = "compiled" if box.obstacle is None else "scikit-learn"
        return cls.model_validate(
            {
                "model": version.model,
                "version": version.number,
                "base_version": record.base_version,
                "kind": box.kind,
                "estimator": box.name,
                "engine": engine if box.parts else None,
                "engine_obstacle": box.obstacle,
                "n_models": box.n_models,
                "remote": box.remote and {**vars(box.remote), "url": box.remote.public_url},
                "classes": box.classes,
                "columns": record.schema.names,
                "column_details": record.schema.columns,
                "created_at": _moment(version.created_at),
                "activated": record.activated,
                "warnings": record.warnings,
                **(_calibration_fields(record.calibration) if record.calibration else {}),
                **more,
            },
            from_attributes=True,
        )


def _calibration_fields(calibration: records.CalibrationRecord) -> dict[str, Any]:
    options, score, floor = calibration.options, calibration.score, calibration.coverage_floor
    return {
        **vars(options),
        "method": calibration.method,
        "raps_lambda": score.raps_lambda if score.name == "raps" else None,
        "raps_k": score.raps_k if score.name == "raps" else None,
        "temperature": calibration.temperature,
        "n": calibration.n,
        "threshold": calibration.threshold,
        "mean_size": calibration.profile.mean_size,
        "guarantee": Guarantee.of(calibration, options.alpha, calibration.proven),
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
        return cls(
            name=model.name,
            created_at=_moment(model.created_at),
            aliases=model.aliases,
            versions=[Version.of(version) for version in model.versions],
        )


class Progress(BaseModel):
    """In models fitted."""

    done: int
    total: int


class Job(BaseModel):
    id: str
    model: str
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
