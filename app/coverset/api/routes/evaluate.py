"""Coverage reports."""

from pydantic import ConfigDict

from coverset.api.routing import ModelName, Selector, new_router, with_file_route
from coverset.api.runtime import Running
from coverset.api.schemas.requests import (
    FLOWERS,
    Draws,
    LabelledFileRows,
    LabelledJsonRows,
    example,
)
from coverset.registry.queries import LIVE
from coverset.service import evaluate as use_case
from coverset.service.evaluate import EvaluateOptions, Evaluation

router = new_router("calibration")


class EvaluateRequest(EvaluateOptions, LabelledJsonRows):
    model_config = ConfigDict(
        json_schema_extra=example(rows=FLOWERS["rows"], labels=FLOWERS["labels"])
    )

    u: Draws = None


class EvaluateForm(EvaluateOptions, LabelledFileRows):
    u: Draws = None


@with_file_route(router, "/models/{name}/evaluate", EvaluateForm)
async def evaluate(
    runtime: Running, name: ModelName, body: EvaluateRequest, version: Selector = None
) -> Evaluation:
    """Coverage and set size on labelled rows that the version has never seen. Stores nothing."""
    loaded = await runtime.load(name, version or LIVE)
    return await runtime.offload(
        lambda: use_case.evaluate(runtime.service, loaded, body.source(runtime.settings), body)
    )
