"""Results as tables for people."""

import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import singledispatch
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from coverset_client.answers import (
    Alias,
    DryRun,
    Evaluation,
    Event,
    Feedback,
    Guarantee,
    History,
    Job,
    JobList,
    Model,
    ModelList,
    Monitor,
    Policy,
    Version,
)
from coverset_client.cli.terminal import printable, stratum_name

_MOST_LISTED = 12
# A pipe has no width, and its reader wants each row on one line.
_PIPE_WIDTH = 10_000


def _text(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.4g}" if 0 < abs(value) < 0.01 else f"{value:.3f}"
    if isinstance(value, datetime):
        return f"{value.astimezone():%Y-%m-%d %H:%M}"
    if isinstance(value, tuple):
        return " to ".join(map(_text, value))
    if isinstance(value, list):
        more = f" and {len(value) - _MOST_LISTED:,} more" if len(value) > _MOST_LISTED else ""
        return printable(", ".join(map(str, value[:_MOST_LISTED]))) + more
    return printable(str(value))


def _print(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    columns = [Column(Text(printable(header)), overflow="fold") for header in headers]
    named = any(headers)
    table = Table(*columns, show_header=named, box=box.SIMPLE_HEAD if named else None)
    table.show_edge = table.pad_edge = False
    for row in rows:
        table.add_row(*(Text(_text(cell)) for cell in row))
    console = Console()
    if not console.is_terminal:
        console.width = _PIPE_WIDTH
    console.print(table)


def _facts(facts: Mapping[str, object]) -> None:
    _print(["", ""], [(name, fact) for name, fact in facts.items() if fact not in (None, [])])


def _target(guarantee: Guarantee | None) -> str:
    if guarantee is None:
        return "not calibrated"
    proven = "none" if guarantee.proven is None else f"{guarantee.proven:.4g}"
    return f"{guarantee.target} {guarantee.scope} by {guarantee.method} (proven: {proven})"


def _breakdown(title: str, parts: Iterable[tuple[object, Any]]) -> None:
    rows = [
        (stratum_name(key), part.n, part.coverage, part.coverage_interval)
        + ((part.mean_size,) if hasattr(part, "mean_size") else ())
        for key, part in parts
    ]
    if rows:
        print()
        _print([title, "rows", "coverage", "95% interval", "mean size"][: len(rows[0])], rows)


@singledispatch
def display(result: Any) -> None:
    raise TypeError(f"There is no table for {type(result).__name__}.")


@display.register
def _version(version: Version) -> None:
    _facts(
        {
            "model": version.model,
            "version": version.version,
            "estimator": version.estimator or version.kind,
            "engine": version.engine,
            "classes": version.classes,
            "columns": version.columns,
            "target": _target(version.guarantee),
            "corrected level": version.level,
            "score": version.score,
            "decides at max error": version.max_error,
            "calibration rows": version.n,
            "reweighed for": version.shift and f"{version.shift} shift",
            "effective rows": version.effective_n,
            "mean size": version.mean_size,
            "went live": version.activated,
        }
    )


@display.register
def _model(model: Model) -> None:
    _print(
        ["version", "aliases", "estimator", "target", "rows", "mean size", "created"],
        [
            (
                each.version,
                [alias for alias, number in model.aliases.items() if number == each.version],
                each.estimator or each.kind,
                _target(each.guarantee),
                each.n,
                each.mean_size,
                each.created_at,
            )
            for each in model.versions
        ],
    )


@display.register
def _models(listing: ModelList) -> None:
    def row(model: Model) -> tuple[object, ...]:
        number = model.aliases.get("live")
        live = next((each.guarantee for each in model.versions if each.version == number), None)
        return model.name, len(model.versions), number, live and _target(live)

    _print(["model", "versions", "live", "target"], map(row, listing.models))


@display.register
def _alias(alias: Alias) -> None:
    print(f"{alias.alias} of {alias.model} is now version {alias.version}.")


def _fitted(job: Job) -> str:
    return f"{job.progress.done}/{job.progress.total}"


@display.register
def _job(job: Job) -> None:
    _facts(
        {
            "job": job.id,
            "model": job.model,
            "status": job.status,
            "fitted": _fitted(job),
            "version": job.version,
            "went live": job.activated,
            "error": job.error,
        }
    )


@display.register
def _jobs(listing: JobList) -> None:
    _print(
        ["job", "model", "status", "fitted", "version", "created"],
        [(j.id, j.model, j.status, _fitted(j), j.version, j.created_at) for j in listing.jobs],
    )


@display.register
def _evaluation(report: Evaluation) -> None:
    slab = report.worst_slab
    _facts(
        {
            "version": report.version,
            "target": _target(report.guarantee),
            "verdict": report.verdict.status,
            "undercovering for": list(map(stratum_name, report.verdict.strata)),
            "unlucky for": list(map(stratum_name, report.verdict.unlucky_strata)),
            "rows": report.n,
            "coverage": report.coverage,
            "95% interval": report.coverage_interval,
            "worst slab": slab and f"{slab.coverage:.3f} on {slab.n:,} rows",
            "mean size": report.mean_size,
            "single labels": report.singleton_rate,
            "single labels wrong": report.singleton_error,
            "decided": report.decided_rate,
            "decided wrong": report.decided_error,
            "its 95% interval": report.decided_error_interval,
        }
    )
    _breakdown("label", [(each.label, each) for each in report.by_label])
    _breakdown("group", [(each.group, each) for each in report.by_group])
    _breakdown("top probability", [(each.difficulty, each) for each in report.by_difficulty])
    _breakdown("set size", [(each.size, each) for each in report.by_size])
    for column, parts in report.by_column.items():
        _breakdown(column, [(each.value, each) for each in parts])


@display.register
def _dry_run(result: DryRun) -> None:
    _facts(
        {
            "target": _target(result.guarantee),
            "rows": result.n,
            "effective rows": result.effective_n,
            "threshold": result.threshold,
        }
    )
    trials = {"candidate": result.candidate, "live": result.live}
    _breakdown("held out", [(name, trial) for name, trial in trials.items() if trial])
    if result.alternatives:
        print()
        _print(
            ["scope", "score", "coverage", "of hard rows", "mean size", "single labels"],
            [
                (a.scope, a.score, a.coverage, a.hard_row_coverage, a.mean_size, a.singleton_rate)
                for a in result.alternatives
            ],
        )


@display.register
def _feedback(answer: Feedback) -> None:
    ids = {"unknown ids": answer.unknown_ids, "reused ids": answer.reused_ids}
    _facts({"matched": answer.matched, **ids})


def _details(event: Event) -> str:
    held_back = event.held_back and f"not live: {event.held_back}"
    alias = event.alias and f"{event.alias}, was {event.previous or 'unset'}"
    policy = None if event.policy is None else json.dumps(event.policy)
    job = event.job and f"job {event.job}: {event.error_code}"
    return held_back or alias or policy or job or ", ".join(event.causes or ())


@display.register
def _history(page: History) -> None:
    _print(
        ["at", "event", "version", "details", "actor", "note"],
        [(e.at, e.type, e.version, _details(e), e.actor, e.note) for e in page.events],
    )


@display.register
def _policy(policy: Policy) -> None:
    part, last = policy.recalibrate, policy.last_outcome
    _facts(
        {
            "audit rate": policy.audit_rate,
            "recalibrates": part and f"every {part.every:,} labels, on the latest {part.window:,}",
            "random sample": part and part.random_sample,
            "keeps versions": part and part.keep,
            "refits on alarm": policy.refit and policy.refit.on_alarm,
            "pending": policy.pending,
            "paused": policy.paused_reason,
            "last outcome": last and f"{last.action}: {last.status}",
            "at": last and last.at,
            "version": last and last.version,
            "reason": last and last.reason,
        }
    )


@display.register
def _monitor(report: Monitor) -> None:
    _facts(
        {
            "version": report.version,
            "status": report.status,
            "alarm for": report.alarm.causes,
            "undercovering for": list(map(stratum_name, report.alarm.strata)),
            "columns that moved": report.drift.columns,
            "confidence moved": report.drift.confidence or None,
            "class mix moved": report.drift.class_mix or None,
            "served": report.served,
            "labelled": report.labelled,
            "audited": report.audited or None,
            "audits waiting": report.audited_unlabelled or None,
            "figures rest on": f"{report.basis_rows:,} {report.basis} rows",
            "target": report.target,
            "coverage": report.coverage,
            "95% interval": report.coverage_interval,
            "mean size": report.mean_size,
            "at calibration": report.calibration_mean_size,
            "single-label error": report.singleton_error,
            "decided": report.decided_rate,
            "max error": report.max_error,
            "decided error": report.decided_error,
            "its 95% interval": report.decided_error_interval,
        }
    )
    _breakdown("label", [(each.label, each) for each in report.by_label])
    _breakdown("group", [(each.group, each) for each in report.by_group])
    _breakdown("top probability", [(each.difficulty, each) for each in report.by_difficulty])
