"""Late labels for rows that were predicted with ids."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from coverset.errors import (
    InvalidInput,
    ResultWarning,
    UnknownLabel,
    quote,
    quote_some,
)
from coverset.monitoring import served_rows
from coverset.monitoring.recorder import Recorder, reuse_warnings
from coverset.registry.registry import Registry
from coverset.settings import Limits
from coverset.storage.group_commit import ROWS_AT_ONCE
from coverset.tables.read.labels import match_json_labels
from coverset.tables.read.side_lists import check_length
from coverset.tables.schema import Label, Schema, spell
from coverset.tables.source import Reading, Source, entries_of, where
from coverset.tables.table import Table

_NO_COLUMNS = Schema(())

# Reads ids and labels, given the classes that are known and whether others may follow them.
LabelReader = Callable[[Sequence[Label], bool], Reading]


@dataclass(frozen=True)
class Feedback:
    matched: int
    unknown_ids: list[str]
    reused_ids: list[str]
    warnings: list[ResultWarning]


def list_reader(ids: list[str], labels: Sequence[object], limits: Limits) -> LabelReader:
    def read(classes: Sequence[Label], new: bool) -> Reading:
        limits.enforce("max_rows", len(ids), "ids")
        check_length("labels", labels, len(ids))
        codes, extended = match_json_labels(labels, classes, limits, new_classes=new)
        table = Table(_NO_COLUMNS, np.empty((len(ids), 0)))
        return Reading(table, entries_of("labels"), codes, extended, ids=ids)

    return read


def file_reader(source: Source) -> LabelReader:
    return lambda classes, new: source.read(_NO_COLUMNS, classes, new_classes=new)


def give_feedback(
    registry: Registry, recorder: Recorder, name: str, read: LabelReader, new_labels: bool
) -> Feedback:
    """Nothing is written until all is read, and a retry of a part-written upload completes it."""
    versions = registry.model(name).versions
    known = {spell(label): label for version in versions for label in version.record.box.classes}
    try:
        reading = read(list(known.values()), new_labels)
    except UnknownLabel as error:
        raise error.with_way_to_count() from None
    assert reading.ids is not None
    assert reading.labels is not None
    warnings = list(reading.warnings)
    if new := reading.classes[len(known) :]:
        message = f"No version knows {quote_some(new)}, so these rows count as missed."
        warnings.append(ResultWarning("new_labels", message))

    labels = {row_id: reading.classes[code] for row_id, code in _by_id(reading).items()}
    ids = list(labels)
    matched: set[str] = set()
    reused: set[str] = set()
    credit = partial(served_rows.credit, database=registry.database, model=name, classes={})
    for start in range(0, len(ids), ROWS_AT_ONCE):
        some = {row_id: labels[row_id] for row_id in ids[start : start + ROWS_AT_ONCE]}
        took, shared = recorder.writer.run(partial(credit, labels=some))
        matched |= took
        reused |= shared
    reused_ids = [row_id for row_id in ids if row_id in reused]
    unknown_ids = [row_id for row_id in ids if row_id not in matched and row_id not in reused]
    if len(unknown_ids) == len(ids):
        message = (
            "None of these ids is known. They must be spelt exactly as in `predict_set`, so 7 is "
            f"not 7.0 or 007, and rows are kept for {recorder.retention_days:g} days."
        )
        warnings.append(ResultWarning("no_id_matched", message))
    return Feedback(len(matched), unknown_ids, reused_ids, warnings + reuse_warnings(reused_ids))


def _by_id(reading: Reading) -> dict[str, int]:
    assert reading.ids is not None
    assert reading.labels is not None
    codes: dict[str, int] = {}
    for row, (row_id, code) in enumerate(zip(reading.ids, reading.labels.tolist(), strict=True)):
        if codes.setdefault(row_id, code) != code:
            raise InvalidInput(
                f"{reading.locate(row)}: the id {quote(row_id)} has the label "
                f"{quote(reading.classes[code])}, but {quote(reading.classes[codes[row_id]])} at "
                f"{reading.locate(reading.ids.index(row_id))}. Keep the right one.",
                **where(reading.locate(row)),
            )
    return codes
