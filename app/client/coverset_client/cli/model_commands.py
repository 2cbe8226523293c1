"""Commands that make versions, and that manage them and their jobs."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from coverset_client.cli import flags
from coverset_client.cli.session import (
    LABEL_COLUMN,
    VERSION,
    LabelColumn,
    Name,
    Session,
    Table,
    calls_server,
)
from coverset_client.cli.terminal import note, working


def _follow(session: Session, job_id: str) -> None:
    try:
        with working("Fitting") as progress:
            version = session.client.wait(job_id, progress=progress)
    except KeyboardInterrupt:
        note(f"The job carries on. To stop it: coverset jobs {job_id} --cancel")
        raise
    session.show(version)


@calls_server(flags.REFIT, VERSION)
def fit(
    session: Session,
    name: Name,
    file: Table,
    labels: LabelColumn,
    wait: Annotated[bool, Option(help="Wait for the job to end.")] = True,
    **options: Any,
) -> None:
    """Fit and calibrate a model from a table."""
    with working("Sending"):
        job = session.client.start_refit(name, file, labels, **options)
    if wait:
        _follow(session, job.id)
    else:
        session.show(job)


@calls_server(flags.PUSH)
def push(
    session: Session,
    name: Name,
    model: Annotated[
        Path,
        Argument(
            exists=True,
            dir_okay=False,
            help="A .skops file, or a .joblib file that you trust: it is unpickled here.",
        ),
    ],
    file: Annotated[
        Path | None, Argument(exists=True, dir_okay=False, help="Rows to calibrate on at once.")
    ] = None,
    labels: Annotated[str | None, LABEL_COLUMN] = None,
    **options: Any,
) -> None:
    """Upload a fitted scikit-learn classifier."""
    if (file is None) != (labels is None):
        raise BadParameter("A file of rows and --label-column go together.")
    with working("Uploading"):
        version = session.client.push(name, model, file, labels, **options)
    session.show(version)


@calls_server(flags.CALIBRATE, VERSION)
def calibrate(
    session: Session,
    name: Name,
    file: Table,
    labels: LabelColumn,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Store nothing; compare the result with live.")
    ] = False,
    **options: Any,
) -> None:
    """Make a new version from rows that the model has never seen."""
    method = session.client.dry_run if dry_run else session.client.calibrate
    with working("Calibrating"):
        result = method(name, file, labels, **options)
    session.show(result)


@calls_server()
def models(
    session: Session, name: Annotated[str | None, Argument(help="The model's name.")] = None
) -> None:
    """List the models, or one model's versions."""
    from coverset_client.answers import ModelList

    client = session.client
    session.show(ModelList(models=client.models()) if name is None else client.model(name))


@calls_server()
def promote(
    session: Session,
    name: Name,
    version: Annotated[int, Argument(help="The version's number.")],
    alias: Annotated[str, Option(help="The alias to move.")] = "live",
) -> None:
    """Point live, or another alias, at a version."""
    session.show(session.client.promote(name, version, alias))


@calls_server()
def jobs(
    session: Session,
    job_id: Annotated[str | None, Argument(help="One job's id.")] = None,
    wait: Annotated[bool, Option("--wait", help="Wait for the job to end.")] = False,
    cancel: Annotated[bool, Option("--cancel", help="Stop the job.")] = False,
    model: Annotated[str | None, Option(help="List this model's jobs only.")] = None,
    status: Annotated[str | None, Option(help="List jobs with this status only.")] = None,
    limit: Annotated[int, Option(help="The most jobs to list.")] = 20,
) -> None:
    """List the newest jobs, or show, wait for or cancel one."""
    from coverset_client.answers import JobList

    client = session.client
    if wait + cancel > (job_id is not None):
        raise BadParameter("Give a job's id, and one of --wait and --cancel.")
    if job_id is None:
        session.show(JobList(jobs=client.jobs(model, status=status, limit=limit)))
    elif wait:
        _follow(session, job_id)
    else:
        session.show(client.cancel(job_id) if cancel else client.job(job_id))
