"""Running a job's tasks on a Dask cluster."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

from distributed import Client, Future, KilledWorker
from joblib.parallel import Parallel, ParallelBackendBase

from coverset.errors import IncompatibleModel, Unavailable
from coverset.jobs.local import AS_THEY_FINISH, FitProcessDied

_CONNECT_SECONDS = 5
_ONE_TASK_AT_A_TIME = threading.Lock()


def _libraries() -> str:
    return ", ".join(f"{name} {version(name)}" for name in ("coverset", "scikit-learn"))


def _run_task(libraries: str, task: Callable[..., Any], *args: Any) -> Any:
    if libraries != _libraries():
        raise IncompatibleModel(
            f"A Dask worker has {_libraries()}, and the service has {libraries}. "
            "Run the same image on both."
        )
    # A fit seeds NumPy's global generator, which a worker's threads would share.
    with _ONE_TASK_AT_A_TIME:
        return task(*args)


class _Backend(ParallelBackendBase):  # type: ignore[misc]
    """joblib's own Dask backend never reports a task that the scheduler gave up on."""

    supports_retrieve_callback = True

    def __init__(self, client: Client) -> None:
        super().__init__()
        self._client = client
        self._libraries = _libraries()

    def effective_n_jobs(self, n_jobs: int) -> int:
        return n_jobs

    def submit(self, func: Any, callback: Callable[[Future[Any]], None]) -> Future[Any]:
        [(task, args, _)] = func.items
        future: Future[Any] = self._client.submit(
            _run_task, self._libraries, task, *args, pure=False
        )
        future.add_done_callback(callback)  # type: ignore[no-untyped-call]
        return future

    def retrieve_result_callback(self, out: Future[Any]) -> list[Any]:
        return [out.result()]


@contextmanager
def on_cluster(address: str, shared: object) -> Iterator[tuple[Parallel, object]]:
    """A runner, and a handle to pass in place of `shared`, which is sent only once."""
    try:
        with Client(  # type: ignore[no-untyped-call]
            address, timeout=_CONNECT_SECONDS, set_as_default=False
        ) as client:
            # In a list, or Dask would take a container apart.
            [handle] = client.scatter(
                [shared], broadcast=True, hash=False, timeout=_CONNECT_SECONDS
            )
            try:
                # With fewer than two jobs, joblib would run the tasks here.
                yield Parallel(2, _Backend(client), pre_dispatch="all", **AS_THEY_FINISH), handle
            except (KilledWorker, CancelledError) as error:
                if client.status != "running":
                    raise ConnectionError("the scheduler has gone") from error
                raise FitProcessDied("the Dask workers that ran its fits died") from error
    except OSError as error:
        raise Unavailable(f"The Dask cluster cannot be used: {error}.", passing=True) from error
