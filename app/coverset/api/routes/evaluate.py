"""Coverage reports."""

from typing import Annotated

from fastapi import File
from pydantic import ConfigDict

from coverset.api.routing import ModelName, Selector, new_router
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


async def _evaluate(
    runtime: Running, name: str, selector: str | None, body: EvaluateRequest | EvaluateForm
) -> Evaluation:
    loaded = await runtime.load(name, selector or LIVE)
    return await runtime.offload(
        lambda: use_case.evaluate(runtime.service, loaded, body.source(runtime.settings), body)
    )


@router.post("/models/{name}/evaluate")
async def evaluate(
    runtime: Running, name: ModelName, body: EvaluateRequest, version: Selector = None
) -> Evaluation:
    """Coverage and set size on labelled rows that the version has never seen. Stores nothing."""
    return await _evaluate(runtime, name, version, body)


@router.post("/models/{name}/evaluate/file")
async def evaluate_file(
    runtime: Running,
    name: ModelName,
    form: Annotated[EvaluateForm, File()],
    version: Selector = None,
) -> Evaluation:
    """`evaluate`, with the rows in a file."""
    return await _evaluate(runtime, name, version, form)
