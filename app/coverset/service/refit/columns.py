"""The columns that a refit learns from."""

from dataclasses import replace

import numpy as np

from coverset.errors import InvalidInput, ResultWarning, quote, quote_some
from coverset.registry.records import Training, VersionRecord
from coverset.service.options import RefitOptions
from coverset.service.rows import without_non_features
from coverset.storage.packing import LabelledRows
from coverset.tables.read.binding import name_key
from coverset.tables.schema import Column, Schema
from coverset.tables.slips import find_slips
from coverset.tables.source import Source

_MOST_SLIPS = 10


def choose_columns(
    source: Source, base: VersionRecord | None, options: RefitOptions, training: Training
) -> tuple[Schema, list[ResultWarning]]:
    """The base's columns stay, since callers rely on them, unless a new estimator starts over."""
    if base is not None and not options.starts_over:
        return _keep_columns(source, base, options, training), []
    # A column of groups or weights is no feature, even where those now come another way.
    unused = [*training.exclude, *filter(None, [training.group_column, training.weight_column])]
    schema, warnings = source.infer_schema(
        options.exclude or [],
        base.schema if base else None,
        unused,
        training.ignored,
        training.column_kinds,
    )
    schema = without_non_features(schema, len(schema.columns))
    for name in options.column_kinds or ():
        _stated_column(schema, name)
    return schema, warnings


def _keep_columns(
    source: Source, base: VersionRecord, options: RefitOptions, training: Training
) -> Schema:
    schema = base.box.schema
    gone_already = base.training.exclude if base.training else ()
    removed = [name for name in options.exclude or () if name not in gone_already]
    weights = _find(schema, training.weight_column) if training.weight_column else None
    if weights and weights.kind != "ignored":
        removed.append(weights.name)
    if removed and training.recipe is None:
        raise InvalidInput(
            f"An uploaded model chooses its own columns, so {quote(removed[0])} cannot be "
            "left out of them. Upload a model without it, or name an `estimator`."
        )
    changed = {
        name: kind
        for name, kind in (options.column_kinds or {}).items()
        if name in removed or (column := _find(schema, name)) is None or column.kind != kind
    }
    if changed and training.recipe is None:
        raise InvalidInput(
            f"An uploaded model reads {quote(next(iter(changed)))} in its own way. "
            "Leave it out of `column_kinds`, or name an `estimator`.",
            field="column_kinds",
        )
    # A category that the old models refuse is one that the new ones learn.
    kept = {c.name: replace(c, takes_unseen=True) for c in schema.columns if c.name not in removed}
    if removed or changed:
        # This checks the names, and binds rows without any in the base's order.
        inferred, _ = source.infer_schema(removed, base.schema, gone_already, kinds=changed)
        kept |= {c.name: c for c in (_stated_column(inferred, name) for name in changed)}
    return replace(schema, columns=tuple(kept.values()))


def _find(schema: Schema, name: str) -> Column | None:
    if name in schema.positions:
        return schema.columns[schema.positions[name]]
    return next((c for c in schema.columns if name_key(c.name) == name_key(name)), None)


def _stated_column(schema: Schema, name: str) -> Column:
    if (column := _find(schema, name)) is None or column.kind == "ignored":
        raise InvalidInput(
            f"`column_kinds` names {quote(name)}, which is not in the rows, is excluded, or holds "
            f"labels, groups or weights. The other columns are {quote_some(schema.names)}.",
            field="column_kinds",
        )
    return column


def report_changes(old: Schema, new: Schema) -> list[ResultWarning]:
    """What callers of the base version would be surprised by."""
    messages = []
    if new.names != old.names:
        messages.append(
            f"The columns are now {quote_some(new.names, 30)}. Callers must send these."
        )
    pairs = [
        (old.columns[old.positions[c.name]], c) for c in new.columns if c.name in old.positions
    ]
    if changed := [
        now.name
        for then, now in pairs
        if now.kind not in (then.kind, "ignored")
        or (then.unit and now.unit != then.unit)
        or (then.date_order and now.date_order != then.date_order)
    ]:
        messages.append(
            f"{quote_some(changed, 30)} changed in kind, unit or order of day and month. "
            "Callers must send them as these rows have them."
        )
    return [ResultWarning("columns_changed", message) for message in messages]


def report_slips(rows: LabelledRows) -> list[ResultWarning]:
    labels = np.bincount(rows.labels, minlength=len(rows.classes)).tolist()
    counted = zip(rows.classes, labels, strict=True)
    warnings = _slips({label: n for label, n in counted if isinstance(label, str)}, None)
    for position, column in enumerate(rows.table.schema.columns):
        if column.kind == "category":
            cells, levels = rows.table.values[:, position], rows.table.levels(position)
            counts = np.bincount(cells[~np.isnan(cells)].astype(np.int64), minlength=len(levels))
            warnings += _slips(dict(zip(map(str, levels), counts, strict=True)), column.name)
    return warnings


def _slips(counts: dict[str, int], column: str | None) -> list[ResultWarning]:
    if not (slips := list(find_slips(counts).items())):
        return []
    found = ", ".join(
        f"{quote(rare)} ({counts[rare]}) beside {quote(usual)} ({counts[usual]:,})"
        for rare, usual in slips[:_MOST_SLIPS]
    )
    message = (
        f"{'The labels hold' if column is None else f'Column {quote(column)} holds'} {found}. "
        "They are kept apart. If the rare spelling is a slip, correct it and refit."
    )
    if column is None:
        return [ResultWarning("similar_values", message)]
    return [ResultWarning("similar_values", message, {"column": column})]
