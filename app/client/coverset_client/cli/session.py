"""What the commands that call a server share: the client, the output and the exit codes."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum
from functools import wraps
from typing import TYPE_CHECKING, Any, NoReturn

import typer

from coverset_client.cli.options import SERVER, Group
from coverset_client.errors import CoversetError, Overloaded, Unavailable

if TYPE_CHECKING:
    from coverset_client import Client

Command = Callable[..., None]


class Status(IntEnum):
    """2 is the argument parser's, for a wrong command line."""

    FAILED = 1
    UNDERCOVERING = 3
    TRY_LATER = 4
    UNVERIFIED = 5


def printable(text: str) -> str:
    """Labels and names come from data, and must not steer the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def note(message: str) -> None:
    typer.echo(printable(message), err=True)


def leave(status: Status, message: str) -> NoReturn:
    note(message)
    raise typer.Exit(status)


@dataclass(frozen=True)
class Session:
    client: "Client"
    as_json: bool

    def show(self, result: Any) -> None:
        """The result goes to standard output, and its warnings to standard error."""
        if self.as_json:
            typer.echo(json_of(result))
        else:
            from coverset_client.cli.display import display

            display(result)
        self.warn(result)

    def warn(self, result: Any) -> None:
        for warning in getattr(result, "warnings", ()):
            note(f"Warning ({warning.code}): {warning.message}")

    @contextmanager
    def working(self, what: str) -> Iterator[Callable[[int, int], None]]:
        """A progress bar on a terminal. It pulses until it is told how much is done."""
        if not sys.stderr.isatty():
            yield lambda done, total: None
            return
        from rich.console import Console
        from rich.progress import Progress, TimeElapsedColumn

        columns = (*Progress.get_default_columns()[:3], TimeElapsedColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(what, total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total or None)


def json_of(result: Any) -> bytes:
    import msgspec

    return msgspec.json.encode(result)


@contextmanager
def _reporting(as_json: bool) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        leave(Status.FAILED, f"Error: {error}")
    except CoversetError as error:
        if as_json:
            typer.echo(json_of({"code": error.code, "detail": error.detail}))
        status = Status.TRY_LATER if isinstance(error, Unavailable | Overloaded) else Status.FAILED
        leave(status, f"Error ({error.code}): {error.detail}")


def calls_server(*groups: Group) -> Callable[[Command], Command]:
    """Give a command a `Session` as its first argument, and these options as its `**options`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(url: str | None, key: str | None, as_json: bool | None, **arguments: Any) -> None:
            from coverset_client import Client

            with _reporting(bool(as_json)), Client(url, key) as client:
                command(Session(client, bool(as_json)), **arguments)

        own = list(inspect.signature(command).parameters.values())[1:]
        parameters = [each for each in own if each.kind != each.VAR_KEYWORD]
        parameters += [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for group in (*groups, SERVER)
            for name, kind in group.items()
        ]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return decorate
