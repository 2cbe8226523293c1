"""Served rows that have late labels, as the rows of a calibration or refit."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

import numpy as np
import orjson
import sqlalchemy as sa
from pydantic import Field

from coverset.blackbox.kinds import KINDS
from coverset.conformal.diagnostics import picking
from coverset.errors import ResultWarning, TooFewRows, quote, quote_some
from coverset.fields import Options, PositiveCount
from coverset.monitoring import ledger_queries
from coverset.monitoring.ledger_queries import Moment
from coverset.monitoring.recorder import unpack_cells
from coverset.monitoring.sampling import picking_evidence
from coverset.monitoring.served_rows import id_of
from coverset.registry import queries
from coverset.registry.records import Version
from coverset.service.context import Service
from coverset.service.lineage import find_base
from coverset.service.options import CalibrationOptions, resolve_spec
from coverset.tables.combine import concatenate, conform
from coverset.tables.read.builder import enforce_size
from coverset.tables.read.typed_source import TableSource
from coverset.tables.schema import Column, Schema
from coverset.tables.source import Source
from coverset.tables.table import Table

_Row = sa.Row[*tuple[Any, ...]]


class FromFeedback(Options):
    """Which labelled rows to take, by when they were served. A time without a zone is UTC."""

    latest: PositiveCount | None = Field(None, description="The newest N alone.")
    since: datetime | None = None
    until: datetime | None = None
    random_sample: bool = Field(
        False, description="Declare that the rows with labels were picked at random."
    )


def _moment(time: datetime | None, default: float) -> Moment:
    return Moment(time.replace(tzinfo=time.tzinfo or UTC).timestamp() if time else default)


def feedback_source(
    service: Service,
    name: str,
    selector: str | None,
    window: FromFeedback,
    options: CalibrationOptions,
) -> tuple[Source, bool]:
    """The rows, and whether their labels may have been picked."""
    found = find_base(service.registry, name, selector)
    if (base := found.version) is None:
        raise TooFewRows(f"Model {name!r} has served no rows yet. Send `rows` and `labels`.")
    first, last = _moment(window.since, -math.inf), _moment(window.until, math.inf)
    limits = service.settings
    with service.registry.database.read() as connection:
        versions = queries.get_model(connection, name).versions
        numbers = ledger_queries.ledger_numbers(connection, name)
        schema = _columns_needed(base, versions, resolve_spec(options, found.predecessor).group_by)
        serving = {numbers[each.uid]: each for each in versions if each.uid in numbers}
        usable = {at: each for at, each in serving.items() if _suits(each, base, schema)}
        most = min(limits.max_rows, limits.max_cells // len(schema.columns)) + 1
        rows = _newest(connection, list(usable), first, last, min(window.latest or most, most))
        enforce_size(limits, len(rows), len(schema.columns))
        warnings = _left_out(
            base,
            [
                version.number
                for ledger, version in serving.items()
                if ledger not in usable and _newest(connection, [ledger], first, last, 1)
            ],
        )
        if not rows:
            reasons = "".join(f" {warning.message}" for warning in warnings)
            raise TooFewRows(
                f"No row that {name!r} served in that window has a label.{reasons} Predict with "
                "`ids`, then send the labels to /feedback."
            )
        if len(rows) == window.latest:
            first, last = Moment(*rows[0][:3]), Moment(*rows[-1][:3])
        labelled = {row.key for row in rows}
        complete = all(
            labelled.issuperset(
                ledger_queries.unlabelled_keys(connection, at, first, last, len(rows) + 1)
            )
            for at in usable
        )
        picked = not complete and _picked_by_size(connection, list(usable), first, last)
    exchangeable = complete or (window.random_sample and not picked)
    if picked:
        message = (
            "The labelled rows have sets of other sizes than the rows served around them, so they "
            "are no random sample, whatever `random_sample` says, and nothing is proven. Label the "
            "other rows too, or choose a window whose labels were picked at random."
        )
        warnings.append(ResultWarning("picked_labels", message))
    elif not exchangeable:
        message = (
            "Some rows that were served in this window have no label, so those that have one may "
            "have been picked by hand, and nothing is proven. If they are a random sample, set "
            "`from_feedback.random_sample`."
        )
        warnings.append(ResultWarning("partly_labelled", message))
    keys = [row.key for row in rows]
    labels = orjson.loads(f"[{','.join(row.label for row in rows)}]")

    def locate(row: int) -> str:
        return f"the row with the id {quote(id_of(keys[row]))}"

    return TableSource(
        _table(rows, usable, schema), labels, locate, warnings, limits
    ), not exchangeable


def _picked_by_size(
    connection: sa.Connection, ledgers: Sequence[int], first: Moment, last: Moment
) -> bool:
    evidence = [
        picking_evidence(connection, ledger, np.array(positions))
        for ledger in ledgers
        if (positions := ledger_queries.labelled_positions(connection, ledger, first, last))
    ]
    return picking.shows_picking(evidence)


def _read_columns(schema: Schema) -> dict[str, Column]:
    return {column.name: column for column in schema.columns if column.kind != "ignored"}


def _columns_needed(base: Version, versions: list[Version], group_by: str | None) -> Schema:
    columns = _read_columns(base.record.box.schema)
    if group_by:
        for version in (base, *reversed(versions)):
            if column := _read_columns(version.record.schema).get(group_by):
                columns.setdefault(group_by, column)
    return Schema(tuple(columns.values()))


def _suits(version: Version, base: Version, needed: Schema) -> bool:
    """Whether the rows that `version` served mean the same to `base`."""
    outputs = any(KINDS[each.record.box.kind].rows_are_outputs for each in (version, base))
    if outputs and version.origin != base.origin:
        return False
    own = _read_columns(version.record.schema)
    return all(
        column.name in own and own[column.name].holds_strings == column.holds_strings
        for column in needed.columns
    )


def _left_out(base: Version, numbers: list[int]) -> list[ResultWarning]:
    if not numbers:
        return []
    message = (
        f"The rows that these versions served were left out: {quote_some(numbers)}. They lack "
        f"columns that {base} needs, or are another model's outputs."
    )
    return [ResultWarning("versions_left_out", message)]


def _newest(
    connection: sa.Connection, ledgers: Sequence[int], first: Moment, last: Moment, limit: int
) -> list[_Row]:
    """In the order of serving. A row that several versions answered comes once."""
    newest: list[_Row] = []
    for ledger in ledgers:
        newest += ledger_queries.newest_labelled(connection, ledger, first, last, limit)
        newest.sort(key=lambda row: row[:3], reverse=True)
        distinct: dict[bytes, _Row] = {}
        for row in newest:
            distinct.setdefault(row.key, row)
        newest = list(distinct.values())[:limit]
    return newest[::-1]


def _table(rows: list[_Row], versions: dict[int, Version], schema: Schema) -> Table:
    order = np.argsort([row.ledger for row in rows], kind="stable")
    tables = [
        conform(unpack_cells(versions[ledger].record.schema, [row.cells for row in own]), schema)
        for ledger, own in groupby((rows[at] for at in order.tolist()), lambda row: row.ledger)
    ]
    return concatenate(tables).take(np.argsort(order))
