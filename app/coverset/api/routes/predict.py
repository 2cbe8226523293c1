"""Prediction sets."""

import asyncio
from typing import Annotated, Any

from fastapi import File, Request, Response
from pydantic import ConfigDict, Field

from coverset.api.answers import Answerer, PredictionSets
from coverset.api.routing import ModelName, Selector, new_router, prediction_route
from coverset.api.runtime import INLINE_SECONDS, Running, Runtime
from coverset.api.schemas.requests import (
    ColumnOption,
    Draws,
    FileRows,
    JsonRowsOrOutputs,
    RowId,
    example,
)
from coverset.fields import Many
from coverset.monitoring.recorder import complete
from coverset.registry.queries import LIVE
from coverset.serving.predictor import Prediction, PredictOptions

router = new_router("prediction")

_INLINE_IDS = 200

Ids = Annotated[
    Many[RowId] | None,
    Field(description="One per row. They are echoed, and the rows are kept for late labels."),
]


class PredictRequest(PredictOptions, JsonRowsOrOutputs):
    model_config = ConfigDict(
        json_schema_extra=example(rows=[[5.1, 3.4, 1.5, 0.2], [6.1, 2.8, 4.9, 1.6]], alpha=0.1)
    )

    u: Draws = None
    ids: Ids = None


class PredictForm(PredictOptions, FileRows):
    u: Draws = None
    ids: Ids = None
    id_column: ColumnOption = None


def _predict_and_keep(
    runtime: Runtime, answerer: Answerer, body: PredictRequest | PredictForm, selector: str
) -> Prediction:
    prediction = answerer.predict(body.source(runtime.settings), body)
    if prediction.reading.ids is not None:
        service, version = runtime.service, answerer.predictor.version
        policy = service.cache.policy(version.model)
        kept = service.recorder.keep(version, policy, prediction, selector != LIVE)
        complete(prediction, policy, kept)
    return prediction


def _answer(runtime: Runtime, answerer: Answerer, body: PredictRequest, selector: str) -> Response:
    return answerer.as_json(_predict_and_keep(runtime, answerer, body, selector), body)


@prediction_route(router, "/models/{name}/predict_set", response_model=PredictionSets)
async def predict_set(
    runtime: Running, name: ModelName, body: PredictRequest, version: Selector = None
) -> Response:
    """For each row, a set of labels that holds the true one with the promised probability."""
    selector = version or LIVE
    answerer = (await runtime.load(name, selector)).derive(Answerer)
    rows = body.outputs or body.rows or body.records
    quick = type(rows) is list and answerer.predictor.seconds_for(len(rows), body) < INLINE_SECONDS
    if not quick or (body.ids and len(body.ids) > _INLINE_IDS):
        return await runtime.offload(_answer, runtime, answerer, body, selector)
    prediction = answerer.predict(body.source(runtime.settings), body)
    if body.ids is not None:
        policy = runtime.service.cache.policy(name)
        keeping = runtime.service.recorder.submit(
            answerer.predictor.version, policy, prediction, selector != LIVE
        )
        complete(prediction, policy, await asyncio.wrap_future(keeping))
    return answerer.as_json(prediction, body)


_ALSO_CSV: dict[int | str, dict[str, Any]] = {
    200: {"content": {"text/csv": {"schema": {"type": "string"}}}}
}


@router.post("/models/{name}/predict_set/file", response_model=PredictionSets, responses=_ALSO_CSV)
async def predict_set_file(
    runtime: Running,
    name: ModelName,
    form: Annotated[PredictForm, File()],
    request: Request,
    version: Selector = None,
) -> Response:
    """`predict_set`, with the rows in a file. `Accept: text/csv` gets a CSV back."""
    answerer = (await runtime.load(name, version or LIVE)).derive(Answerer)
    wants_csv = request.headers.get("accept", "").lower().startswith("text/csv")

    def work() -> Response:
        prediction = _predict_and_keep(runtime, answerer, form, version or LIVE)
        if not wants_csv:
            return answerer.as_json(prediction, form)
        table = answerer.as_csv(prediction, form, form.id_column or "id")
        return Response(table, headers=answerer.csv_headers(prediction), media_type="text/csv")

    return await runtime.offload(work)
