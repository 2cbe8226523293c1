"""The rows that a version stores, as those of a calibration or refit. Its model is not loaded."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from coverset.blackbox.kinds import KINDS
from coverset.errors import InvalidInput, ResultWarning, RowsSeenInTraining
from coverset.service.context import Service
from coverset.service.lineage import find_base
from coverset.service.options import RefitOptions
from coverset.settings import Limits
from coverset.storage.packing import LabelledRows
from coverset.tables.combine import conform
from coverset.tables.read.binding import Header
from coverset.tables.read.typed_source import TableSource
from coverset.tables.schema import Label, Schema
from coverset.tables.source import Reading, Source


class _StoredSource(TableSource):
    def __init__(self, rows: LabelledRows, warnings: list[ResultWarning], limits: Limits) -> None:
        read = tuple(column for column in rows.table.schema.columns if column.kind != "ignored")
        labels = [rows.classes[at] for at in rows.labels.tolist()]
        table = conform(rows.table, Schema(read))
        super().__init__(table, labels, lambda row: f"stored row {row + 1}", warnings, limits)
        self._rows = rows
        if names := _names_as_sent(rows.table.schema):
            # As in the file that they came from, so that any model of those columns can take them.
            self._header = Header(names, len(names), ordered=True)

    def read(
        self, schema: Schema, classes: Sequence[Label] = (), *, new_classes: bool = False
    ) -> Reading:
        reading = super().read(schema, classes, new_classes=new_classes)
        groups, weights = self._rows.groups, self._rows.weights
        return replace(reading, groups=groups, weights=weights)  # type: ignore[arg-type]


def _names_as_sent(schema: Schema) -> list[str] | None:
    """None where a column was not stored, or came without a name."""
    names = [c.name if schema.named or not c.feature else c.usual_name for c in schema.columns]
    whole = all(names) and all(column.kind != "ignored" for column in schema.columns)
    return list(map(str, names)) if whole else None


def version_source(
    service: Service, name: str, selector: str | None, number: int, options: object
) -> tuple[Source, bool]:
    """The rows, and whether their labels may have been picked."""
    version = service.registry.version(name, str(number))
    if (stored := version.record.calibration) is None:
        raise InvalidInput(f"`from_version` names {version}, which was never calibrated.")
    base = find_base(service.registry, name, selector).version or version
    outputs = any(KINDS[each.record.box.kind].rows_are_outputs for each in (version, base))
    if outputs and version.origin != base.origin:
        raise InvalidInput(
            f"The rows of {version} do not suit {base}: one model's outputs say nothing of "
            "another's. Send the rows instead."
        )
    rows, warnings = LabelledRows.unpack(service.registry.blobs.read(stored.rows_blob)), []
    if not isinstance(options, RefitOptions):
        if rows.trained.all():
            raise RowsSeenInTraining(
                f"All the rows stored in {version} trained its models, so they cannot calibrate "
                "those or a model like them. Refit with `from_version`, or send fresh rows."
            )
        rows = rows.take(np.flatnonzero(~rows.trained))
    elif not rows.trained.any():
        message = (
            f"Version {number} stores only its {len(rows):,} calibration rows, so the new models "
            "learn from those, not from the rows that trained the old ones."
        )
        warnings.append(ResultWarning("training_rows_not_stored", message))
    if isinstance(options, RefitOptions) and options.ungrouped:
        rows = replace(rows, groups=None)
    return _StoredSource(rows, warnings, service.settings), stored.picked_labels
