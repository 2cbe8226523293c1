"""Calibration."""

from typing import Annotated

from fastapi import File, Response
from pydantic import ConfigDict

from coverset.api import views
from coverset.api.bodies import FLOWERS, Draws, LabelledFileRows, LabelledJsonRows, example
from coverset.api.routes.models import created
from coverset.api.routing import ModelName, Retry, Selector, new_router
from coverset.api.runtime import Running
from coverset.registry.records import Version
from coverset.service import calibrate as use_case
from coverset.service.choices import VersionChoices

router = new_router("calibration")


class CalibrateRequest(VersionChoices, LabelledJsonRows):
    model_config = ConfigDict(json_schema_extra=example(**FLOWERS))

    u: Draws = None


class CalibrateForm(VersionChoices, LabelledFileRows):
    u: Draws = None


async def _calibrate(
    runtime: Running,
    name: str,
    selector: str | None,
    body: CalibrateRequest | CalibrateForm,
    receipt: Retry,
    response: Response,
) -> views.Version:
    def work() -> Version:
        source = body.source(runtime.settings)
        return use_case.calibrate(runtime.service, name, selector, source, body, receipt)

    return created(response, await runtime.offload(work))


@router.post("/models/{name}/calibrate", status_code=201)
async def calibrate(
    runtime: Running,
    name: ModelName,
    body: CalibrateRequest,
    receipt: Retry,
    response: Response,
    version: Selector = None,
) -> views.Version:
    """Make a new version from labelled rows that the model has never seen."""
    return await _calibrate(runtime, name, version, body, receipt, response)


@router.post("/models/{name}/calibrate/file", status_code=201)
async def calibrate_file(
    runtime: Running,
    name: ModelName,
    form: Annotated[CalibrateForm, File()],
    receipt: Retry,
    response: Response,
    version: Selector = None,
) -> views.Version:
    """`calibrate`, with the rows in a file."""
    return await _calibrate(runtime, name, version, form, receipt, response)
