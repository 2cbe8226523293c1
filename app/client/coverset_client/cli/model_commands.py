"""Commands that make versions, and that manage them and their jobs."""

import json
import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from coverset_client.cli import flags
from coverset_client.cli.session import (
    LABEL_COLUMN,
    TABLE,
    VERSION,
    Name,
    Session,
    calls_server,
)
from coverset_client.cli.terminal import note, working

OptionalTable = Annotated[Path | None, TABLE]
OptionalLabels = Annotated[str | None, LABEL_COLUMN]
FromFeedback = Annotated[
    bool, Option("--from-feedback", help="In place of a file: served rows that have late labels.")
]
FromVersion = Annotated[
    int | None, Option(help="In place of a file: the rows that this version stores.")
]
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


def _check_labelled(file: object, labels: str | None) -> None:
    if (file is None) != (labels is None):
        raise BadParameter("A file of rows and --label-column go together.")


def _with_source(
    file: object, labels: str | None, from_feedback: bool, options: dict[str, Any]
) -> dict[str, Any]:
    """The options, with those of the window moved into `from_feedback`."""
    if (file is not None) + from_feedback + (options["from_version"] is not None) != 1:
        raise BadParameter("Give one of: a file of rows, --from-feedback or --from-version.")
    _check_labelled(file, labels)
    given = {name: value for name, value in options.items() if value is not None}
    window = {name: given.pop(name) for name in flags.FROM_FEEDBACK if name in given}
    if window and not from_feedback:
        raise BadParameter(f"--{min(window).replace('_', '-')} goes with --from-feedback.")
    return given | {"from_feedback": window} if from_feedback else given


def _typed(classes: list[str]) -> Any:
    """Integers if all are spelt so, as in a file of labels. A JSON list says its own types."""
    if len(classes) > 1:
        return list(map(int, classes)) if all(map(_INTEGER.fullmatch, classes)) else classes
    try:
        return json.loads(classes[0])
    except ValueError:
        raise BadParameter(
            """Repeat --classes for each label, or give a JSON list such as '["cat", "dog"]'."""
        ) from None


def _follow(session: Session, job_id: str) -> None:
    try:
        with working("Fitting") as progress:
            version = session.client.wait(job_id, progress=progress)
    except KeyboardInterrupt:
        note(f"The job carries on. To stop it: coverset jobs {job_id} --cancel")
        raise
    session.show(version)


@calls_server(flags.REFIT, flags.FROM_FEEDBACK, VERSION)
def fit(
    session: Session,
    name: Name,
    file: OptionalTable = None,
    labels: OptionalLabels = None,
    from_feedback: FromFeedback = False,
    from_version: FromVersion = None,
    wait: Annotated[bool, Option(help="Wait for the job to end.")] = True,
    **options: Any,
) -> None:
    """Fit and calibrate a model from a table."""
    options = _with_source(file, labels, from_feedback, options | {"from_version": from_version})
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
            help="A skops, XGBoost, LightGBM, CatBoost or ONNX file. "
            "Or a joblib file that you trust: it is unpickled here.",
        ),
    ],
    file: OptionalTable = None,
    labels: OptionalLabels = None,
    classes: Annotated[
        list[str] | None,
        Option(
            help="The labels, in order, of a model that knows only 0, 1, 2 and so on. "
            "Repeat it for each, or give a JSON list."
        ),
    ] = None,
    **options: Any,
) -> None:
    """Upload a fitted classifier. With a file of rows, calibrate it at once."""
    _check_labelled(file, labels)
    named = _typed(classes) if classes else None
    with working("Uploading"):
        version = session.client.push(name, model, file, labels, classes=named, **options)
    session.show(version)


@calls_server(flags.CALIBRATE, flags.FROM_FEEDBACK, VERSION)
def calibrate(
    session: Session,
    name: Name,
    file: OptionalTable = None,
    labels: OptionalLabels = None,
    from_feedback: FromFeedback = False,
    from_version: FromVersion = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Store nothing; compare the result with live.")
    ] = False,
    **options: Any,
) -> None:
    """Make a new version from rows that the model has never seen."""
    options = _with_source(file, labels, from_feedback, options | {"from_version": from_version})
    if "target" in options:
        try:
            options["target"] = json.loads(options["target"])
        except ValueError:
            raise BadParameter("--target takes JSON. For a file, use --target-file.") from None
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
    why: Annotated[str | None, Option("--note", help="Why. The history keeps it.")] = None,
) -> None:
    """Point live, or another alias, at a version."""
    session.show(session.client.promote(name, version, alias, note=why))


@calls_server()
def history(
    session: Session,
    name: Name,
    kind: Annotated[str | None, Option("--type", help="Only these, such as alias_moved.")] = None,
    limit: Annotated[int, Option(help="The most events to list.")] = 50,
    after: Annotated[str | None, Option(help="Go on from an earlier page.")] = None,
) -> None:
    """List what happened to a model, who did it and why, the newest first."""
    page = session.client.history(name, type=kind, limit=limit, after=after)
    session.show(page)
    if page.next and not session.as_json:
        note(f"For older events, add --after {page.next}")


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
