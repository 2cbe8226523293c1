"""The commands that run the service, beside the client's. Each imports the server as it runs."""

import os
from pathlib import Path
from typing import Annotated

import typer

from coverset_client.cli.main import build_app

ModelsFolder = Annotated[
    Path,
    typer.Option(envvar="COVERSET_MODELS_DIR", help="Holds the manifests and the registry."),
]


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


def worker(
    models: ModelsFolder = Path("models"),
    parent: Annotated[int | None, typer.Option(hidden=True)] = None,
) -> None:
    """Run jobs only, for deployments that keep them apart from the API."""
    from coverset.cli.server import run_worker

    os.environ.update(COVERSET_MODELS_DIR=str(models))
    run_worker(parent)


def migrate(models: ModelsFolder = Path("models")) -> None:
    """Copy the embedded registry to COVERSET_DATABASE_URL and COVERSET_BLOB_URL."""
    from coverset.cli.server import run_migration

    os.environ.update(COVERSET_MODELS_DIR=str(models))
    run_migration()


app = build_app(serve, worker, migrate)
