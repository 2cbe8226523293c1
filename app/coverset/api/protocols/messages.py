"""The requests, answers and errors of both protocols."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, SkipValidation
from pydantic.json_schema import models_json_schema

from coverset.api.schemas.requests import Cell, Label, example
from coverset.conformal.decisions import DecisionGuarantee
from coverset.conformal.options import Method, Scope
from coverset.errors import ResultWarning
from coverset.fields import Options
from coverset.serving.predictor import SetOptions

Datatype = Literal[
    "BOOL",
    "UINT8",
    "UINT16",
    "UINT32",
    "UINT64",
    "INT8",
    "INT16",
    "INT32",
    "INT64",
    "FP16",
    "FP32",
    "FP64",
    "BYTES",
]
OutputName = Literal["sets", "classes", "probabilities", "p_values", "u", "typicality", "decisions"]
Size = Annotated[int, Field(ge=0, strict=True)]

_REFERENCE = "#/components/schemas/{model}"
_UNUSED = "Stock clients send this. It has no effect."
_FLOWER = [5.1, 3.4, 1.5, 0.2]


class InferenceParameters(SetOptions):
    binary_data_output: bool = False
    content_type: str | None = Field(None, description=_UNUSED)
    headers: Any = Field(None, description=_UNUSED)
    priority: int | None = Field(None, description=_UNUSED)
    timeout: int | None = Field(None, description=_UNUSED)


class TensorParameters(Options):
    binary_data_size: Size | None = None
    # MLServer's other codecs, such as base64, change what the data means.
    content_type: Literal["np", "str"] | None = Field(None, description=_UNUSED)
    headers: Any = Field(None, description=_UNUSED)


class InputTensor(Options):
    name: str
    shape: Annotated[list[Size], Field(fail_fast=True)] = Field(min_length=1, max_length=2)
    datatype: Datatype
    parameters: TensorParameters | None = None
    data: SkipValidation[list[Any] | None] = Field(None, description="Flat, by rows, or nested.")


class OutputParameters(Options):
    binary_data: bool | None = None


class RequestedOutput(Options):
    name: OutputName
    parameters: OutputParameters | None = None


class InferenceRequest(Options):
    model_config = ConfigDict(
        json_schema_extra=example(
            inputs=[{"name": "rows", "shape": [1, 4], "datatype": "FP64", "data": _FLOWER}],
            parameters={"alpha": 0.1},
        )
    )

    id: str | None = None
    model_name: str | None = Field(None, description=_UNUSED)
    parameters: InferenceParameters | None = None
    inputs: Annotated[list[InputTensor], Field(fail_fast=True)] = Field(
        min_length=1, description="One tensor of rows × columns, or one named for each column."
    )
    outputs: Annotated[list[RequestedOutput], Field(fail_fast=True)] | None = Field(
        None,
        description="`sets` and `classes`, and under a `max_error` also `decisions`: "
        "each row's position in `classes`, or −1.",
    )


class TensorMetadata(BaseModel):
    name: str
    datatype: Datatype
    shape: list[int]


class OutputTensor(TensorMetadata):
    parameters: TensorParameters | None = None
    data: list[Label] | None = Field(None, description="Flat, by rows. Absent if it is binary.")


class AnswerParameters(BaseModel):
    alpha: float
    method: Method
    scope: Scope
    target: float
    proven: float | None = Field(None, description="Absent where no theorem applies.")
    decision_max_error: float | None = None
    decision_confidence: float | None = None
    decision_proven: bool | None = None
    decision_expected_share: float | None = None
    warnings: str | None = Field(None, description="A line of `code: message` for each.")


class InferenceResponse(BaseModel):
    model_name: str
    model_version: str
    id: str | None = None
    parameters: AnswerParameters
    outputs: list[OutputTensor]


class InferenceError(BaseModel):
    error: str


class SplitFrame(Options):
    columns: Annotated[list[str | int], Field(fail_fast=True)] | None = None
    data: SkipValidation[list[list[Cell]]]
    index: SkipValidation[list[Any] | None] = Field(None, description=_UNUSED)


class Invocation(Options):
    """Send the rows in exactly one of the four forms."""

    model_config = ConfigDict(json_schema_extra=example(inputs=[_FLOWER], params={"alpha": 0.1}))

    dataframe_split: SplitFrame | None = None
    dataframe_records: SkipValidation[list[dict[str, Cell]] | None] = None
    instances: Any = Field(None, description="A list of rows or of records.")
    inputs: Any = Field(None, description="As `instances`, or an object with a list per column.")
    params: SetOptions | None = None


class Predictions(BaseModel):
    predictions: list[list[Label]] = Field(description="Sets, most probable label first.")
    decisions: list[Label | None] | None = Field(None, description="Only under a `max_error`.")
    decision_guarantee: DecisionGuarantee | None = None
    warnings: list[ResultWarning] | None = Field(None, description="Absent if there are none.")


class InvocationError(BaseModel):
    error_code: str
    message: str


def reference(model: type[BaseModel]) -> dict[str, str]:
    return {"$ref": _REFERENCE.format(model=model.__name__)}


def request_body(model: type[BaseModel]) -> dict[str, Any]:
    """OpenAPI's entry for a body that its route reads by itself."""
    content = {"application/json": {"schema": reference(model)}}
    return {"requestBody": {"required": True, "content": content}}


def other_errors(model: type[BaseModel]) -> dict[int | str, dict[str, Any]]:
    """OpenAPI's entry for any other status. Without it, FastAPI adds a 422 that is never sent."""
    return {"default": {"model": model, "description": "Any other failure."}}


def protocol_schemas() -> dict[str, Any]:
    """The components that FastAPI cannot find in any route's signature."""
    models = (InferenceRequest, Invocation)
    _, document = models_json_schema(
        [(model, "validation") for model in models], ref_template=_REFERENCE
    )
    return dict(document["$defs"])
