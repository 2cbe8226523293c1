"""Admit a model file. It is first loaded in a child process, so a crash costs only that child."""

import multiprocessing
import resource
import signal
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from coverset.blackbox.base import Inspected
from coverset.blackbox.sklearn.files.archive import check_size, open_archive
from coverset.errors import CoversetError, InvalidInput, UnsafeModel
from coverset.settings import Limits

_EXIT_SECONDS = 5
_SPARE_MEMORY = 4 * 2**30


def inspect_model(data: bytes, limits: Limits) -> Inspected:
    """Check, describe and compile an uploaded skops file."""
    check_size(open_archive(data), limits)
    return _in_child(data, limits)


def inspect_trusted(path: Path, limits: Limits) -> Inspected:
    """The same for the operator's own file. Any but a `.skops` file is unpickled by joblib."""
    if not path.is_file():
        raise InvalidInput(f"The model file {path} does not exist.")
    if path.suffix == ".skops":
        return inspect_model(path.read_bytes(), limits)
    return _in_child(path.resolve(), limits)


def _in_child(source: bytes | Path, limits: Limits) -> Inspected:
    # Children are forked from a process that has scikit-learn imported and no threads.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["coverset.blackbox.sklearn.upload.preload"])
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_run_checks, args=(source, limits, sender), daemon=True)
    with receiver:
        with sender:
            child.start()
        try:
            if not receiver.poll(limits.max_inspect_seconds):
                raise UnsafeModel(
                    "The model took too many seconds to load and answer a few rows. "
                    + limits.describe("max_inspect_seconds")
                )
            outcome: Inspected | CoversetError = receiver.recv()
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


def _run_checks(source: bytes | Path, limits: Limits, sender: Connection) -> None:
    # Its parent ends it sooner, unless that was killed.
    signal.alarm(limits.max_inspect_seconds + _EXIT_SECONDS)
    from coverset.blackbox.sklearn.upload.checks import check_model

    _limit(resource.RLIMIT_CORE, 0, 0)
    memory = _SPARE_MEMORY + 8 * limits.max_unpacked_bytes
    current, ceiling = resource.getrlimit(resource.RLIMIT_DATA)
    if current == resource.RLIM_INFINITY:
        _limit(resource.RLIMIT_DATA, memory, ceiling)
    try:
        sender.send(check_model(source, limits))
    except CoversetError as error:
        sender.send(error)


def _limit(kind: int, soft: int, hard: int) -> None:
    # macOS and some sandboxes refuse. The limits on time and unpacked size still hold.
    with suppress(ValueError, OSError):
        resource.setrlimit(kind, (soft, hard))
