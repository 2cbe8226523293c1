"""Calibrating a version's black box on labelled rows."""

from dataclasses import dataclass

import numpy as np

from coverset.blackbox.base import BlackBox
from coverset.errors import NotFound, RowsSeenInTraining
from coverset.registry.blobs import Draft
from coverset.registry.boxes import confirm_unchanged
from coverset.registry.packing import LabelledRows
from coverset.registry.receipts import Receipt
from coverset.registry.records import Options, Version, VersionRecord
from coverset.registry.registry import LiveMoved
from coverset.service.bases import Base, find_base, stored_calibration
from coverset.service.calibration import Calibrated, calibrate_rows, require_rows
from coverset.service.choices import CalibrationChoices, VersionChoices, resolve_options
from coverset.service.context import Service
from coverset.service.remote import with_new_probe
from coverset.service.rows import (
    append_rows,
    labelled_rows,
    refuse_training_rows,
    row_hashes,
    with_column,
    with_usual_names,
)
from coverset.service.scoring import Locator, mean_probabilities
from coverset.tables.source import Reading, Source


@dataclass(frozen=True)
class Upload:
    """Labelled rows, read for one black box, and the options to calibrate it with."""

    options: Options
    reading: Reading
    rows: LabelledRows


def read_upload(base: VersionRecord, source: Source, choices: CalibrationChoices) -> Upload:
    options = resolve_options(choices, base, "split")
    schema = base.box.schema
    if options.group_by is not None:
        schema = with_column(schema, options.group_by, source, base.schema)
    reading = source.read(with_usual_names(schema, source, base.schema), base.box.classes)
    return Upload(options, reading, labelled_rows(reading, options))


def calibrate_box(
    service: Service,
    draft: Draft,
    box: BlackBox,
    rows: LabelledRows,
    locate: Locator,
    options: Options,
    exchangeable: bool = True,
) -> Calibrated:
    require_rows(len(rows), options)
    n_classes = len(rows.classes)
    service.settings.enforce("max_cells", len(rows) * n_classes, "probabilities")
    probabilities = mean_probabilities(box, rows.table, n_classes, locate)
    return calibrate_rows(
        draft, service.settings, rows, probabilities, options, exchangeable=exchangeable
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
    refuse_training_rows(blobs, base, row_hashes(rows.table, rows.labels))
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
        exchangeable &= earlier.exchangeable

    def locate(row: int) -> str:
        return "a stored row" if row < n_stored else upload.reading.locate(row - n_stored)

    box = base.record.box
    # An append keeps the old probe: a new remote model may have been trained on the stored rows.
    if box.remote and not append:
        box, engine = with_new_probe(service.settings, draft, box, rows.table, locate)
    else:
        engine = service.cache.load(base.uid).box
    calibrated = calibrate_box(service, draft, engine, rows, locate, upload.options, exchangeable)
    if box.remote:
        confirm_unchanged(engine)
    record = VersionRecord(
        box=box,
        calibration=calibrated.record,
        training=base.record.training,
        base_version=base.number,
        origin=base.origin,
        appended=append,
        warnings=(*upload.reading.notices, *calibrated.notices),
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
    choices: VersionChoices,
    receipt: Receipt | None = None,
    exchangeable: bool = True,
) -> Version:
    append = choices.mode == "append"
    while True:
        if made := made_before(service, receipt):
            return made
        base, version = existing_base(service, name, selector)
        # Again, so that a base made by this request's twin cannot pass unseen.
        if made := made_before(service, receipt):
            return made
        draft = Draft()
        upload = read_upload(version.record, source, choices)
        record, _ = candidate(service, draft, version, upload, append, exchangeable)
        # Otherwise, of two appends at once, the later would drop the rows of the earlier.
        must_follow = append and base.follows_live and choices.activate
        try:
            return service.registry.publish(
                name,
                record,
                draft,
                activate=choices.activate,
                receipt=receipt,
                base=version,
                live_moved_at=base.live_moved_at if must_follow else None,
            )
        except LiveMoved:
            continue
