"""Calibration."""

from typing import Annotated, Any

from fastapi import File, Response
from pydantic import BaseModel, ConfigDict, Field

from coverset.api.routes.models import created
from coverset.api.routing import ModelName, Retry, Selector, new_router
from coverset.api.runtime import Running
from coverset.api.schemas import responses
from coverset.api.schemas.requests import (
    FLOWERS,
    Draws,
    JsonRowsOrFeedback,
    LabelledFileRows,
    example,
    labelled_source,
)
from coverset.conformal.calibrator import Guarantee
from coverset.errors import ResultWarning
from coverset.registry.records import Version
from coverset.service import calibrate as use_case
from coverset.service.dry_run import Trial, dry_run
from coverset.service.options import VersionOptions

router = new_router("calibration")


class _CalibrateOptions(VersionOptions):
    u: Draws = None
    dry_run: bool = Field(False, description="Store nothing; compare the result with `live`.")


class CalibrateRequest(_CalibrateOptions, JsonRowsOrFeedback):
    model_config = ConfigDict(json_schema_extra=example(**FLOWERS))


class CalibrateForm(_CalibrateOptions, LabelledFileRows):
    pass


class DryRun(BaseModel):
    """What all the rows would give, and a trial on some that are held out from the rest."""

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


_OR_DRY_RUN: dict[int | str, dict[str, Any]] = {200: {"model": DryRun}}


async def _calibrate(
    runtime: Running,
    name: str,
    selector: str | None,
    body: CalibrateRequest | CalibrateForm,
    receipt: Retry,
    response: Response,
) -> responses.Version | Response:
    service = runtime.service

    def make() -> Version:
        with labelled_source(service, name, selector, body, body) as (source, picked):
            return use_case.calibrate(service, name, selector, source, body, receipt, picked)

    def try_out() -> Response:
        with labelled_source(service, name, selector, body, body) as (source, picked):
            result = dry_run(service, name, selector, source, body, picked)
        report = DryRun.model_validate(vars(responses.Version.of(result.version)) | vars(result))
        return Response(report.model_dump_json(), media_type="application/json")

    if body.dry_run:
        return await runtime.offload(try_out)
    return await created(runtime, name, receipt, response, make)


@router.post(
    "/models/{name}/calibrate",
    status_code=201,
    response_model=responses.Version,
    responses=_OR_DRY_RUN,
)
async def calibrate(
    runtime: Running,
    name: ModelName,
    body: CalibrateRequest,
    receipt: Retry,
    response: Response,
    version: Selector = None,
) -> responses.Version | Response:
    """Make a new version from labelled rows that the model has never seen."""
    return await _calibrate(runtime, name, version, body, receipt, response)


@router.post(
    "/models/{name}/calibrate/file",
    status_code=201,
    response_model=responses.Version,
    responses=_OR_DRY_RUN,
)
async def calibrate_file(
    runtime: Running,
    name: ModelName,
    form: Annotated[CalibrateForm, File()],
    receipt: Retry,
    response: Response,
    version: Selector = None,
) -> responses.Version | Response:
    """`calibrate`, with the rows in a file."""
    return await _calibrate(runtime, name, version, form, receipt, response)
