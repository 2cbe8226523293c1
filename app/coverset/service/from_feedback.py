"""Served rows that have late labels, as the rows of a calibration or refit."""

import math
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from itertools import compress, groupby
from typing import Any

import numpy as np
import orjson
import sqlalchemy as sa
from pydantic import Field

from coverset.arrays import Bools
from coverset.blackbox.kinds import KINDS
from coverset.conformal.diagnostics import picking
from coverset.conformal.diagnostics.overlap import measure_overlap
from coverset.errors import ResultWarning, TooFewRows, quote, quote_some
from coverset.fields import Options, PositiveCount
from coverset.monitoring import ledger_queries
from coverset.monitoring.ledger_queries import Moment, Window
from coverset.monitoring.recorder import unpack_cells
from coverset.monitoring.sampling import picking_evidence
from coverset.monitoring.served_rows import id_of
from coverset.registry import queries
from coverset.registry.records import Version
from coverset.service.context import Service
from coverset.service.lineage import find_base
from coverset.service.options import CalibrationOptions, resolve_spec
from coverset.service.seen_rows import seen_hashes
from coverset.settings import Limits
from coverset.storage.blobs import Blobs
from coverset.tables.combine import concatenate, conform
from coverset.tables.read.builder import enforce_size
from coverset.tables.read.typed_source import TableSource
from coverset.tables.schema import Column, Label, Schema, spell
from coverset.tables.source import Source
from coverset.tables.table import Table

_Row = sa.Row[*tuple[Any, ...]]
# Leaving out this share of rows by their contents moves coverage by as much at most.
_MOST_NATURAL_REPEATS = 0.005


class FromFeedback(Options):
    """Which labelled rows to take, by when they were served. A time without a zone is UTC."""

    latest: PositiveCount | None = Field(None, description="The newest N alone.")
    since: datetime | None = None
    until: datetime | None = None
    random_sample: bool = Field(
        False, description="Declare that the rows with labels were picked at random."
    )
    audited: bool = Field(False, description="Only the rows that were picked for an audit.")
    unseen: bool = Field(
        False, description="Only rows that the base version has neither trained on nor stored."
    )


def _moment(time: datetime | None, default: float) -> Moment:
    return Moment(time.replace(tzinfo=time.tzinfo or UTC).timestamp() if time else default)


def feedback_source(
    service: Service,
    name: str,
    selector: str | None,
    asked: FromFeedback,
    options: CalibrationOptions,
) -> tuple[Source, bool]:
    """The rows, and whether their labels may have been picked."""
    found = find_base(service.registry, name, selector)
    if (base := found.version) is None:
        raise TooFewRows(f"Model {name!r} has served no rows yet. Send `rows` and `labels`.")
    window = Window(_moment(asked.since, -math.inf), _moment(asked.until, math.inf), asked.audited)
    limits = service.settings
    with service.registry.database.read() as connection:
        versions = queries.versions_and_pruned(connection, name)
        numbers = ledger_queries.ledger_numbers(connection, name)
        schema = columns_needed(base, versions, resolve_spec(options, found.predecessor).group_by)
        serving = {numbers[each.uid]: each for each in versions if each.uid in numbers}
        usable = {at: each for at, each in serving.items() if suits(each, base, schema)}
        most = min(limits.max_rows, limits.max_cells // len(schema.columns)) + 1
        wanted = min(asked.latest or most, most)
        rows = newest_rows(connection, list(usable), window, most if asked.unseen else wanted)
        enforce_size(limits, min(len(rows), wanted), len(schema.columns))
        warnings = _left_out(
            base,
            [
                version.number
                for ledger, version in serving.items()
                if ledger not in usable and newest_rows(connection, [ledger], window, 1)
            ],
        )
        if not rows:
            reasons = "".join(f" {warning.message}" for warning in warnings)
            which, how = ("audited row", " under an `audit_rate`") if asked.audited else ("row", "")
            raise TooFewRows(
                f"No {which} that {name!r} served in that window has a label.{reasons} Predict "
                f"with `ids`{how}, then send the labels to /feedback."
            )
        labelled = {row.key for row in rows}
        if asked.unseen:
            table = served_table(rows, usable, schema)
            unseen = unseen_by(service.registry.blobs, base, rows, table)
            if not (rows := list(compress(rows, unseen))[-wanted:]):
                raise TooFewRows(
                    f"No labelled row in that window is sure to be new to {base}. Wait for more."
                )
        if len(rows) == asked.latest or (asked.unseen and not unseen[0]):
            window = window._replace(first=Moment(*rows[0][:3]))
        if len(rows) == asked.latest:
            window = window._replace(last=Moment(*rows[-1][:3]))
        if asked.audited:
            warnings += _audits_without_label(connection, list(usable), window, labelled)
            # Some audits are always under way.
            window = window._replace(last=Moment(*rows[-1][:3]))
        doubts = _doubts(connection, list(usable), window, labelled, asked.random_sample)
    return source_of(rows, usable, schema, warnings + doubts, limits), bool(doubts)


def source_of(
    rows: list[_Row],
    versions: Mapping[int, Version],
    schema: Schema,
    warnings: Sequence[ResultWarning],
    limits: Limits,
) -> Source:
    """`versions` are those that served the rows, by ledger."""
    keys = [row.key for row in rows]

    def locate(row: int) -> str:
        return f"the row with the id {quote(id_of(keys[row]))}"

    return TableSource(
        served_table(rows, versions, schema), labels_of(rows), locate, warnings, limits
    )


def labels_of(rows: list[_Row]) -> list[Label]:
    labels: list[Label] = orjson.loads(f"[{','.join(row.label for row in rows)}]")
    return labels


def unseen_by(blobs: Blobs, base: Version, rows: list[_Row], table: Table) -> Bools:
    """Where rows repeat by nature, leaving out the known ones would leave a sample of rare ones.

    Those that were served before `base` was made are left out then.
    """
    box = base.record.box
    positions = {spell(label): at for at, label in enumerate(box.classes)}
    labels = np.array([positions.get(spell(label), len(positions)) for label in labels_of(rows)])
    unseen = np.ones(len(rows), np.bool_)
    for known, hashes in seen_hashes(blobs, base, conform(table, box.schema), labels):
        if measure_overlap(known, hashes).natural_rate <= _MOST_NATURAL_REPEATS:
            unseen &= ~np.isin(hashes, known)
        else:
            unseen &= np.array([row.served_at for row in rows]) > base.created_at
    return unseen


def _audits_without_label(
    connection: sa.Connection, ledgers: Sequence[int], window: Window, labelled: set[bytes]
) -> list[ResultWarning]:
    keys = (ledger_queries.unlabelled_keys(connection, at, window, None) for at in ledgers)
    if not (missing := set[bytes]().union(*keys) - labelled):
        return []
    message = (
        f"{len(missing):,} audited rows in this window have no label yet, and were left out. "
        "The model's /audit lists them."
    )
    return [ResultWarning("audits_unlabelled", message)]


def _doubts(
    connection: sa.Connection,
    ledgers: Sequence[int],
    window: Window,
    labelled: set[bytes],
    declared_random: bool,
) -> list[ResultWarning]:
    """Why the labelled rows of the window prove nothing, if so."""
    unlabelled = (
        ledger_queries.unlabelled_keys(connection, at, window, len(labelled) + 1) for at in ledgers
    )
    if all(map(labelled.issuperset, unlabelled)):
        return []
    rows = "audited rows" if window.audited else "rows"
    if look_picked(connection, ledgers, window):
        message = (
            f"The labelled rows have other set sizes or decisions than the {rows} served around "
            "them, so they are no random sample, whatever `random_sample` says, and nothing is "
            f"proven. Label the other {rows} too, or choose another window."
        )
        hint = "" if window.audited else " Under an `audit_rate`, set `from_feedback.audited`."
        return [ResultWarning("picked_labels", message + hint)]
    message = (
        f"Some {rows} that were served in this window have no label, so those that have one may "
        "have been picked by hand, and nothing is proven. If they are a random sample, set "
        "`from_feedback.random_sample`."
    )
    return [] if declared_random else [ResultWarning("partly_labelled", message)]


def look_picked(connection: sa.Connection, ledgers: Sequence[int], window: Window) -> bool:
    evidence = []
    for ledger in ledgers:
        if positions := ledger_queries.labelled_positions(connection, ledger, window):
            among = None
            if window.audited:
                audited = ledger_queries.audited_rows(connection, ledger, positions[0])
                among = np.array([row.position for row in audited])
            evidence.append(picking_evidence(connection, ledger, np.array(positions), among))
    return picking.shows_picking(evidence)


def _read_columns(schema: Schema) -> dict[str, Column]:
    return {column.name: column for column in schema.columns if column.kind != "ignored"}


def columns_needed(base: Version, versions: list[Version], group_by: str | None) -> Schema:
    columns = _read_columns(base.record.box.schema)
    if group_by:
        for version in (base, *reversed(versions)):
            if column := _read_columns(version.record.schema).get(group_by):
                columns.setdefault(group_by, column)
    return Schema(tuple(columns.values()))


def suits(version: Version, base: Version, needed: Schema) -> bool:
    """Whether the rows that `version` served mean the same to `base`."""
    outputs = any(KINDS[each.record.box.kind].rows_are_outputs for each in (version, base))
    if outputs and version.origin != base.origin:
        return False
    own = _read_columns(version.record.schema)
    return all(column.name in own and own[column.name].is_like(column) for column in needed.columns)


def _left_out(base: Version, numbers: list[int]) -> list[ResultWarning]:
    if not numbers:
        return []
    message = (
        f"The rows that these versions served were left out: {quote_some(numbers)}. They lack "
        f"columns that {base} needs, or are another model's outputs."
    )
    return [ResultWarning("versions_left_out", message)]


def newest_rows(
    connection: sa.Connection, ledgers: Sequence[int], window: Window, limit: int
) -> list[_Row]:
    """In the order of serving. A row that several versions answered comes once."""
    newest: list[_Row] = []
    for ledger in ledgers:
        newest += ledger_queries.newest_labelled(connection, ledger, window, limit)
        newest.sort(key=lambda row: row[:3], reverse=True)
        distinct: dict[bytes, _Row] = {}
        for row in newest:
            distinct.setdefault(row.key, row)
        newest = list(distinct.values())[:limit]
    return newest[::-1]


def served_table(rows: list[_Row], versions: Mapping[int, Version], schema: Schema) -> Table:
    order = np.argsort([row.ledger for row in rows], kind="stable")
    tables = [
        conform(unpack_cells(versions[ledger].record.schema, [row.cells for row in own]), schema)
        for ledger, own in groupby((rows[at] for at in order.tolist()), lambda row: row.ledger)
    ]
    return concatenate(tables).take(np.argsort(order))
