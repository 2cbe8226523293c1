"""Requests, their retries, and problems turned into errors."""

import os
import random
import re
import time
import uuid
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any, TypeVar

import httpx
import msgspec

from coverset_client import errors
from coverset_client.errors import CoversetError, InvalidInput, Unavailable, quote

_DEFAULT_URL = "http://127.0.0.1:8000"
_CONNECT_SECONDS = 10
_PIECE_BYTES = 2**20
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.25, 30
_SEGMENT = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]*")
_BY_CODE = {
    kind.code: kind
    for kind in vars(errors).values()
    if isinstance(kind, type) and issubclass(kind, CoversetError)
}
# What a proxy in front of the server may answer, with no code.
_BY_STATUS: dict[int, type[CoversetError]] = {
    401: errors.Unauthorized,
    403: errors.Forbidden,
    413: errors.TooLarge,
    429: errors.Overloaded,
    502: Unavailable,
    503: Unavailable,
    504: Unavailable,
}

Result = TypeVar("Result")


class Unreachable(Unavailable):
    """No answer came from the server."""


class _Problem(msgspec.Struct):
    code: str
    detail: str
    location: errors.Location = {}


@dataclass(slots=True)
class Body:
    """JSON, or a form with files."""

    json: bytes | None = None
    fields: dict[str, Any] = field(default_factory=dict)
    files: dict[str, tuple[str, bytes]] = field(default_factory=dict)


class InPieces(httpx.SyncByteStream):
    """httpcore copies the rest of a chunk after each send, which is quadratic in its size."""

    def __init__(self, stream: httpx.SyncByteStream) -> None:
        self._stream = stream

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._stream:
            for start in range(0, len(chunk), _PIECE_BYTES):
                yield chunk[start : start + _PIECE_BYTES]


def error_for(code: str | None, detail: str) -> CoversetError:
    return _BY_CODE.get(code or "", CoversetError)(detail)


def _failure(response: httpx.Response) -> CoversetError:
    try:
        problem = msgspec.json.decode(response.content, type=_Problem)
    except msgspec.DecodeError:
        return _BY_STATUS.get(response.status_code, CoversetError)(
            f"{response.url.netloc.decode()} answered {response.status_code} "
            f"{response.reason_phrase}, not as coverset does. Check the URL and any proxy."
        )
    error = error_for(problem.code, problem.detail)
    error.location = problem.location or None
    return error


def _pause(attempt: int, retry_after: str) -> float:
    backoff = _FIRST_PAUSE_SECONDS * 2.0**attempt
    asked = int(retry_after) if retry_after.isdecimal() else 0
    # The jitter leaves the caller's seeded `random` alone.
    return min(max(backoff, asked), _LONGEST_PAUSE_SECONDS) * random.SystemRandom().uniform(1, 1.5)


def _parse_address(base: str, path: tuple[object, ...], **query: str | int | None) -> httpx.URL:
    for segment in path:
        if segment is None or not _SEGMENT.fullmatch(str(segment)):
            raise InvalidInput(
                f"{quote(segment)} is not a name. Use letters, digits, `_`, `.` and `-`, "
                "starting with a letter or a digit."
            )
    given = {name: value for name, value in query.items() if value is not None}
    return httpx.URL("/".join(map(str, (base, *path))), params=given or None)


class Transport(ABC):
    """A subclass says how to wait: by blocking, or in an event loop."""

    def __init__(
        self, url: str | None, key: str | None, timeout: float | None, retries: int
    ) -> None:
        url = url or os.environ.get("COVERSET_URL") or _DEFAULT_URL
        # A key from the environment stays out of pickles.
        self._arguments = (url, key, timeout, retries)
        key = (os.environ.get("COVERSET_KEY", "") if key is None else key).strip()
        try:
            base = httpx.URL(url)
        except httpx.InvalidURL:
            base = httpx.URL()
        if base.scheme not in ("http", "https") or not base.host or base.query or base.fragment:
            raise InvalidInput("The server's URL must look like http://127.0.0.1:8000.")
        if not (key.isascii() and key.isprintable()):
            raise InvalidInput("The key holds a character that no key has. Copy it again.")
        # Without any password, for messages.
        self.url = str(base.copy_with(userinfo=b"")).rstrip("/")
        self._retries = retries
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._timeout = httpx.Timeout(timeout, connect=_CONNECT_SECONDS).as_dict()
        # Parsing an address costs about as much as the server's whole answer to one row.
        self._address = lru_cache(maxsize=256)(partial(_parse_address, str(base).rstrip("/")))

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy opens connections of its own."""
        return type(self), self._arguments

    @abstractmethod
    async def _exchange(self, request: httpx.Request, content: InPieces) -> httpx.Response: ...

    @abstractmethod
    async def sleep(self, seconds: float) -> None: ...

    @abstractmethod
    async def work(self, task: Callable[[], Result]) -> Result:
        """Run what may take long, such as reading a file, without holding up an event loop."""

    async def ask(self, kind: type[Result], *request: Any, **options: Any) -> Result:
        """`send`, and decode the answer."""
        response = await self.send(*request, **options)
        try:
            return msgspec.json.decode(response.content, type=kind)
        except msgspec.DecodeError as error:
            raise CoversetError(
                f"The answer from {response.url.netloc.decode()} is not coverset's ({error}). "
                "Check the URL."
            ) from None

    async def send(
        self,
        method: str,
        path: tuple[object, ...],
        body: Body | None = None,
        *,
        creates: bool = False,
        accept: str | None = None,
        **query: str | int | None,
    ) -> httpx.Response:
        """A form goes to the path's `/file` route. A request that `creates` a version or a job
        gets an idempotency key; every other one is safe to repeat as it is."""
        headers = self._headers.copy()
        if creates:
            headers["Idempotency-Key"] = uuid.uuid4().hex
        if accept:
            headers["Accept"] = accept
        body = body or Body()
        if body.files:
            path = (*path, "file")
        else:
            headers["Content-Type"] = "application/json"
        url = self._address(path, **query)
        request = httpx.Request(
            method, url, headers=headers, content=body.json, data=body.fields, files=body.files
        )
        request.extensions["timeout"] = self._timeout
        assert isinstance(request.stream, httpx.SyncByteStream)
        return await self._with_retries(request, InPieces(request.stream))

    async def _with_retries(self, request: httpx.Request, content: InPieces) -> httpx.Response:
        attempt = 0
        while True:
            failure: CoversetError
            try:
                response = await self._exchange(request, content)
            except httpx.ReadTimeout:
                # The server may still be at work, and a retry would double that work.
                raise Unreachable(f"{self.url} did not answer in time. Raise `timeout`.") from None
            except httpx.TransportError as error:
                retry_after = ""
                failure = Unreachable(
                    f"Cannot reach {self.url} ({error}). Start `coverset serve`, "
                    "or set COVERSET_URL."
                )
            else:
                if response.is_success:
                    return response
                failure, retry_after = _failure(response), response.headers.get("retry-after", "")
                if attempt and request.method == "DELETE" and isinstance(failure, errors.NotFound):
                    # The attempt whose answer was lost deleted it.
                    return response
            if attempt >= self._retries or not isinstance(failure, Unavailable | errors.Overloaded):
                raise failure
            await self.sleep(_pause(attempt, retry_after))
            attempt += 1


class BlockingTransport(Transport):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._http = httpx.Client()
        # Few callers close a client that they made in a notebook.
        self.close = weakref.finalize(self, self._http.close)

    async def _exchange(self, request: httpx.Request, content: InPieces) -> httpx.Response:
        request.stream = content
        return self._http.send(request)

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def work(self, task: Callable[[], Result]) -> Result:
        return task()
