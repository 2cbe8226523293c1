"""What every request passes: access, body limits, errors, metrics and the log."""

import asyncio
import gc
from contextlib import suppress
from time import perf_counter

import structlog
from fastapi import FastAPI, Request
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope, Send

from coverset.api.access import Access
from coverset.api.errors import as_coverset_error, problem_response
from coverset.api.inflating import inflating
from coverset.api.metrics import count_request
from coverset.api.routing import PredictionRoute
from coverset.api.runtime import Runtime
from coverset.errors import InvalidInput, Overloaded
from coverset.registry import history

# Bodies in memory at once may add up to this many of the largest allowed.
_BODIES_AT_ONCE = 2
_SMALL_BODY_BYTES = 2**16
_COLLECT_AFTER_BYTES = 2**24
_CLIENT_LEFT = 499
_LINGER_SECONDS = 30
_LONGEST_LOGGED_PATH = 300

log = structlog.get_logger()


class _Exchange:
    """One request's body and status, as they pass."""

    __slots__ = ("_middleware", "_more_body", "_receive", "_send", "received", "status")

    def __init__(self, middleware: "Middleware", receive: Receive, send: Send) -> None:
        self._middleware, self._receive, self._send = middleware, receive, send
        self.received = self.status = 0
        self._more_body = True

    async def receive(self) -> Message:
        pending = self.received and self._more_body
        message = await (self._receive_in_time() if pending else self._receive())
        self._more_body = message.get("more_body", False)
        self.hold(len(message.get("body", b"")))
        return message

    def hold(self, size: int) -> None:
        self.received += size
        self._middleware.admit(size, self.received)

    async def _receive_in_time(self) -> Message:
        """Or a sender that vanished would hold its share of memory for ever."""
        settings = self._middleware.settings
        try:
            async with asyncio.timeout(settings.max_body_pause_seconds):
                return await self._receive()
        except TimeoutError:
            self._more_body = False
            limit = settings.describe("max_body_pause_seconds")
            raise InvalidInput(f"The body stopped arriving for too many seconds. {limit}") from None

    async def send(self, message: Message) -> None:
        self.status = self.status or message["status"]
        await self._send(message)

    async def send_and_linger(self, message: Message) -> None:
        """Send a refusal at once, but let the client finish before the connection closes.

        Most clients read only after they have sent everything, and would see just a reset.
        """
        if self.status < 400 or not self._more_body or message.get("more_body"):
            return await self.send(message)
        await self._send({**message, "more_body": True})
        with suppress(TimeoutError):
            async with asyncio.timeout(_LINGER_SECONDS):
                while (await self._receive()).get("more_body"):
                    pass
        return await self._send({"type": "http.response.body"})

    def sender(self, scope: Scope, headers: dict[bytes, bytes]) -> Send:
        """On a connection that stays open, uvicorn itself discards the rest of a body."""
        closes = headers.get(b"connection", b"").lower() == b"close"
        return self.send_and_linger if closes or scope["http_version"] == "1.0" else self.send


class Middleware:
    def __init__(self, app: FastAPI, runtime: Runtime, predictions: list[PredictionRoute]) -> None:
        self._app = app
        self._predictions = predictions
        self._runtime = runtime
        self._access = Access(runtime.service)
        self.settings = runtime.settings
        self._most_bytes = runtime.settings.max_body_bytes
        self._bytes_held = self._bytes_refused = 0

    def admit(self, size: int, body_size: int) -> None:
        """Account for `size` more bytes of a body."""
        self._bytes_held += size
        if body_size > self._most_bytes:
            self.settings.enforce("max_body_bytes", body_size, "bytes in a request")
        if body_size > _SMALL_BODY_BYTES and self._bytes_held > _BODIES_AT_ONCE * self._most_bytes:
            raise Overloaded(
                f"Requests in progress hold {_BODIES_AT_ONCE} times the most bytes that one may. "
                + self.settings.describe("max_body_bytes")
            )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, code = perf_counter(), None
        exchange = _Exchange(self, receive, send)
        method, path, headers = scope["method"], scope["path"], dict(scope["headers"])
        try:
            actor = self._access.check(method, path, headers)
            self.admit(0, int(headers.get(b"content-length", 0)))
            read: Receive = exchange.receive
            if b"content-encoding" in headers:
                read = inflating(read, headers[b"content-encoding"], self.settings, exchange.hold)
            for prediction in self._predictions if method == "POST" else ():
                if match := prediction.path_regex.match(path):
                    scope["route"] = prediction
                    request = Request(scope, read)
                    response = await prediction.run(self._runtime, request, match.groupdict())
                    await response(scope, receive, exchange.send)
                    break
            else:
                with history.acting(actor):
                    await self._app(scope, read, exchange.sender(scope, headers))
        except ClientDisconnect:
            exchange.status = _CLIENT_LEFT
        except Exception as error:
            failure = as_coverset_error(error)
            code = failure.code
            if not exchange.status:
                refusal = problem_response(failure, path)
                await refusal(scope, receive, exchange.sender(scope, headers))
        finally:
            self._bytes_held -= exchange.received
        route = scope.get("route")
        name = getattr(route, "name", "other")
        seconds, status = perf_counter() - started, exchange.status
        count_request(name, status, seconds)
        if status >= 400:
            self._free_refused(exchange.received)
        # A line for each prediction would cost as much as the prediction.
        routine = method == "GET" or type(route) is PredictionRoute
        quiet = name == "readyz" or (status < 400 and routine)
        if not quiet or self.settings.log_level == "debug":
            code = code or scope.get("coverset.error")
            path, milliseconds = path[:_LONGEST_LOGGED_PATH], round(seconds * 1000, 1)
            log.info("request", method=method, path=path, status=status, code=code, ms=milliseconds)
        return None

    def _free_refused(self, size: int) -> None:
        """An error's traceback keeps the body in a cycle, and the collector counts no bytes."""
        self._bytes_refused += size
        if self._bytes_refused > _COLLECT_AFTER_BYTES:
            self._bytes_refused = 0
            asyncio.get_running_loop().call_soon(gc.collect)
