"""What the commands that call a server share: arguments, the output and the exit codes."""

import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer
from typer import Argument, Option

from coverset_client.cli.terminal import note
from coverset_client.errors import CoversetError, CoversetWarning, Overloaded, Unavailable

if TYPE_CHECKING:
    from coverset_client import Client

Command = Callable[..., None]
Name = Annotated[str, Argument(help="The model's name.")]
TABLE = Argument(
    exists=True,
    dir_okay=False,
    allow_dash=True,
    help="CSV, TSV, Excel, Parquet or JSON Lines. `-` is standard input.",
)
Table = Annotated[Path, TABLE]
LABEL_COLUMN = Option("--label-column", "-l", help="A name, or a position from 1.")
LabelColumn = Annotated[str, LABEL_COLUMN]
VERSION = {"version": Annotated[str | None, Option(help="A number or an alias; live by default.")]}
_SERVER = {
    "url": Annotated[
        str | None, Option(envvar="COVERSET_URL", help="http://127.0.0.1:8000 by default.")
    ],
    "key": Annotated[
        str | None, Option(envvar="COVERSET_KEY", help="The variable keeps it out of `ps`.")
    ],
    "as_json": Annotated[bool | None, Option("--json", help="Print the answer as JSON.")],
}


class Status(IntEnum):
    """2 is the argument parser's, for a wrong command line."""

    FAILED = 1
    UNDERCOVERING = 3
    TRY_LATER = 4
    UNVERIFIED = 5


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
        if getattr(result, "activated", None) is False:
            model, number = result.model, result.version
            # A job has no guarantee to show, but its version is always calibrated.
            step = (
                f"To serve it: coverset promote {model} {number}"
                if getattr(result, "guarantee", True)
                else f"Calibrate it first, with `coverset calibrate --version {number}`."
            )
            note(f"Version {number} of {model} did not go live. {step}")


def json_of(result: Any) -> bytes:
    import msgspec

    return msgspec.json.encode(result)


def calls_server(*groups: dict[str, Any]) -> Callable[[Command], Command]:
    """Give a command a `Session` as its first argument, and these flags as its `**options`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(url: str | None, key: str | None, as_json: bool | None, **arguments: Any) -> None:
            from coverset_client import Client

            if arguments.get("file") == Path("-"):
                arguments["file"] = typer.get_binary_stream("stdin")
            try:
                with Client(url, key) as client, warnings.catch_warnings():
                    # The session prints them.
                    warnings.simplefilter("ignore", CoversetWarning)
                    command(Session(client, bool(as_json)), **arguments)
            except BrokenPipeError:
                raise
            except OSError as error:
                leave(Status.FAILED, f"Error: {error}")
            except CoversetError as error:
                if as_json:
                    typer.echo(json_of({"code": error.code, "detail": error.detail}))
                passing = isinstance(error, Unavailable | Overloaded)
                status = Status.TRY_LATER if passing else Status.FAILED
                leave(status, f"Error ({error.code}): {error.detail}")

        own = list(inspect.signature(command).parameters.values())[1:]
        parameters = [each for each in own if each.kind != each.VAR_KEYWORD]
        parameters += [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for group in (*groups, _SERVER)
            for name, kind in group.items()
        ]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return decorate
