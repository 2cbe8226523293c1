"""How every route reads its request: JSON by our decoder, and no parameter passed over."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any

import orjson
import xxhash
from fastapi import APIRouter, Depends, Header, Path, Query, Request, Response, params
from fastapi.routing import APIRoute
from starlette.datastructures import MutableHeaders, UploadFile

from coverset.api.runtime import Running, Runtime
from coverset.errors import InvalidInput, UnsupportedFormat, quote
from coverset.registry.idempotency import Receipt
from coverset.registry.queries import NAME_PATTERN
from coverset.tables.read.json.body import LARGE_BODY_BYTES, decode_body

_HASH_PIECE_BYTES = 2**20

ModelName = Annotated[str, Path(pattern=NAME_PATTERN, examples=["iris"])]
Selector = Annotated[
    str | None,
    Query(pattern=NAME_PATTERN, description="A version's number or an alias; `live` by default."),
]


async def decode_json(runtime: Runtime, body: bytes) -> dict[str, Any]:
    if len(body) > LARGE_BODY_BYTES:
        return await runtime.offload(decode_body, body, runtime.settings)
    return decode_body(body, runtime.settings)


class _JsonRequest(Request):
    async def json(self) -> Any:
        return await decode_json(self.app.state.runtime, await self.body())


class _StrictRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        known = {parameter.alias for parameter in self.dependant.query_params}
        body = self.body_field
        takes_form = body is not None and isinstance(body.field_info, params.Form)

        async def handle_strictly(request: Request) -> Response:
            # `?alpha=0.05`, passed over, would get a wrong set.
            if unknown := sorted(request.query_params.keys() - known):
                raise InvalidInput(
                    f"This route has no query parameter {quote(unknown[0])}. "
                    "Options go in the body; only `version` goes in the address."
                )
            is_form = request.headers.get("content-type", "").lower().startswith("multipart/")
            if takes_form and not is_form:
                raise UnsupportedFormat("This route takes a multipart form, as from `curl -F`.")
            if body is None or takes_form:
                return await handle(request)
            if is_form:
                raise UnsupportedFormat("This route takes JSON. Send files to its `/file` twin.")
            # `curl -d` labels JSON as a form.
            MutableHeaders(scope=request.scope)["content-type"] = "application/json"
            return await handle(_JsonRequest(request.scope, request.receive))

        return handle_strictly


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
