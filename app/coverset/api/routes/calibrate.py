"""Calibration."""

from typing import Any

from fastapi import Response, UploadFile
from pydantic import ConfigDict, Field
from pydantic_core import to_json

from coverset.api.routes.models import created
from coverset.api.routing import ModelName, Retry, Selector, new_router, with_file_route
from coverset.api.runtime import Running
from coverset.api.schemas import responses
from coverset.api.schemas.requests import (
    FLOWERS,
    Draws,
    JsonRowsOrFeedback,
    JsonRowsOrOutputs,
    LabelledFileRows,
    example,
    labelled_source,
)
from coverset.registry.records import Version
from coverset.service import calibrate as use_case
from coverset.service.dry_run import DryRun, dry_run
from coverset.service.options import VersionOptions
from coverset.service.target import Reweighing, ShiftOptions, open_target
from coverset.settings import Limits
from coverset.tables.source import Source

router = new_router("calibration")


class _CalibrateOptions(ShiftOptions, VersionOptions):
    u: Draws = None
    dry_run: bool = Field(False, description="Store nothing; compare the result with `live`.")


class CalibrateRequest(_CalibrateOptions, JsonRowsOrFeedback, JsonRowsOrOutputs):
    model_config = ConfigDict(json_schema_extra=example(**FLOWERS))


class CalibrateForm(_CalibrateOptions, LabelledFileRows):
    target_file: UploadFile | None = Field(None, description="For `shift`, in place of `target`.")

    def reweighing(self, limits: Limits, file: Source | None = None) -> Reweighing | None:
        if sent := self.target_file:
            file = open_target(self, sent.file.read(), sent.filename, limits)
        return super().reweighing(limits, file)


_ANSWERS: dict[str, Any] = {
    "response_model": responses.Version,
    "responses": {200: {"model": DryRun}},
}


@with_file_route(router, "/models/{name}/calibrate", CalibrateForm, status_code=201, **_ANSWERS)
async def calibrate(
    runtime: Running,
    name: ModelName,
    body: CalibrateRequest,
    receipt: Retry,
    response: Response,
    version: Selector = None,
) -> responses.Version | Response:
    """Make a new version from labelled rows that the model has never seen."""
    service = runtime.service

    def make() -> Version:
        shift = body.reweighing(service.settings)
        with labelled_source(service, name, version, body) as (source, picked):
            return use_case.calibrate(service, name, version, source, body, receipt, picked, shift)

    def try_out() -> Response:
        shift = body.reweighing(service.settings)
        with labelled_source(service, name, version, body) as (source, picked):
            report = dry_run(service, name, version, source, body, picked, shift)
        return Response(to_json(report), media_type="application/json")

    if body.dry_run:
        return await runtime.offload(try_out)
    return await created(runtime, name, receipt, response, make, body.note)
