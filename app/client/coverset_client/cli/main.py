"""The `coverset` command. Each part imports what it needs when it runs, so `--help` is quick."""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from coverset_client.cli import model_commands, policy_commands, prediction_commands
from coverset_client.wrap.command import wrap


def examples(folder: Annotated[Path, typer.Argument()] = Path("examples")) -> None:
    """Write small, made-up CSV files to try the service with."""
    from coverset_client.cli.examples import write_examples

    for path in write_examples(folder):
        typer.echo(path)


def build_app(*server_commands: Callable[..., None]) -> typer.Typer:
    app = typer.Typer(
        help="Sets of labels that hold the true one with a promised probability.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        # Rich would take longer to import than all the rest.
        rich_markup_mode=None,
    )
    for command in (
        *server_commands,
        examples,
        model_commands.fit,
        model_commands.push,
        wrap,
        model_commands.calibrate,
        prediction_commands.predict,
        prediction_commands.evaluate,
        prediction_commands.feedback,
        prediction_commands.monitor,
        policy_commands.policy,
        policy_commands.audit,
        model_commands.models,
        model_commands.promote,
        model_commands.history,
        model_commands.jobs,
    ):
        app.command()(command)
    return app


def main() -> None:
    """Both distributions install this, so the command is the same whichever came last."""
    server = find_spec("coverset")
    # A mere folder of that name, such as a checkout, has no origin.
    app = import_module("coverset.cli.main").app if server and server.origin else build_app()
    app()
