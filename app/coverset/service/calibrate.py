"""Calibrating a version's black box on labelled rows."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from coverset.blackbox.base import BlackBox
from coverset.blackbox.kinds import confirm_unchanged
from coverset.errors import NotFound, RowsSeenInTraining
from coverset.registry.idempotency import Receipt
from coverset.registry.records import BoxRecord, Spec, Version, VersionRecord
from coverset.registry.registry import LiveMoved
from coverset.service.activation import activation
from coverset.service.calibration import Calibrated, calibrate_rows, require_rows
from coverset.service.context import Service
from coverset.service.lineage import Base, after_appends, find_base, stored_calibration
from coverset.service.options import CalibrationOptions, VersionOptions, resolve_options
from coverset.service.remote import with_new_probe
from coverset.service.rows import (
    append_rows,
    labelled_rows,
    refuse_training_rows,
    with_column,
    with_usual_names,
)
from coverset.serving.scoring import Locator, mean_probabilities
from coverset.storage.blobs import Draft
from coverset.storage.packing import LabelledRows
from coverset.tables.source import Reading, Source


@dataclass(frozen=True)
class Upload:
    """Labelled rows, read for one black box, and the options to calibrate it with."""

    options: Spec
    reading: Reading
    rows: LabelledRows


def read_upload(
    base: VersionRecord,
    predecessor: VersionRecord | None,
    source: Source,
    choices: CalibrationOptions,
) -> Upload:
    options = resolve_options(choices, predecessor, "split")
    schema = base.box.schema
    if options.group_by is not None:
        schema = with_column(schema, options.group_by, source, (predecessor or base).schema)
    reading = source.read(with_usual_names(schema, source, base.schema), base.box.classes)
    return Upload(options, reading, labelled_rows(reading, options))


def calibrate_box(
    service: Service,
    draft: Draft,
    box: BoxRecord,
    engine: BlackBox,
    rows: LabelledRows,
    locate: Locator,
    options: Spec,
    picked_labels: bool = False,
) -> Calibrated:
    require_rows(len(rows), options)
    n_classes = len(rows.classes)
    service.settings.enforce("max_cells", len(rows) * n_classes, "probabilities")
    logits = box.gives_logits and options.temperature is not None
    outputs = mean_probabilities(engine, rows.table, n_classes, locate, logits=logits)
    return calibrate_rows(
        draft, service.settings, rows, outputs, options, logits=logits, picked_labels=picked_labels
    )


def existing_base(service: Service, name: str, selector: str | None) -> tuple[Base, Version]:
    base = find_base(service.registry, name, selector)
    if base.version is None:
        raise NotFound(f"Model {name!r} has no version to calibrate. Upload one, or refit it.")
    return base, base.version


def candidate(
    service: Service, draft: Draft, base: Version, upload: Upload, append: bool, exchangeable: bool
) -> tuple[VersionRecord, Calibrated]:
    """The version that calibrating `base` on the upload makes."""
    blobs, rows, n_stored = service.registry.blobs, upload.rows, 0
    refuse_training_rows(blobs, base, rows.table, rows.labels)
    if append:
        earlier = stored_calibration(base)
        stored = LabelledRows.unpack(blobs.read(earlier.rows_blob))
        if stored.trained.all():
            raise RowsSeenInTraining(
                f"All the rows stored in {base} trained its models, so a calibration cannot "
                "append to them. Calibrate with mode replace, or refit with mode append."
            )
        if stored.trained.any():
            stored = stored.take(np.flatnonzero(~stored.trained))
        rows, n_stored = append_rows(stored, rows), len(stored)
        exchangeable &= not earlier.picked_labels

    def locate(row: int) -> str:
        return "a stored row" if row < n_stored else upload.reading.locate(row - n_stored)

    box = base.record.box
    # An append keeps the old probe: a new remote model may have been trained on the stored rows.
    if box.remote and not append:
        box, engine = with_new_probe(service.settings, draft, box, rows.table, locate)
    else:
        engine = service.cache.load(base.uid).box
    calibrated = calibrate_box(
        service, draft, box, engine, rows, locate, upload.options, not exchangeable
    )
    if box.remote:
        confirm_unchanged(engine)
    record = VersionRecord(
        box=box,
        calibration=calibrated.record,
        training=base.record.training,
        base_version=base.number,
        origin=base.origin,
        appended=append,
        warnings=(*upload.reading.warnings, *calibrated.warnings),
    )
    return record, calibrated


def made_before(service: Service, receipt: Receipt | None) -> Version | None:
    number = service.registry.outcome(receipt)
    return service.registry.version(receipt.model, number) if receipt and number else None


def calibrate(
    service: Service,
    name: str,
    selector: str | None,
    source: Source,
    choices: VersionOptions,
    receipt: Receipt | None = None,
    exchangeable: bool = True,
) -> Version:
    if made := made_before(service, receipt):
        return made
    base, version = existing_base(service, name, selector)
    append = choices.mode == "append"
    while True:
        # Again, so that a base made by a retry of this very request cannot pass unseen.
        if made := made_before(service, receipt):
            return made
        draft = Draft()
        upload = read_upload(version.record, base.predecessor, source, choices)
        record, _ = candidate(service, draft, version, upload, append, exchangeable)
        activate = activation(
            service, name, choices.activate, base.live_moved_at, record, upload.rows
        )
        publish = partial(
            service.registry.publish,
            *(name, record, draft),
            activate=activate,
            receipt=receipt,
            base=version,
        )
        if not (append and base.follows_live and activate):
            return publish()
        try:
            return publish(live_moved_at=base.live_moved_at)
        except LiveMoved:
            # Otherwise, of two appends at once, the later would drop the rows of the earlier.
            newer = after_appends(service.registry, name, version.number, refits_only=False)
        if newer is None or newer.version is None:
            return publish()
        base, version = newer, newer.version
