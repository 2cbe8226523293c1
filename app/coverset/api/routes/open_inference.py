"""The Open Inference Protocol."""

from typing import Annotated

from fastapi import Path, Request, Response
from pydantic import BaseModel, Field

from coverset.api.protocols.calls import answer
from coverset.api.protocols.inference import classes_datatype, read_inference
from coverset.api.protocols.messages import (
    InferenceError,
    InferenceRequest,
    InferenceResponse,
    TensorMetadata,
    other_errors,
    request_body,
)
from coverset.api.protocols.tensors import takes_strings
from coverset.api.routes.probes import readyz
from coverset.api.routing import ModelName, new_router, prediction_route
from coverset.api.runtime import Running, Runtime
from coverset.registry.queries import LIVE, NAME_PATTERN
from coverset.serving.predictor import Predictor
from coverset.tables.schema import Schema

router = new_router("other protocols")
router.responses = other_errors(InferenceError)

VersionName = Annotated[
    str, Path(pattern=NAME_PATTERN, description="A number or an alias.", examples=["live"])
]

_MODEL, _VERSION = "/v2/models/{name}", "/v2/models/{name}/versions/{version}"
_INFER = {"response_model": InferenceResponse, "openapi_extra": request_body(InferenceRequest)}


class ServerMetadata(BaseModel):
    name: str
    version: str
    extensions: list[str]


class ServerLive(BaseModel):
    live: bool


class ServerReady(ServerLive):
    ready: bool


class ModelReady(BaseModel):
    name: str
    ready: bool


class ModelMetadata(BaseModel):
    name: str
    versions: list[str] = Field(description="Those that are calibrated.")
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


def _inputs(schema: Schema) -> list[TensorMetadata]:
    if not takes_strings(schema):
        return [TensorMetadata(name="rows", datatype="FP64", shape=[-1, len(schema.columns)])]
    return [
        TensorMetadata(name=c.name, datatype="BYTES" if c.takes_strings else "FP64", shape=[-1])
        for c in schema.columns
        if c.kind != "ignored"
    ]


def _metadata(runtime: Runtime, name: str, selector: str) -> ModelMetadata:
    registry = runtime.service.registry
    record = registry.version(name, selector).record
    classes = record.box.classes
    by_class = [-1, len(classes)]
    # Stock clients ask for every output that is listed.
    decides = record.calibration and record.calibration.options.max_error
    return ModelMetadata(
        name=name,
        versions=[str(v.number) for v in registry.model(name).versions if v.record.calibration],
        platform="coverset",
        inputs=_inputs(record.schema),
        outputs=[
            TensorMetadata(name="sets", datatype="BOOL", shape=by_class),
            TensorMetadata(name="classes", datatype=classes_datatype(classes), shape=by_class[1:]),
            TensorMetadata(name="probabilities", datatype="FP64", shape=by_class),
            TensorMetadata(name="p_values", datatype="FP64", shape=by_class),
            TensorMetadata(name="typicality", datatype="FP64", shape=[-1]),
            TensorMetadata(name="u", datatype="FP64", shape=[-1]),
            *([TensorMetadata(name="decisions", datatype="INT64", shape=[-1])] if decides else []),
        ],
    )


@router.get("/v2")
async def v2_server_metadata(request: Request) -> ServerMetadata:
    app = request.app
    return ServerMetadata(name=app.title, version=app.version, extensions=["binary_tensor_data"])


@router.get("/v2/health/live")
async def v2_live() -> ServerLive:
    return ServerLive(live=True)


@router.get("/v2/health/ready")
async def v2_ready(runtime: Running) -> ServerReady:
    await readyz(runtime)
    return ServerReady(live=True, ready=True)


@router.get(_MODEL)
async def v2_model_metadata(runtime: Running, name: ModelName) -> ModelMetadata:
    return await v2_version_metadata(runtime, name, LIVE)


@router.get(_VERSION)
async def v2_version_metadata(
    runtime: Running, name: ModelName, version: VersionName
) -> ModelMetadata:
    return await runtime.offload(_metadata, runtime, name, version)


@router.get(f"{_MODEL}/ready")
async def v2_model_ready(runtime: Running, name: ModelName) -> ModelReady:
    return await v2_version_ready(runtime, name, LIVE)


@router.get(f"{_VERSION}/ready")
async def v2_version_ready(runtime: Running, name: ModelName, version: VersionName) -> ModelReady:
    """200 if it can answer now. Otherwise the error says why not."""
    loaded = await runtime.load(name, version)
    loaded.derive(Predictor)
    await runtime.offload(loaded.confirm)
    return ModelReady(name=name, ready=True)


@prediction_route(router, f"{_MODEL}/infer", **_INFER)
async def v2_infer(runtime: Running, name: ModelName, request: Request) -> Response:
    """`predict_set` on tensors. A request in the binary extension may get a binary answer."""
    return await answer(read_inference, runtime, name, LIVE, request)


@prediction_route(router, f"{_VERSION}/infer", **_INFER)
async def v2_version_infer(
    runtime: Running, name: ModelName, version: VersionName, request: Request
) -> Response:
    return await answer(read_inference, runtime, name, version, request)
