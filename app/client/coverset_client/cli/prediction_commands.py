"""Commands that get sets, and that check their coverage."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import BadParameter, Option

from coverset_client.cli import flags
from coverset_client.cli.session import (
    VERSION,
    LabelColumn,
    Name,
    Session,
    Status,
    Table,
    calls_server,
    json_of,
    leave,
)
from coverset_client.cli.terminal import note, printable, stratum_name, working

if TYPE_CHECKING:
    from coverset_client.answers import Evaluation


@calls_server(flags.PREDICT, VERSION)
def predict(
    session: Session,
    name: Name,
    file: Table,
    output: Annotated[
        Path | None, Option("--output", "-o", dir_okay=False, help="Standard output by default.")
    ] = None,
    ids: Annotated[
        str | None,
        Option("--id-column", help="Copied to the output. The server keeps these rows for labels."),
    ] = None,
    **options: Any,
) -> None:
    """Write a set for each row of a file, as CSV."""
    if output and output.exists() and isinstance(file, Path) and output.samefile(file):
        raise BadParameter("The output would overwrite the input. Name another file.")
    if session.as_json:
        with working("Predicting"):
            prediction = session.client.predict_set(name, file, ids=ids, **options)
        session.warn(prediction)
        content = json_of(prediction) + b"\n"
    else:
        with working("Predicting"):
            table = session.client.predict_csv(name, file, ids=ids, **options)
        for code in table.warning_codes:
            note(f"Warning ({code}): --json gives it in full.")
        content = table.csv
    if output:
        output.write_bytes(content)
    elif typer.get_binary_stream("stdout").isatty():
        typer.echo("\n".join(map(printable, content.decode().splitlines())))
    else:
        typer.echo(content, nl=False)


@calls_server(flags.EVALUATE, VERSION)
def evaluate(
    session: Session,
    name: Name,
    file: Table,
    labels: LabelColumn,
    min_coverage: Annotated[
        float | None,
        Option(
            help="Exit with 3 if coverage, or that of an undercovering label or group, "
            "is below this, such as 0.87."
        ),
    ] = None,
    max_size: Annotated[
        float | None, Option(help="Exit with 3 if the sets' mean size is above this.")
    ] = None,
    min_decided_rate: Annotated[
        float | None, Option(help="Exit with 3 if the share of rows decided is below this.")
    ] = None,
    max_decided_error: Annotated[
        float | None, Option(help="Exit with 3 if the share of wrong decisions is above this.")
    ] = None,
    **options: Any,
) -> None:
    """Measure coverage on rows that the version has never seen."""
    shares = {
        "--min-coverage": min_coverage,
        "--min-decided-rate": min_decided_rate,
        "--max-decided-error": max_decided_error,
    }
    for flag, share in shares.items():
        if share is not None and not 0 <= share <= 1:
            raise BadParameter(f"{flag} is a share from 0 to 1, such as 0.87.")
    if max_size is not None and not max_size > 0:
        raise BadParameter("--max-size is a number of labels, such as 1.5.")
    with working("Evaluating"):
        report = session.client.evaluate(name, file, labels, **options)
    session.show(report)
    if min_coverage is not None:
        _require_coverage(report, min_coverage)
    if max_size is not None and report.mean_size > max_size:
        leave(Status.UNDERCOVERING, f"The mean size {report.mean_size:.6g} is above {max_size}.")
    if min_decided_rate is not None or max_decided_error is not None:
        _require_decisions(report, min_decided_rate or 0, max_decided_error)


def _require_decisions(report: "Evaluation", least_rate: float, most_error: float | None) -> None:
    rate, error = report.decided_rate, report.decided_error
    if rate is None:
        raise BadParameter("The version makes no decisions. Give --max-error too.")
    if rate < least_rate:
        leave(Status.UNDERCOVERING, f"The share decided, {rate:.6g}, is below {least_rate}.")
    if most_error is None:
        return
    if error is not None and error > most_error:
        leave(Status.UNDERCOVERING, f"The decided error {error:.6g} is above {most_error}.")
    for each in report.by_group:
        # Among many small groups, some always lie above any level by chance.
        if each.decided_error_interval and each.decided_error_interval[0] > most_error:
            found = f"{stratum_name(each.group)} ({each.decided_error:.3f})"
            leave(Status.UNDERCOVERING, f"The decided error is above {most_error} for {found}.")


def _require_coverage(report: "Evaluation", min_coverage: float) -> None:
    if report.coverage < min_coverage:
        leave(Status.UNDERCOVERING, f"Coverage {report.coverage:.6g} is below {min_coverage}.")
    by_group: dict[Any, float] = {each.group: each.coverage for each in report.by_group}
    by_group |= {each.difficulty: each.coverage for each in report.by_difficulty}
    by_stratum = by_group or {each.label: each.coverage for each in report.by_label}
    # Among many small strata, some always lie under any level by chance.
    if short := [each for each in report.verdict.strata if by_stratum[each] < min_coverage]:
        named = ", ".join(f"{stratum_name(each)} ({by_stratum[each]:.3f})" for each in short)
        leave(Status.UNDERCOVERING, f"Coverage is below {min_coverage} for {named}.")


@calls_server(flags.FEEDBACK)
def feedback(
    session: Session,
    name: Name,
    file: Table,
    labels: LabelColumn,
    ids: Annotated[str, Option("--id-column", help="The ids that the rows were sent with.")] = "id",
    **options: Any,
) -> None:
    """Send the true labels of rows that were predicted with ids."""
    with working("Sending"):
        answer = session.client.feedback(name, ids, labels, file=file, **options)
    session.show(answer)


@calls_server(VERSION)
def monitor(
    session: Session,
    name: Name,
    all_versions: Annotated[
        bool, Option("--all-versions", help="All that live answered, whichever version it was.")
    ] = False,
    **options: Any,
) -> None:
    """Show live coverage. Exit with 3 if it has fallen short, and with 5 if it is unverified."""
    report = session.client.monitor(name, all_versions=all_versions, **options)
    session.show(report)
    if "decided_error" in report.alarm.causes:
        leave(Status.UNDERCOVERING, "The version decides wrongly too often. Recalibrate it.")
    if report.status == "undercovering":
        leave(Status.UNDERCOVERING, "The version covers less than it promised. Recalibrate it.")
    if report.status == "unverified":
        leave(Status.UNVERIFIED, "The labelled rows are not a random sample. Label the others too.")
