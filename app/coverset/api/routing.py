"""How every route reads its request: JSON by our decoder, and unknown parameters refused."""

import inspect
from collections.abc import Awaitable, Callable, Coroutine
from functools import lru_cache, partial
from typing import Annotated, Any, TypeVar

import orjson
import xxhash
from fastapi import APIRouter, Depends, File, Header, Path, Query, Request, Response, params
from fastapi.dependencies.utils import request_params_to_args
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.datastructures import MutableHeaders, QueryParams, UploadFile
from starlette.requests import ClientDisconnect

from coverset.api.runtime import Running, Runtime
from coverset.errors import InvalidInput, UnsupportedFormat, quote
from coverset.registry.idempotency import Receipt
from coverset.registry.queries import NAME_PATTERN
from coverset.tables.read.encodings import json_as_utf8
from coverset.tables.read.json.body import LARGE_BODY_BYTES, decode_body

_HASH_PIECE_BYTES = 2**20
_Endpoint = TypeVar("_Endpoint", bound=Callable[..., Any])
_Handler = Callable[[Request], Coroutine[Any, Any, Response]]

ModelName = Annotated[str, Path(pattern=NAME_PATTERN, examples=["iris"])]
Selector = Annotated[
    str | None,
    Query(pattern=NAME_PATTERN, description="A version's number or an alias; `live` by default."),
]


async def _decode_json(runtime: Runtime, body: bytes, content_type: bytes) -> dict[str, Any]:
    if b";" in content_type:
        body = json_as_utf8(body, content_type.decode("latin-1"))
    if len(body) > LARGE_BODY_BYTES:
        return await runtime.offload(decode_body, body, runtime.settings)
    return decode_body(body, runtime.settings)


async def read_body(request: Request) -> bytes:
    """`request.body()` without its generator, which costs a tenth of a prediction."""
    pieces, receive = [], request.receive
    while (message := await receive())["type"] == "http.request":
        pieces.append(message.get("body", b""))
        if not message.get("more_body"):
            return b"".join(pieces)
    raise ClientDisconnect


class _JsonRequest(Request):
    sent_as = b""

    async def json(self) -> Any:
        return await _decode_json(self.app.state.runtime, await self.body(), self.sent_as)


def _check_content_type(request: Request, takes_form: bool) -> bytes:
    content_type: bytes = dict(request.scope["headers"]).get(b"content-type", b"")
    is_form = content_type[:10].lower() == b"multipart/"
    if takes_form and not is_form:
        raise UnsupportedFormat("This route takes a multipart form, as from `curl -F`.")
    if is_form and not takes_form:
        raise UnsupportedFormat("This route takes JSON. To send a file, add `/file` to its path.")
    return content_type


class _StrictRoute(APIRoute):
    def _check_query(self, query: QueryParams) -> None:
        """`?alpha=0.05`, if ignored, would get a wrong set."""
        if unknown := sorted(query.keys() - {each.alias for each in self.dependant.query_params}):
            raise InvalidInput(
                f"This route has no query parameter {quote(unknown[0])}. "
                "Options go in the body; only `version` goes in the address."
            )

    def get_route_handler(self) -> _Handler:
        handle = super().get_route_handler()

        async def handle_strictly(request: Request) -> Response:
            self._check_query(request.query_params)
            if self.body_field is not None:
                takes_form = isinstance(self.body_field.field_info, params.Form)
                sent_as = _check_content_type(request, takes_form)
                if not takes_form:
                    # `curl -d` labels JSON as a form.
                    MutableHeaders(scope=request.scope)["content-type"] = "application/json"
                    request = _JsonRequest(request.scope, request.receive)
                    request.sent_as = sent_as
            return await handle(request)

        return handle_strictly


class PredictionRoute(_StrictRoute):
    """A route that the middleware runs itself: FastAPI's stack costs more than a prediction.

    Its endpoint takes `runtime`, the path and query parameters, and `body` or `request`.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._parameters = lru_cache(maxsize=256)(self._validate)
        model: Any = self.body_field and self.body_field.field_info.annotation
        self._validate_body = model and model.__pydantic_validator__.validate_python

    def _validate(self, query_string: bytes, **path: str) -> dict[str, Any]:
        self._check_query(query := QueryParams(query_string))
        in_path, path_errors = request_params_to_args(self.dependant.path_params, path)
        in_query, query_errors = request_params_to_args(self.dependant.query_params, query)
        if errors := path_errors + query_errors:
            raise RequestValidationError(errors)
        return in_path | in_query

    def get_route_handler(self) -> _Handler:
        return lambda request: self.run(request.app.state.runtime, request, request.path_params)

    async def run(self, runtime: Runtime, request: Request, path: dict[str, str]) -> Response:
        parameters = self._parameters(request.scope["query_string"], **path)
        endpoint: Callable[..., Awaitable[Response]] = self.endpoint
        if self._validate_body is None:
            return await endpoint(runtime, request=request, **parameters)
        sent_as = _check_content_type(request, takes_form=False)
        body = self._validate_body(await _decode_json(runtime, await read_body(request), sent_as))
        return await endpoint(runtime, body=body, **parameters)


def prediction_route(
    router: APIRouter, path: str, **options: Any
) -> Callable[[_Endpoint], _Endpoint]:
    """`router.post`, for a `PredictionRoute`."""

    def add(endpoint: _Endpoint) -> _Endpoint:
        router.add_api_route(
            path, endpoint, methods=["POST"], route_class_override=PredictionRoute, **options
        )
        return endpoint

    return add


def with_file_route(
    router: APIRouter, path: str, form: type, **options: Any
) -> Callable[[_Endpoint], _Endpoint]:
    """`router.post`, and the same at `path`/file, where the `body` is a `form`."""

    def add(endpoint: _Endpoint) -> _Endpoint:
        router.post(path, **options)(endpoint)
        signature, from_file = inspect.signature(endpoint), partial(endpoint)
        body = signature.parameters["body"].replace(annotation=Annotated[form, File()])
        parameters = list((signature.parameters | {"body": body}).values())
        vars(from_file)["__signature__"] = signature.replace(parameters=parameters)
        name = endpoint.__name__
        text = f"`{name}`, with the rows in a file."
        router.post(f"{path}/file", name=f"{name}_file", description=text, **options)(from_file)
        return endpoint

    return add


def new_router(tag: str) -> APIRouter:
    return APIRouter(tags=[tag], route_class=_StrictRoute)


async def _receipt(
    request: Request,
    runtime: Running,
    idempotency_key: Annotated[
        str | None,
        Header(
            min_length=1,
            max_length=255,
            description="A retry with the same key gets the first request's version or job.",
        ),
    ] = None,
) -> Receipt | None:
    if idempotency_key is None:
        return None
    parts: list[bytes | UploadFile] = [
        request.scope["path"].encode(),
        request.scope["query_string"],
    ]
    if request.headers["content-type"] == "application/json":
        parts.append(await request.body())
    else:
        # By its fields, since each sending of a form has another boundary.
        for field, value in sorted((await request.form()).multi_items(), key=lambda item: item[0]):
            parts += [field.encode(), value.encode() if isinstance(value, str) else value]
    fingerprint = await runtime.offload(_fingerprint, parts)
    return Receipt(request.path_params["name"], idempotency_key, fingerprint)


def _fingerprint(parts: list[bytes | UploadFile]) -> str:
    digests = []
    for part in parts:
        digest = xxhash.xxh3_128(part if isinstance(part, bytes) else b"")
        if not isinstance(part, bytes):
            while piece := part.file.read(_HASH_PIECE_BYTES):
                digest.update(piece)
            part.file.seek(0)
        digests.append(digest.hexdigest())
    return xxhash.xxh3_128_hexdigest(orjson.dumps(digests))


Retry = Annotated[Receipt | None, Depends(_receipt)]
