"""The client whose methods block."""

from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from typing_extensions import Self

from coverset_client.operations import Operations
from coverset_client.transport import BlockingTransport

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def _blocking(
    operation: Callable[Concatenate[Operations, _Arguments], Coroutine[Any, Any, _Result]],
) -> Callable[Concatenate["Client", _Arguments], _Result]:
    """A blocking transport never suspends, so the operation ends in one step, with no loop."""

    @wraps(operation)
    def run(self: "Client", /, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        try:
            operation(self._operations, *args, **kwargs).send(None)
        except StopIteration as end:
            result: _Result = end.value
            return result
        raise AssertionError(f"{operation.__name__} waited for an event loop.")

    return run


class Client:
    """A coverset server. Threads may share one.

    `data` is a DataFrame, an array, a list of lists or of dicts, or a file. `labels`, `ids`,
    `groups` and `weights` are each a list, or the name of a column of `data`.
    """

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        timeout: float | None = 600,
        retries: int = 3,
    ) -> None:
        """`url` and `key` default to COVERSET_URL and COVERSET_KEY."""
        self._transport = BlockingTransport(url, key, timeout, retries)
        self._operations = Operations(self._transport)

    def __repr__(self) -> str:
        return f"Client({self._transport.url!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    push = _blocking(Operations.push)
    register = _blocking(Operations.register)
    calibrate = _blocking(Operations.calibrate)
    dry_run = _blocking(Operations.dry_run)
    start_refit = _blocking(Operations.start_refit)
    refit = _blocking(Operations.refit)
    wait = _blocking(Operations.wait)
    predict_set = _blocking(Operations.predict_set)
    predict_csv = _blocking(Operations.predict_csv)
    evaluate = _blocking(Operations.evaluate)
    feedback = _blocking(Operations.feedback)
    monitor = _blocking(Operations.monitor)
    policy = _blocking(Operations.policy)
    set_policy = _blocking(Operations.set_policy)
    delete_policy = _blocking(Operations.delete_policy)
    audit = _blocking(Operations.audit)
    history = _blocking(Operations.history)
    models = _blocking(Operations.models)
    model = _blocking(Operations.model)
    version = _blocking(Operations.version)
    profile = _blocking(Operations.profile)
    promote = _blocking(Operations.promote)
    delete_model = _blocking(Operations.delete_model)
    delete_version = _blocking(Operations.delete_version)
    delete_alias = _blocking(Operations.delete_alias)
    jobs = _blocking(Operations.jobs)
    job = _blocking(Operations.job)
    cancel = _blocking(Operations.cancel)
