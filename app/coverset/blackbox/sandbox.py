"""Run the checks of an upload in a child process, so that a crash or a hang costs only that."""

import multiprocessing
import resource
import signal
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import ParamSpec, TypeVar

from coverset.errors import CoversetError, UnsafeModel
from coverset.settings import Limits

_EXIT_SECONDS = 5
_SPARE_MEMORY = 4 * 2**30

_Arguments = ParamSpec("_Arguments")
_Found = TypeVar("_Found")


def in_child(
    limits: Limits,
    check: Callable[_Arguments, _Found],
    *args: _Arguments.args,
    **kwargs: _Arguments.kwargs,
) -> _Found:
    """The result of a module-level function, in bounded time and memory.

    Its arguments and result are pickled. Of its errors, a `CoversetError` is raised here.
    """
    # Children are forked from a process that has scikit-learn imported and no threads.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["coverset.blackbox.sklearn.upload.preload"])
    receiver, sender = context.Pipe(duplex=False)
    work = partial(check, *args, **kwargs)
    child = context.Process(target=_run, args=(work, limits, sender), daemon=True)
    with receiver:
        with sender:
            child.start()
        try:
            if not receiver.poll(limits.max_inspect_seconds):
                raise UnsafeModel(
                    "The model took too many seconds to load and answer a few rows. "
                    + limits.describe("max_inspect_seconds")
                )
            outcome: _Found | CoversetError = receiver.recv()
        except (EOFError, OSError):
            child.join(_EXIT_SECONDS)
            if child.exitcode == 1:
                raise CoversetError("The process that checks models failed; see the log.") from None
            raise UnsafeModel(
                "The model crashed the process that was checking it, so the file is damaged or "
                "needs too much memory. Save the model again."
            ) from None
        finally:
            child.kill()
            child.join()
            child.close()
    if isinstance(outcome, CoversetError):
        raise outcome
    return outcome


def _run(work: Callable[[], object], limits: Limits, sender: Connection) -> None:
    # Its parent ends it sooner, unless that was killed.
    signal.alarm(limits.max_inspect_seconds + _EXIT_SECONDS)
    _limit(resource.RLIMIT_CORE, 0, 0)
    memory = _SPARE_MEMORY + 8 * limits.max_unpacked_bytes
    current, ceiling = resource.getrlimit(resource.RLIMIT_DATA)
    if current == resource.RLIM_INFINITY:
        _limit(resource.RLIMIT_DATA, memory, ceiling)
    try:
        sender.send(work())
    except CoversetError as error:
        sender.send(error)


def _limit(kind: int, soft: int, hard: int) -> None:
    # macOS and some sandboxes refuse. The limits on time and unpacked size still hold.
    with suppress(ValueError, OSError):
        resource.setrlimit(kind, (soft, hard))
