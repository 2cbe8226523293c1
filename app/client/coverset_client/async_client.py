"""The client for asyncio."""

import asyncio
from collections.abc import AsyncIterator, Callable
from typing import Any

import httpx
from typing_extensions import Self

from coverset_client.operations import Operations
from coverset_client.transport import InPieces, Result, Transport


class _AsyncStream(httpx.AsyncByteStream):
    def __init__(self, pieces: InPieces) -> None:
        self._pieces = pieces

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for piece in self._pieces:
            yield piece


class _AsyncTransport(Transport):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.http = httpx.AsyncClient()

    async def _exchange(self, request: httpx.Request, content: InPieces) -> httpx.Response:
        request.stream = _AsyncStream(content)
        return await self.http.send(request)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def work(self, task: Callable[[], Result]) -> Result:
        return await asyncio.to_thread(task)


class AsyncClient(Operations):
    """`Client`, with methods to await. The tasks of one event loop may share it."""

    _transport: _AsyncTransport

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        timeout: float | None = 600,
        retries: int = 3,
    ) -> None:
        super().__init__(_AsyncTransport(url, key, timeout, retries))

    def __repr__(self) -> str:
        return f"AsyncClient({self._transport.url!r})"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._transport.http.aclose()
