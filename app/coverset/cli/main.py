"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

import os
from pathlib import Path
from typing import Annotated

import typer

from coverset_client.cli import model_commands, policy_commands, prediction_commands
from coverset_client.wrap.command import wrap

app = typer.Typer(
    help="Sets of labels that hold the true one with a promised probability.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    # Rich would take longer to import than all the rest.
    rich_markup_mode=None,
)

ModelsFolder = Annotated[
    Path,
    typer.Option(envvar="COVERSET_MODELS_DIR", help="Holds the manifests and the registry."),
]


@app.command()
def serve(
    host: Annotated[
        str, typer.Option(envvar="COVERSET_HOST", help="Any but loopback requires keys.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8000,
    models: ModelsFolder = Path("models"),
    workers: Annotated[int, typer.Option(min=1, help="Processes that answer requests.")] = 1,
) -> None:
    """Serve the API, and run its jobs."""
    from coverset.cli.server import run_server

    os.environ.update(COVERSET_HOST=host, COVERSET_MODELS_DIR=str(models))
    run_server(port, workers)


@app.command()
def worker(
    models: ModelsFolder = Path("models"),
    parent: Annotated[int | None, typer.Option(hidden=True)] = None,
) -> None:
    """Run jobs only, for deployments that keep them apart from the API."""
    from coverset.cli.server import run_worker

    os.environ.update(COVERSET_MODELS_DIR=str(models))
    run_worker(parent)


@app.command()
def migrate(models: ModelsFolder = Path("models")) -> None:
    """Copy the embedded registry to COVERSET_DATABASE_URL and COVERSET_BLOB_URL."""
    from coverset.cli.server import run_migration

    os.environ.update(COVERSET_MODELS_DIR=str(models))
    run_migration()


@app.command()
def examples(folder: Annotated[Path, typer.Argument()] = Path("examples")) -> None:
    """Write small, made-up CSV files to try the service with."""
    from coverset_client.cli.examples import write_examples

    for path in write_examples(folder):
        typer.echo(path)


for command in (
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
    model_commands.jobs,
):
    app.command()(command)
