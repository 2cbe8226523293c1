"""Checking a refit and queueing it."""

from dataclasses import dataclass, replace

import numpy as np
from pydantic import TypeAdapter

from coverset.blackbox.kinds import KINDS
from coverset.blackbox.record import BoxRecord
from coverset.blackbox.sklearn.training.recipes import check_recipe
from coverset.conformal import CalibrationSpec
from coverset.errors import (
    InvalidInput,
    ResultWarning,
    quote,
    quote_some,
)
from coverset.jobs.queue import Job
from coverset.registry.idempotency import Receipt
from coverset.registry.records import Training
from coverset.service.context import Service
from coverset.service.lineage import find_base, stored_calibration
from coverset.service.options import RefitOptions, resolve_spec, resolve_training
from coverset.service.refit.columns import choose_columns, report_changes, report_slips
from coverset.service.refit.folds import draw_folds
from coverset.service.refit.weights import check_weights
from coverset.service.rows import (
    append_rows,
    labelled_rows,
    with_column,
    with_usual_names,
)
from coverset.storage.blobs import Draft
from coverset.storage.packing import LabelledRows
from coverset.tables.schema import Schema
from coverset.tables.source import Reading, Source


@dataclass(frozen=True)
class Plan:
    """All that a worker needs for a refit."""

    options: CalibrationSpec
    training: Training
    name: str | None
    # The unfitted clone, where the training has no recipe.
    template_blob: str | None
    rows_blob: str
    # The stored rows to append those to.
    stored_blob: str | None
    # How many leading columns of the rows are the model's own.
    width: int
    picked_labels: bool
    base_version: int | None
    follows_live: bool
    activate: bool | None
    live_moved_at: int
    origin: int | None = None


PLAN_JSON = TypeAdapter(Plan)


def submit_refit(
    service: Service,
    name: str,
    selector: str | None,
    source: Source,
    options: RefitOptions,
    receipt: Receipt | None = None,
    picked_labels: bool = False,
    inherit: bool = True,
) -> Job:
    """Without `inherit`, the options say everything, as for a new model."""
    service.queue.require_room()
    blobs, draft = service.registry.blobs, Draft()
    found = find_base(service.registry, name, selector, inherit)
    base = found.version.record if found.version else None
    training = resolve_training(options, base, found.predecessor)
    spec = resolve_spec(options, found.predecessor, training.method)
    if column := options.group_column or (None if options.ungrouped else training.group_column):
        source.take_groups_from(column)
    source.take_weights(options.weights, training.weight_column)
    template_blob = None
    if training.recipe:
        check_recipe(training.recipe, service.settings)
    elif base:
        template_blob = KINDS[base.box.kind].template_blob(base.box, blobs, draft)

    earlier = stored_calibration(found.version) if options.mode == "append" else None
    schema, warnings = choose_columns(source, base, options, training)
    width = len(schema.columns)
    if spec.group_by is not None:
        known = found.predecessor.schema if found.predecessor else None
        schema = with_column(schema, spec.group_by, source, known)
    schema = with_usual_names(schema, source, base.schema if base else None)
    reading = source.read(schema, base.box.classes if base else (), new_classes=True)
    _check_groups(reading, options, training)
    rows = all_rows = labelled_rows(reading, spec)
    if earlier:
        stored = LabelledRows.unpack(blobs.read(earlier.rows_blob))
        all_rows = append_rows(stored, rows)
        picked_labels |= earlier.picked_labels
        if base and not stored.trained.any():
            warnings.append(_training_rows_not_stored(len(stored)))
    group_column = reading.group_column or training.group_column
    warnings += check_weights(rows, all_rows, options, training) + report_slips(all_rows)
    training = replace(
        training,
        grouped=bool(all_rows.groups),
        group_column=group_column,
        weighted=all_rows.weights is not None,
        weight_column=reading.weight_column or training.weight_column,
    )
    _, n_models = draw_folds(all_rows, training, spec, service.settings)
    warnings += _set_aside(spec, training)
    if base:
        warnings += _changes(base.box, Schema(schema.columns[:width]), all_rows)

    plan = Plan(
        options=spec,
        training=training,
        name=training.recipe.name if training.recipe else base.box.name if base else None,
        template_blob=template_blob,
        rows_blob=draft.add(rows.pack()),
        stored_blob=earlier.rows_blob if earlier else None,
        width=width,
        picked_labels=picked_labels,
        base_version=found.version.number if found.version else None,
        follows_live=found.follows_live,
        activate=options.activate,
        live_moved_at=found.live_moved_at,
        origin=found.version.origin if found.version else None,
    )
    return service.queue.submit(
        name,
        PLAN_JSON.dump_json(plan).decode(),
        draft,
        needs=[blob for blob in (plan.stored_blob, plan.template_blob) if blob],
        total=n_models,
        warnings=[
            *warnings,
            *(each for each in reading.warnings if each.code != "unseen_category"),
        ],
        receipt=receipt,
    )


def _check_groups(reading: Reading, options: RefitOptions, training: Training) -> None:
    if options.ungrouped:
        if reading.groups or options.group_column:
            raise InvalidInput("`ungrouped` is for rows without `groups` or a `group_column`.")
    elif reading.groups is None and options.group_column:
        raise InvalidInput(f"`group_column` is {quote(options.group_column)}, which is no column.")
    elif reading.groups is None and training.grouped:
        where = f" from the column {quote(training.group_column)}" if training.group_column else ""
        raise InvalidInput(
            f"The last refit had groups{where}, and these rows have none, so the sets could be too "
            "small. Send `groups` or `group_column`. If no rows belong together, set `ungrouped`."
        )


def _set_aside(spec: CalibrationSpec, training: Training) -> list[ResultWarning]:
    if not (unhonoured := spec.set_aside_by(training.method)):
        return []
    message = (
        f"{training.method} cannot honour {quote_some(unhonoured)}, which will apply "
        "again at the next calibration. To keep that now, refit with the method split."
    )
    return [ResultWarning("options_set_aside", message)]


def _training_rows_not_stored(n_stored: int) -> ResultWarning:
    message = (
        f"The base version stores only its {n_stored:,} calibration rows, so the new models learn "
        "from those and the new rows, not from the rows that trained the old ones."
    )
    return ResultWarning("training_rows_not_stored", message)


def _changes(old: BoxRecord, schema: Schema, rows: LabelledRows) -> list[ResultWarning]:
    """What callers of the base version would be surprised by."""
    warnings = report_changes(old.schema, schema)
    present = np.bincount(rows.labels, minlength=len(rows.classes)) > 0
    if added := rows.classes[len(old.classes) :]:
        warnings.append(ResultWarning("classes_changed", f"New labels: {quote_some(added)}."))
    if gone := [label for label, kept in zip(rows.classes, present, strict=True) if not kept]:
        message = f"No row has the label {quote_some(gone)}, so no set will hold it."
        warnings.append(ResultWarning("classes_changed", message))
    return warnings
