"""MLflow's scoring protocol, as far as a `remote` model is called by it."""

import hmac
import ipaddress
import socket
import threading
from collections.abc import Callable
from typing import Any

import orjson
import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from coverset_client.errors import CoversetError, InvalidInput, quote_some
from coverset_client.wrap.model import WrappedModel

PATH = "/invocations"
_MOST_BODY_BYTES = 2**27
_DRAIN_SECONDS = 30


def is_loopback(host: str | None) -> bool:
    try:
        return ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return host == "localhost"


def _answer(status: int, /, **fields: Any) -> Response:
    return Response(orjson.dumps(fields), status, media_type="application/json")


def _rows(body: bytes, names: list[str]) -> list[list[Any]]:
    try:
        fields = orjson.loads(body)
        frame = fields.get("dataframe_split") or {"columns": names, "data": fields["inputs"]}
        columns, rows = frame["columns"], frame["data"]
        if (
            columns == names
            and rows
            and all(type(r) is list and len(r) == len(names) for r in rows)
        ):
            return list(rows)
    except (orjson.JSONDecodeError, AttributeError, KeyError, TypeError):
        pass
    raise InvalidInput(
        "Send JSON with `inputs` or `dataframe_split`, whose rows hold these columns in this "
        f"order: {quote_some(names)}."
    )


def make_app(model: WrappedModel, key: str) -> Starlette:
    def predict(body: bytes) -> Response:
        try:
            return _answer(200, predictions=model.outputs(_rows(body, model.inputs.names)))
        except CoversetError as error:
            return _answer(400, message=error.detail)
        except Exception as error:
            return _answer(500, message=f"The model raised {type(error).__name__}: {error}")

    async def invocations(request: Request) -> Response:
        if key:
            sent = request.headers.get("authorization", "").encode("latin-1")
            if not hmac.compare_digest(sent, f"Bearer {key}".encode()):
                return _answer(401, message="Send the key, as `Authorization: Bearer KEY`.")
        elif "origin" in request.headers or not is_loopback(request.url.hostname):
            # A web page can reach loopback directly, or by pointing its own name at it.
            return _answer(403, message="Without a key, only this machine's programs may call.")
        body = bytearray()
        async for piece in request.stream():
            body += piece
            if len(body) > _MOST_BODY_BYTES:
                return _answer(413, message=f"The body is over {_MOST_BODY_BYTES:,} bytes.")
        return await run_in_threadpool(predict, bytes(body))

    async def ping(_: Request) -> Response:
        return _answer(200, status="ok")

    return Starlette(routes=[Route(PATH, invocations, methods=["POST"]), Route("/ping", ping)])


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InvalidInput(f"Cannot listen on port {port} of {host}: {error.strerror}.") from None
    # asyncio sets this only on the sockets that it makes. Without it, each answer waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(app: Starlette, listener: socket.socket, meanwhile: Callable[[], None]) -> None:
    """Until a signal comes, or `meanwhile` raises. That may call the app."""
    config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=_DRAIN_SECONDS)
    server, failures = uvicorn.Server(config), []

    def run() -> None:
        try:
            meanwhile()
        except Exception as error:
            failures.append(error)
            server.should_exit = True

    threading.Thread(target=run, daemon=True).start()
    server.run([listener])
    if failures:
        raise failures[0]
