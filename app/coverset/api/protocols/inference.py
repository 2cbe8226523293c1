"""An Open Inference Protocol request, and its answer."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import orjson
from fastapi import Response
from numpy.typing import NDArray

from coverset.api.answers import Answerer
from coverset.api.protocols.calls import Call, Headers
from coverset.api.protocols.messages import (
    Datatype,
    InferenceParameters,
    InferenceRequest,
    OutputName,
)
from coverset.api.protocols.tensors import DTYPES, pack_strings, read_tensors
from coverset.errors import InvalidInput
from coverset.serving.predictor import Prediction, PredictOptions
from coverset.settings import Limits
from coverset.tables.read.json.body import decode_body
from coverset.tables.schema import Label, Schema, spell

_JSON_LENGTH = "inference-header-content-length"
_NO_PARAMETERS = InferenceParameters()
_USUAL_OUTPUTS: tuple[OutputName, ...] = ("sets", "classes")
_LABEL_DATATYPES: dict[type, Datatype] = {bool: "BOOL", int: "INT64", float: "FP64"}


def classes_datatype(classes: Sequence[Label]) -> Datatype:
    """A tensor has one type, so classes that share none go by their spelling."""
    kinds = set(map(type, classes))
    too_large = kinds == {int} and any(abs(int(label)) >= 2**63 for label in classes)
    return "BYTES" if len(kinds) > 1 or too_large else _LABEL_DATATYPES.get(kinds.pop(), "BYTES")


def read_inference(body: bytes, headers: Headers, schema: Schema, limits: Limits) -> Call:
    stated = headers.get(_JSON_LENGTH, str(len(body)))
    if not (stated.isdecimal() and len(stated) < 20 and (length := int(stated)) <= len(body)):
        raise InvalidInput("Inference-Header-Content-Length must be the bytes in the body's JSON.")
    request = InferenceRequest.model_validate(decode_body(body[:length], limits))
    source, n_rows = read_tensors(request.inputs, memoryview(body)[length:], schema, limits)

    parameters = request.parameters or _NO_PARAMETERS
    is_binary = dict.fromkeys(
        () if request.outputs else _USUAL_OUTPUTS, parameters.binary_data_output
    )
    for output in request.outputs or ():
        own = output.parameters.binary_data if output.parameters else None
        is_binary[output.name] = parameters.binary_data_output if own is None else own
    choices = PredictOptions(
        alpha=parameters.alpha,
        allow_empty=parameters.allow_empty,
        max_error=parameters.max_error,
        include=[name for name in is_binary if name in ("probabilities", "p_values", "typicality")],
    )
    write = partial(_write, request.id, is_binary, not request.outputs)
    return Call(source, n_rows, choices, write)


def _output(
    name: OutputName, classes: Sequence[Label], prediction: Prediction
) -> tuple[Datatype, NDArray[Any] | list[str]]:
    if name == "sets":
        return "BOOL", prediction.sets.as_mask()
    if name == "decisions":
        if prediction.decisions is None:
            raise InvalidInput("The output `decisions` needs the parameter `max_error`.")
        return "INT64", prediction.decisions.labels
    if name != "classes":
        return "FP64", getattr(prediction.sets if name == "p_values" else prediction, name)
    datatype = classes_datatype(classes)
    if datatype == "BYTES":
        return datatype, list(map(spell, classes))
    return datatype, np.array(classes, DTYPES[datatype])


def _parameters(prediction: Prediction) -> dict[str, Any]:
    """The protocol allows only strings, numbers and booleans here."""
    parameters = {"alpha": prediction.alpha, **vars(prediction.guarantee)}
    if parameters["proven"] is None:
        del parameters["proven"]
    if prediction.decisions is not None:
        promise = vars(prediction.decisions.guarantee)
        parameters |= {f"decision_{name}": value for name, value in promise.items()}
    if prediction.warnings:
        lines = [f"{warning.code}: {warning.message}" for warning in prediction.warnings]
        parameters["warnings"] = "\n".join(lines)
    return parameters


def _write(
    request_id: str | None,
    is_binary: dict[OutputName, bool],
    as_usual: bool,
    answerer: Answerer,
    prediction: Prediction,
) -> Response:
    if as_usual and prediction.decisions is not None:
        is_binary = is_binary | {"decisions": is_binary["sets"]}
    outputs, buffers = [], []
    for name, binary in is_binary.items():
        datatype, values = _output(name, answerer.predictor.classes, prediction)
        shape = [len(values)] if isinstance(values, list) else values.shape
        output: dict[str, Any] = {"name": name, "datatype": datatype, "shape": shape}
        if binary:
            buffers.append(pack_strings(values) if isinstance(values, list) else values.tobytes())
            output["parameters"] = {"binary_data_size": len(buffers[-1])}
        else:
            output["data"] = values if isinstance(values, list) else values.ravel()
        outputs.append(output)
    version = answerer.predictor.version
    answer = {
        "model_name": version.model,
        "model_version": str(version.number),
        "parameters": _parameters(prediction),
        "outputs": outputs,
    }
    if request_id is not None:
        answer["id"] = request_id
    text = orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY)
    if not buffers:
        return Response(text, media_type="application/json")
    headers = {_JSON_LENGTH: str(len(text))}
    return Response(b"".join([text, *buffers]), 200, headers, "application/octet-stream")
