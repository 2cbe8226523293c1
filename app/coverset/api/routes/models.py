"""Models, versions and aliases."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Annotated

import msgspec
from fastapi import File, Path, Response, UploadFile
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from coverset.api.routing import ModelName, Retry, new_router
from coverset.api.runtime import Running
from coverset.api.schemas import responses
from coverset.api.schemas.requests import ColumnOption, Draws, example
from coverset.blackbox.declaration import Declaration
from coverset.errors import InvalidInput
from coverset.fields import Count, Many, StrictLabel
from coverset.registry import history, queries, records
from coverset.service import register
from coverset.service.activation import not_moved
from coverset.service.options import ActivationOptions
from coverset.service.profile import Profile, version_profile
from coverset.tables.read.files.options import FileOptions

router = new_router("models")

Number = Annotated[int, Path(ge=1, lt=2**31, examples=[1])]
# Not the demo model, whose other examples an uncalibrated upload would make ambiguous.
NewName = Annotated[str, Path(pattern=queries.NAME_PATTERN, examples=["animals"])]
AliasName = Annotated[str, Path(pattern=queries.ALIAS_PATTERN, examples=["canary"])]


class ModelList(BaseModel):
    models: list[responses.Model]


class NewVersion(history.Noted, Declaration):
    model_config = ConfigDict(
        json_schema_extra=example(kind="probabilities", classes=["cat", "dog", "fox"])
    )


def _typed_labels(fields: object) -> object:
    """A form holds only text: one JSON array, or a field for each label."""
    if not isinstance(fields, list) or not all(isinstance(field, str) for field in fields):
        return fields
    if len(fields) == 1:
        try:
            return msgspec.json.decode(fields[0], type=list[str | int | float | bool])
        except msgspec.DecodeError:
            raise ValueError('it must be a JSON array of labels, such as ["cat", "dog"]') from None
    for kind in (int, float, bool):
        with suppress(msgspec.DecodeError):
            return [msgspec.json.decode(field, type=kind) for field in fields]
    return fields


class ModelUpload(ActivationOptions, FileOptions):
    model: UploadFile = Field(
        description="A fitted classifier: a skops, XGBoost, LightGBM, CatBoost or ONNX file."
    )
    classes: Annotated[Many[StrictLabel] | None, BeforeValidator(_typed_labels)] = Field(
        None,
        description="For a model that knows only 0, 1, 2 and so on: its labels, in that order. "
        "One JSON array keeps their types.",
    )
    file: UploadFile | None = Field(None, description="Labelled rows to calibrate on at once.")
    label_column: ColumnOption = None
    u: Draws = None


class AliasTarget(history.Noted):
    model_config = ConfigDict(json_schema_extra=example(version=1))

    version: Count


class Alias(BaseModel):
    model: str
    alias: str
    version: int


async def created(
    runtime: Running,
    name: str,
    receipt: Retry,
    response: Response,
    make: Callable[[], records.Version],
    note: str | None,
) -> responses.Version:
    """The version that `make` publishes, or that the same request did before."""
    registry = runtime.service.registry
    recall = partial(registry.version, name)
    with history.noting(note):
        version = await runtime.offload(registry.once, receipt, make, recall)
    response.headers["Location"] = f"/models/{version.model}/versions/{version.number}"
    return responses.Version.of(version, warnings=[*version.record.warnings, *not_moved(version)])


@router.get("/models")
async def list_models(runtime: Running) -> ModelList:
    models = runtime.service.registry.models
    return await runtime.offload(lambda: ModelList(models=list(map(responses.Model.of, models()))))


@router.get("/models/{name}")
async def get_model(runtime: Running, name: ModelName) -> responses.Model:
    return await runtime.offload(lambda: responses.Model.of(runtime.service.registry.model(name)))


@router.delete("/models/{name}", status_code=204)
async def delete_model(runtime: Running, name: ModelName) -> None:
    """Delete a model with its versions, stored rows and jobs."""
    await runtime.offload(runtime.service.registry.delete_model, name)


@router.post("/models/{name}/versions", status_code=201)
async def create_version(
    runtime: Running, name: NewName, body: NewVersion, receipt: Retry, response: Response
) -> responses.Version:
    """Register a black box that runs elsewhere."""
    make = partial(register.register_declared, runtime.service, name, body, receipt)
    return await created(runtime, name, receipt, response, make, body.note)


@router.post("/models/{name}/versions/file", status_code=201)
async def create_version_file(
    runtime: Running,
    name: ModelName,
    form: Annotated[ModelUpload, File()],
    receipt: Retry,
    response: Response,
) -> responses.Version:
    """Upload a fitted model. With `file`, it is calibrated in the same step."""
    limits, file = runtime.settings, form.file
    given = {field for field, value in form if value is not None}
    given -= {"model", "classes", "activate", "note"}
    if given and file is None:
        raise InvalidInput(f"`{min(given)}` applies to a calibration, which needs a `file`.")

    def upload() -> records.Version:
        source = (
            form.open(file.file.read(), file.filename, limits, file.content_type) if file else None
        )
        model = form.model.file.read()
        return register.register_model(
            runtime.service, name, model, form.classes, source, form, receipt
        )

    return await created(runtime, name, receipt, response, upload, form.note)


@router.get("/models/{name}/versions/{number}")
async def get_version(runtime: Running, name: ModelName, number: Number) -> responses.Version:
    version = await runtime.offload(runtime.service.registry.version, name, str(number))
    return responses.Version.of(version)


@router.get("/models/{name}/versions/{number}/profile")
async def get_profile(runtime: Running, name: ModelName, number: Number) -> Profile:
    """The histogram of a version's scores, its mean set size against α, and the share that it
    decides against `max_error`."""
    return await runtime.offload(version_profile, await runtime.load(name, str(number)))


@router.delete("/models/{name}/versions/{number}", status_code=204)
async def delete_version(runtime: Running, name: ModelName, number: Number) -> None:
    await runtime.offload(runtime.service.registry.delete_version, name, number)


@router.put("/models/{name}/aliases/{alias}")
async def set_alias(
    runtime: Running, name: ModelName, alias: AliasName, body: AliasTarget
) -> Alias:
    """Promote or roll back. `live` is the alias that answers by default."""
    with history.noting(body.note):
        await runtime.offload(register.move_alias, runtime.service, name, alias, body.version)
    return Alias(model=name, alias=alias, version=body.version)


@router.delete("/models/{name}/aliases/{alias}", status_code=204)
async def delete_alias(runtime: Running, name: ModelName, alias: AliasName) -> None:
    await runtime.offload(runtime.service.registry.delete_alias, name, alias)
