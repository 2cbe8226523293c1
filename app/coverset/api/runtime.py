"""What a serving process shares between requests, and its way off the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from typing import Annotated, ParamSpec, TypeVar

from fastapi import Depends, Request

from coverset.errors import NotCalibrated, NotFound, Overloaded, Unavailable
from coverset.service.background import BackgroundTasks
from coverset.service.context import Service
from coverset.serving.loaded_version import LoadedVersion

# The longest that a request may keep the event loop to itself.
INLINE_SECONDS = 0.001

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class Runtime:
    def __init__(self, service: Service) -> None:
        self.service = service
        self.settings = service.settings
        self.background = BackgroundTasks(service)
        most = self.settings.max_concurrent_work
        self._threads = ThreadPoolExecutor(most, "work")
        self._room = most
        # Apart from the rest, so that overload cannot fail the requests that wait for a swap.
        self._loaders = ThreadPoolExecutor(32, "load")
        self._lookups: dict[tuple[str, str, int], asyncio.Future[LoadedVersion]] = {}

    def close(self) -> None:
        self.background.stop()
        self._threads.shutdown()
        self._loaders.shutdown()
        self.service.close()

    async def offload(
        self,
        work: Callable[_Arguments, _Result],
        *args: _Arguments.args,
        **kwargs: _Arguments.kwargs,
    ) -> _Result:
        """Run blocking work in a thread, or refuse at once if too much is running."""
        if self._room == 0:
            limit = self.settings.describe("max_concurrent_work")
            raise Overloaded(f"Too many slow requests are running. {limit}")
        self._room -= 1
        try:
            # The context tells the history who is acting.
            call = partial(work, *args, **kwargs)
            return await asyncio.wrap_future(self._threads.submit(copy_context().run, call))
        finally:
            self._room += 1

    async def load(self, name: str, selector: str) -> LoadedVersion:
        cache = self.service.cache
        if loaded := cache.peek(name, selector):
            return loaded
        key = name, selector, self.service.registry.shared_revision.revision
        # One that began before this request may have missed a change that is now acknowledged.
        if earlier := self._lookups.get(key):
            await asyncio.wait([earlier])
            if loaded := cache.peek(name, selector):
                return loaded
        if (lookup := self._lookups.get(key)) is None:
            lookup = asyncio.wrap_future(self._loaders.submit(cache.get, name, selector))
            self._lookups[key] = lookup
            lookup.add_done_callback(partial(self._lookups.pop, key))
        try:
            return await asyncio.shield(lookup)
        except (NotFound, NotCalibrated):
            if not self.background.ready:
                raise Unavailable("The server is still importing its manifests.") from None
            raise


async def _runtime_of(request: Request) -> Runtime:
    runtime: Runtime = request.app.state.runtime
    return runtime


Running = Annotated[Runtime, Depends(_runtime_of)]
