"""The unlabelled rows that a calibration is reweighed to."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from pydantic import Field, SkipValidation, field_validator, model_validator
from pydantic_core import from_json

from coverset.arrays import Floats
from coverset.blackbox.base import BlackBox
from coverset.blackbox.kinds import KINDS
from coverset.blackbox.outputs.source import JsonOutputs, with_outputs
from coverset.conformal import Target as ScoredTarget
from coverset.conformal.shift import Shift
from coverset.errors import InvalidInput, ResultWarning, TooFewRows
from coverset.fields import Many, Options, PositiveCount
from coverset.monitoring import ledger_queries
from coverset.monitoring.drift import newest_served
from coverset.registry import queries
from coverset.registry.records import Version, VersionRecord
from coverset.service.context import Service
from coverset.service.from_feedback import columns_needed, served_table, suits
from coverset.serving.scoring import mean_outputs
from coverset.settings import Limits
from coverset.storage.packing import Arrays, table_arrays
from coverset.tables.combine import concatenate, conform
from coverset.tables.read.builder import enforce_size
from coverset.tables.read.files.options import FileOptions
from coverset.tables.read.json.source import JsonSource
from coverset.tables.schema import Schema
from coverset.tables.source import Reading, Source
from coverset.tables.table import Table

_Cell = float | str | bool | None
# A category becomes a column for each of its commonest levels, as far as memory allows.
_MOST_LEVELS, _MOST_CELLS = 20, 2**25
_MOST_ROWS_STORED = 2000


class Target(Options):
    """Unlabelled rows as they now come. Send one of `rows`, `records`, `outputs` and `served`."""

    rows: SkipValidation[list[list[_Cell]] | None] = None
    records: SkipValidation[list[dict[str, _Cell]] | None] = None
    outputs: SkipValidation[list[Any] | None] = None
    columns: Many[str] | None = Field(None, description="Of `rows`; by default the request's.")
    served: PositiveCount | None = Field(
        None, description="The newest N rows that the model answered with `ids`."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        sent = any(getattr(self, name) is not None for name in ("rows", "records", "outputs"))
        if sent == (self.served is not None):
            raise ValueError("it takes either `rows`, `records` or `outputs`, or else `served`")
        return self


class ShiftOptions(Options):
    shift: Shift | None = Field(
        None,
        description="Reweigh the rows to `target`, whose mix of classes (`label`) or of rows "
        "(`covariate`) is another. Nothing is then proven. It is not inherited.",
    )
    target: Target | None = Field(
        None, description="For `shift`: unlabelled rows as they now come."
    )

    @field_validator("target", mode="before")
    @classmethod
    def _from_text(cls, value: object) -> object:
        """A form gives JSON as text."""
        return from_json(value) if isinstance(value, str) else value

    def reweighing(self, limits: Limits, file: Source | None = None) -> "Reweighing | None":
        """`file` holds the rows of `target_file`."""
        target = self.target
        if target and file:
            raise InvalidInput("Send `target` or `target_file`, not both.", field="target")
        if (self.shift is None) != (target is None and file is None):
            raise InvalidInput(
                "`shift` and its unlabelled rows, `target` or `target_file`, go together.",
                field="target" if self.shift else "shift",
            )
        if self.shift is None:
            return None
        if target is None or target.served:
            return Reweighing(self.shift, file, target.served if target else None)
        inherited = None if target.rows is None else getattr(self, "columns", None)
        given: dict[str, Any] = {"rows": target.rows, "records": target.records}
        given["columns"] = target.columns or inherited
        with about_target():
            if target.outputs is None:
                return Reweighing(self.shift, JsonSource(limits, **given))
            return Reweighing(self.shift, JsonOutputs(limits, outputs=target.outputs, **given))


def open_target(options: FileOptions, data: bytes, filename: str | None, limits: Limits) -> Source:
    """A file of unlabelled rows, written like that of the labelled ones but for its sheet."""
    names = FileOptions.model_fields.keys() - {"sheet"}
    shared = FileOptions(**{name: getattr(options, name) for name in names})
    with about_target():
        return with_outputs(shared.open(data, filename, limits), limits, data, shared.encoding)


@contextmanager
def about_target() -> Iterator[None]:
    """Its faults would otherwise read as those of the labelled rows."""
    try:
        yield
    except InvalidInput as error:
        raise type(error)(f"In the target: {error}", field="target") from None


@dataclass(frozen=True)
class TargetRows:
    shift: Shift
    reading: Reading

    @property
    def warnings(self) -> list[ResultWarning]:
        own = self.reading.warnings
        return [ResultWarning(each.code, f"In the target: {each.message}") for each in own]

    def scored(self, engine: BlackBox, own: Table, n_classes: int, logits: bool) -> ScoredTarget:
        """`own` holds the calibration rows."""
        table = self.reading.table
        with about_target():
            outputs = mean_outputs(engine, table, n_classes, self.reading.locate, logits=logits)
        if self.shift == "label":
            return ScoredTarget(self.shift, outputs)
        both = concatenate([conform(own, table.schema), table])
        return ScoredTarget(self.shift, outputs, _as_numbers(both))

    def sample(self, seed: int) -> Arrays:
        """Some of the rows, for monitoring to compare the served ones with."""
        table = self.reading.table
        some = table.take(np.random.default_rng(seed).permutation(len(table))[:_MOST_ROWS_STORED])
        # Joining drops the strings of the other rows.
        return table_arrays(concatenate([some]))


@dataclass(frozen=True)
class Reweighing:
    """A shift, and where its target's rows are: in `source`, or the newest `served` ones."""

    shift: Shift
    source: Source | None
    served: int | None = None

    def read(self, service: Service, base: VersionRecord | Version, schema: Schema) -> TargetRows:
        """A record is a model that is not stored yet."""
        box = (base.record if isinstance(base, Version) else base).box
        if self.source is not None:
            with about_target():
                reading = KINDS[box.kind].read(self.source, schema, box.classes)
        elif not isinstance(base, Version):
            raise InvalidInput(
                "A new model has served no rows. Give `target_file`.", field="target"
            )
        else:
            table = conform(_served_rows(service, base, self.served or 0), box.schema)
            reading = Reading(table, lambda _: "a served row")
        service.settings.enforce(
            "max_cells", len(reading.table) * len(box.classes), "probabilities"
        )
        return TargetRows(self.shift, reading)


def _served_rows(service: Service, base: Version, n: int) -> Table:
    """The newest, whichever version answered them. One that several answered comes once."""
    schema = columns_needed(base, [], None)
    enforce_size(service.settings, n, len(schema.columns))
    with service.registry.database.read() as connection:
        numbers = ledger_queries.ledger_numbers(connection, base.model)
        usable = {
            numbers[each.uid]: each
            for each in queries.versions_and_pruned(connection, base.model)
            if each.uid in numbers and suits(each, base, schema)
        }
        rows: list[Any] = []
        for ledger in usable:
            rising = sorted([*rows, *newest_served(connection, ledger, n)], key=lambda row: row[:3])
            rows = list({row.key: row for row in rising}.values())[-n:]
    if not rows:
        raise TooFewRows(
            f"Model {base.model!r} has no served rows that suit {base}. Only rows that were "
            "predicted with `ids` are kept. Send the target's `rows` or `records` instead."
        )
    return served_table(rows, usable, schema)


def _as_numbers(table: Table) -> Floats:
    """Dates and free text would tell any two periods apart, so only their absence counts."""
    columns: list[Any] = [np.empty((len(table), 0))]
    most = int(np.clip(_MOST_CELLS // table.values.size, 1, _MOST_LEVELS))
    for column, cells in zip(table.schema.columns, table.values.T, strict=True):
        if column.kind == "number":
            # So that a value is the same from float32 and float64.
            columns.append(cells.astype(np.float32))
        elif column.kind != "ignored":
            columns.append(np.isnan(cells))
        if column.kind == "category":
            levels, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
            columns.append(cells[:, None] == levels[np.argsort(-counts)[:most]])
    return np.column_stack(columns)
