"""Checking a refit and queueing it."""

from dataclasses import dataclass, replace

import numpy as np
from pydantic import TypeAdapter

from coverset.arrays import Ints
from coverset.blackbox.kinds import read_files
from coverset.blackbox.sklearn.training.recipes import check_recipe
from coverset.conformal import assign_folds
from coverset.conformal.copies import bundle_copies, join_bundles
from coverset.errors import (
    InvalidInput,
    NotRefittable,
    ResultWarning,
    TooFewRows,
    quote,
    quote_some,
)
from coverset.jobs.queue import Job
from coverset.registry.idempotency import Receipt
from coverset.registry.records import BoxRecord, Spec, Training, VersionRecord
from coverset.service.calibration import require_rows
from coverset.service.context import Service
from coverset.service.lineage import find_base, stored_calibration
from coverset.service.options import RefitOptions, resolve_options, resolve_training
from coverset.service.rows import (
    append_rows,
    feature_hashes,
    labelled_rows,
    rounded,
    with_column,
    with_usual_names,
    without_non_features,
)
from coverset.settings import Limits
from coverset.storage.blobs import Blobs, Draft
from coverset.storage.packing import LabelledRows
from coverset.tables.schema import Schema
from coverset.tables.source import Reading, Source


@dataclass(frozen=True)
class Plan:
    """All that a worker needs for a refit."""

    options: Spec
    training: Training
    name: str | None
    # The unfitted clone, where the training has no recipe.
    template_blob: str | None
    rows_blob: str
    # The stored rows to append those to.
    stored_blob: str | None
    # How many leading columns of the rows are the model's own.
    width: int
    # False where the labels may have been picked.
    exchangeable: bool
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
    choices: RefitOptions,
    receipt: Receipt | None = None,
    exchangeable: bool = True,
    inherit: bool = True,
) -> Job:
    """Without `inherit`, the choices say everything, as for a new model."""
    if job_id := service.registry.outcome(receipt):
        return service.queue.get(job_id)
    service.queue.require_room()
    blobs, draft = service.registry.blobs, Draft()
    found = find_base(service.registry, name, selector, inherit)
    base = found.version.record if found.version else None
    training = resolve_training(choices, base, found.predecessor)
    options = resolve_options(choices, found.predecessor, training.method)
    if column := choices.group_column or (None if choices.ungrouped else training.group_column):
        source.take_groups_from(column)
    template_blob = None
    if training.recipe:
        check_recipe(training.recipe, service.settings)
    elif base:
        template_blob = _template_blob(blobs, draft, base.box)

    earlier = stored_calibration(found.version) if choices.mode == "append" else None
    schema, warnings = _choose_columns(source, base, choices, training)
    width = len(schema.columns)
    if options.group_by is not None:
        known = found.predecessor.schema if found.predecessor else None
        schema = with_column(schema, options.group_by, source, known)
    schema = with_usual_names(schema, source, base.schema if base else None)
    reading = source.read(schema, base.box.classes if base else (), new_classes=True)
    _check_groups(reading, choices, training)
    rows = all_rows = labelled_rows(reading, options)
    if earlier:
        stored = LabelledRows.unpack(blobs.read(earlier.rows_blob))
        all_rows = append_rows(stored, rows)
        exchangeable &= not earlier.picked_labels
        if base and not stored.trained.any():
            warnings.append(_training_rows_not_stored(len(stored)))
    group_column = reading.group_column or training.group_column
    training = replace(training, grouped=bool(all_rows.groups), group_column=group_column)
    _, n_models = draw_folds(all_rows, training, options, service.settings)
    warnings += _set_aside(options, training)
    if base:
        warnings += _changes(base.box, Schema(schema.columns[:width]), all_rows)

    plan = Plan(
        options=options,
        training=training,
        name=training.recipe.name if training.recipe else base.box.name if base else None,
        template_blob=template_blob,
        rows_blob=draft.add(rows.pack()),
        stored_blob=earlier.rows_blob if earlier else None,
        width=width,
        exchangeable=exchangeable,
        base_version=found.version.number if found.version else None,
        follows_live=found.follows_live,
        activate=choices.activate,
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


def _template_blob(blobs: Blobs, draft: Draft, box: BoxRecord) -> str:
    if box.template_blob:
        return box.template_blob
    if not box.parts:
        raise NotRefittable(
            f"A {box.kind} model runs elsewhere, so the service cannot fit it again. Calibrate it "
            "instead, or name an `estimator` to train on these rows."
        )
    from coverset.blackbox.sklearn.training.templates import template_of

    return draft.add(template_of(read_files(blobs, box.parts[0].skops_blob)[0]))


def _choose_columns(
    source: Source, base: VersionRecord | None, choices: RefitOptions, training: Training
) -> tuple[Schema, list[ResultWarning]]:
    """The base's columns stay, since callers rely on them, unless a new estimator starts over."""
    removed = choices.exclude or []
    if base is None:
        return source.infer_schema(removed)
    if choices.starts_over:
        # A column of groups is no feature, even where the groups now come another way.
        unused = [*training.exclude, *filter(None, [training.group_column])]
        schema, warnings = source.infer_schema(removed, base.schema, unused, training.ignored)
        return without_non_features(schema, len(schema.columns)), warnings
    schema = base.box.schema
    gone_already = base.training.exclude if base.training else ()
    removed = [name for name in removed if name not in gone_already]
    if removed and training.recipe is None:
        raise InvalidInput(
            f"An uploaded model chooses its own columns, so {quote(removed[0])} cannot be "
            "excluded. Upload a model without it, or name an `estimator`."
        )
    if removed:
        # This checks the names, and binds rows without any in the base's order.
        source.infer_schema(removed, base.schema, gone_already)
    # A category that the old models refuse is one that the new ones learn.
    kept = [replace(c, takes_unseen=True) for c in schema.columns if c.name not in removed]
    return replace(schema, columns=tuple(kept)), []


def _check_groups(reading: Reading, choices: RefitOptions, training: Training) -> None:
    if choices.ungrouped:
        if reading.groups or choices.group_column:
            raise InvalidInput("`ungrouped` is for rows without `groups` or a `group_column`.")
    elif reading.groups is None and choices.group_column:
        raise InvalidInput(f"`group_column` is {quote(choices.group_column)}, which is no column.")
    elif reading.groups is None and training.grouped:
        where = f" from the column {quote(training.group_column)}" if training.group_column else ""
        raise InvalidInput(
            f"The last refit had groups{where}, and these rows have none, so the sets could be too "
            "small. Send `groups` or `group_column`. If no rows belong together, set `ungrouped`."
        )


def _set_aside(options: Spec, training: Training) -> list[ResultWarning]:
    if not options.set_aside:
        return []
    message = (
        f"{training.method} cannot honour {quote_some(list(options.set_aside))}, which will apply "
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
    warnings = []
    if schema.names != old.schema.names:
        message = f"The columns are now {quote_some(schema.names, 30)}. Callers must send these."
        warnings.append(ResultWarning("columns_changed", message))
    present = np.bincount(rows.labels, minlength=len(rows.classes)) > 0
    if added := rows.classes[len(old.classes) :]:
        warnings.append(ResultWarning("classes_changed", f"New labels: {quote_some(added)}."))
    if gone := [label for label, kept in zip(rows.classes, present, strict=True) if not kept]:
        message = f"No row has the label {quote_some(gone)}, so no set will hold it."
        warnings.append(ResultWarning("classes_changed", message))
    return warnings


def _bundles(rows: LabelledRows) -> Ints | None:
    """What must share a fold: the rows of a group, and the copies of a row."""
    table = rounded(rows.table)
    features = table.values[:, [column.feature for column in table.schema.columns]]
    copies = bundle_copies(features, feature_hashes(table).view(np.int64), rows.labels)
    if not rows.groups:
        return copies
    codes: dict[str | int, int] = {}
    keys = (row if group is None else group for row, group in enumerate(rows.groups))
    groups = np.array([codes.setdefault(key, len(codes)) for key in keys])
    if copies is None:
        return groups
    joined = join_bundles(groups, copies)
    # A few rows that repeat by nature can chain all the groups together.
    return joined if 4 * joined.max() >= groups.max() else groups


def draw_folds(
    rows: LabelledRows, training: Training, options: Spec, limits: Limits
) -> tuple[Ints, int]:
    """Each row's fold, and the number of models. Model k learns from all folds but k."""
    if len(np.unique(rows.labels)) < 2:
        only = quote(rows.classes[rows.labels[0]])
        raise InvalidInput(f"Every row has the label {only}. A classifier needs at least two.")
    limits.enforce("max_cells", len(rows) * len(rows.classes), "probabilities")
    groups = _bundles(rows)
    units = len(rows) if groups is None else int(groups.max()) + 1
    what = "groups" if rows.groups else "rows" if groups is None else "distinct rows"
    if training.method == "cv_plus":
        limits.enforce("max_folds", n_folds := training.folds, "folds")
    elif training.method == "split":
        n_folds = 2
    else:
        limits.enforce("max_jackknife_rows", units, f"{what} for {training.method}")
        n_folds = max(units, 2)
    if training.method != "split":
        require_rows(len(rows), options)
    if units < n_folds:
        raise TooFewRows(
            f"{n_folds} folds need at least {n_folds} {what}, and there are {units}. "
            "Send more, or lower `folds`."
        )
    folds = assign_folds(len(rows), n_folds, options.seed, groups)
    if training.method != "split":
        return folds, n_folds
    require_rows(int((folds == 0).sum()), options, "rows in the half that split holds out")
    return folds, 1
