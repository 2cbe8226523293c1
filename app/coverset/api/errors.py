"""Errors as RFC 9457 problem details, or as another server's callers expect them."""

import re
from http import HTTPStatus
from typing import Annotated, Any

import orjson
import structlog
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field, TypeAdapter, ValidationError, WithJsonSchema
from starlette.exceptions import HTTPException
from starlette.responses import Response

from coverset import errors
from coverset.api.protocols.messages import InferenceError, InvocationError, reference
from coverset.errors import CoversetError, Location
from coverset.fields import explain, location_of

MEDIA_TYPE = "application/problem+json"
_JSON = "application/json"
_INVOCATIONS = re.compile(r"/models/[^/]+/invocations")
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
_MLFLOW_CODES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "RESOURCE_DOES_NOT_EXIST",
    409: "RESOURCE_CONFLICT",
    500: "INTERNAL_ERROR",
    502: "TEMPORARILY_UNAVAILABLE",
    503: "TEMPORARILY_UNAVAILABLE",
}

_STATUSES: dict[type[CoversetError], int] = {
    errors.Unauthorized: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.MethodNotAllowed: 405,
    errors.NotCalibrated: 409,
    errors.AmbiguousVersion: 409,
    errors.InUse: 409,
    errors.NotRefittable: 409,
    errors.TooLarge: 413,
    errors.UnsupportedFormat: 415,
    errors.InvalidInput: 422,
    errors.UnknownLabel: 422,
    errors.TooFewRows: 422,
    errors.RowsSeenInTraining: 422,
    errors.RowsAlreadyStored: 422,
    errors.UnsafeModel: 422,
    errors.IncompatibleModel: 422,
    errors.RemoteFailed: 502,
    errors.Overloaded: 503,
    errors.Unavailable: 503,
    CoversetError: 500,
}

log = structlog.get_logger()


class Problem(BaseModel):
    type: str
    title: str
    status: int
    code: str = Field(description="Stable: branch on this.")
    detail: str = Field(description="The cause and the fix, for people.")
    # Inline, since `$defs` inside a component break SDK generators.
    location: Annotated[Location, WithJsonSchema(TypeAdapter(Location).json_schema())] = Field(
        default_factory=Location
    )


def _error_model(path: str) -> type[BaseModel]:
    """Callers of another server's protocol expect that server's errors."""
    if path == "/v2" or path.startswith("/v2/"):
        return InferenceError
    return InvocationError if _INVOCATIONS.fullmatch(path) else Problem


def _status(kind: type[CoversetError], model: type[BaseModel]) -> int:
    status = next(_STATUSES[each] for each in kind.__mro__ if each in _STATUSES)
    return 400 if status == 422 and model is not Problem else status


def documented_responses(path: str) -> dict[str, Any]:
    """OpenAPI's entry for each error status."""
    model = _error_model(path)
    content = {MEDIA_TYPE if model is Problem else _JSON: {"schema": reference(model)}}
    codes: dict[int, list[str]] = {}
    for error in _STATUSES:
        codes.setdefault(_status(error, model), []).append(f"`{error.code}`")
    return {
        str(status): {"description": ", ".join(names), "content": content}
        for status, names in codes.items()
        if status not in (405, 500)
    }


def as_coverset_error(error: Exception) -> CoversetError:
    # FastAPI wraps whatever goes wrong while it reads a body.
    for candidate in (error, error.__cause__):
        if isinstance(candidate, CoversetError):
            return candidate
    if isinstance(error, RequestValidationError | ValidationError):
        found = error.errors()
        return errors.InvalidInput(explain(found), **location_of(found[0]))
    if isinstance(error, HTTPException):
        if error.status_code == 404:
            return errors.NotFound("There is no such route. /docs lists them.")
        if error.status_code == 405:
            return errors.MethodNotAllowed("This route takes another method. /docs lists them.")
        if not isinstance(error.__cause__, OSError):
            return errors.InvalidInput(f"The request cannot be read: {error.detail}")
        return errors.Unavailable(f"Cannot keep the upload: {error.__cause__.strerror}.")
    if isinstance(error, MemoryError):
        return errors.Overloaded("The server is out of memory. Send fewer rows, or try again.")
    log.error("internal_error", exc_info=error)
    return CoversetError("The server failed; its log says where. Please report this.")


def problem_response(error: CoversetError, path: str) -> Response:
    model = _error_model(path)
    status, detail = _status(type(error), model), error.detail.encode(errors="replace").decode()
    headers = _HEADERS.get(status, {})
    if model is Problem:
        title = HTTPStatus(status).phrase
        problem = {"type": "about:blank", "title": title, "status": status, "code": error.code}
        problem |= {"detail": detail} | ({"location": error.location} if error.location else {})
        return Response(orjson.dumps(problem), status, headers, MEDIA_TYPE)
    if model is InferenceError:
        body = {"error": detail}
    else:
        body = {"error_code": _MLFLOW_CODES.get(status, "BAD_REQUEST"), "message": detail}
    return Response(orjson.dumps(body), status, headers | {"Coverset-Error": error.code}, _JSON)
