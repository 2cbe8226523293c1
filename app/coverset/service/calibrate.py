"""Calibrating a black box on labelled rows."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Unpack

import numpy as np

from coverset.arrays import Floats
from coverset.blackbox.base import BlackBox, Locator
from coverset.blackbox.kinds import KINDS
from coverset.blackbox.outputs.unlisted import true_labels_unlisted
from coverset.blackbox.record import BoxRecord
from coverset.conformal import CalibrationSpec, Calibrator
from coverset.conformal.alternatives import needlessly_large
from coverset.conformal.fitting import FitArguments, check_shift, require_rows
from coverset.conformal.randomization import complete_draws
from coverset.conformal.weighting import effective_rows
from coverset.errors import NotFound, RowsSeenInTraining
from coverset.registry.idempotency import Receipt
from coverset.registry.records import CalibrationRecord, Version, VersionRecord
from coverset.registry.registry import LiveMoved
from coverset.service.activation import activation
from coverset.service.context import Service
from coverset.service.lineage import Base, after_appends, find_base, stored_calibration
from coverset.service.options import CalibrationOptions, VersionOptions, resolve_spec
from coverset.service.rows import append_rows, labelled_rows, with_column, with_usual_names
from coverset.service.seen_rows import pack_hashes, refuse_training_rows
from coverset.service.target import Reweighing, TargetRows
from coverset.serving.scoring import features_of, groups_of, mean_outputs
from coverset.settings import Limits
from coverset.storage.blobs import Draft
from coverset.storage.packing import Arrays, LabelledRows, pack
from coverset.tables.source import Reading, Source


@dataclass(frozen=True)
class Upload:
    """Labelled rows, read for one black box, and the spec to calibrate it by."""

    box: BoxRecord
    spec: CalibrationSpec
    reading: Reading
    rows: LabelledRows
    picked_labels: bool = False
    target: TargetRows | None = None
    level: float | None = None

    def reweighed(
        self, service: Service, base: VersionRecord | Version, asked: Reweighing | None
    ) -> "Upload":
        if asked is None:
            return self
        check_shift(self.spec, asked.shift)
        return replace(self, target=asked.read(service, base, self.rows.table.schema))


def read_upload(
    base: VersionRecord,
    predecessor: VersionRecord | None,
    source: Source,
    options: CalibrationOptions,
    picked_labels: bool = False,
) -> Upload:
    box = base.box
    if base.calibration is None:
        box = replace(box, schema=KINDS[box.kind].first_schema(box, source))
    spec, schema = resolve_spec(options, predecessor), box.schema
    if spec.group_by is not None:
        schema = with_column(schema, spec.group_by, source, (predecessor or base).schema)
    schema = with_usual_names(schema, source, base.schema)
    reading = KINDS[base.box.kind].read(source, schema, base.box.classes)
    if reading.unlisted is not None:
        groups = groups_of(reading.table, spec.group_by).codes if spec.group_by else None
        strata = reading.labels if spec.scope in ("label", "label_max") else groups
        reading.warnings += true_labels_unlisted(reading, spec.alpha, strata)
    return Upload(box, spec, reading, labelled_rows(reading, spec), picked_labels)


def with_calibration(
    record: VersionRecord,
    draft: Draft,
    limits: Limits,
    spec: CalibrationSpec,
    rows: LabelledRows,
    outputs: Floats,
    picked_labels: bool,
    target_sample: Arrays | None = None,
    **arguments: Unpack[FitArguments],
) -> tuple[VersionRecord, Calibrator]:
    """`outputs` has a row for each of `rows`; for split, for each that was not trained on."""
    method, is_fresh = arguments.get("method", "split"), spec.randomization == "fresh"
    draws = complete_draws(rows.u, spec.seed) if is_fresh else np.full(len(rows), np.nan)
    held = rows = replace(rows, u=draws)
    if method == "split" and rows.trained.any():
        held = rows.take(np.flatnonzero(~rows.trained))
    if spec.group_by is not None:
        arguments["groups"] = groups = groups_of(held.table, spec.group_by)
        limits.enforce("max_classes", len(groups.names), "groups")
    arguments |= {
        "u": held.u if is_fresh else None,
        "features": features_of(held.table),
        "classes": rows.classes,
        "exchangeable": not picked_labels and not rows.groups,
    }
    calibrator = spec.for_method(method).fit(outputs, held.labels, **arguments)
    # What monitoring expects, where that is not what the rows themselves show.
    expected = dict(target_sample or {})
    if (weights := calibrator.row_weights) is not None:
        counts = np.bincount(held.labels, weights / weights.sum(), len(rows.classes))
        expected["class_counts"] = np.ceil(counts * effective_rows(weights)).astype(np.int64)
    calibration = CalibrationRecord(
        **vars(calibrator.fit),
        options=spec,
        schema=rows.table.schema,
        picked_labels=picked_labels,
        scores_blob=draft.add(pack(**calibrator.arrays, **expected)),
        rows_blob=draft.add(rows.pack()),
        hashes_blob=draft.add(pack_hashes(held.table, held.labels)),
    )
    warnings = (
        *record.warnings,
        *calibrator.warnings,
        *needlessly_large(calibrator, outputs, held.labels),
    )
    return replace(record, calibration=calibration, warnings=warnings), calibrator


def calibrate_engine(
    record: VersionRecord,
    draft: Draft,
    limits: Limits,
    engine: BlackBox,
    upload: Upload,
    locate: Locator,
) -> tuple[VersionRecord, Calibrator]:
    """`engine` runs the black box of `record`."""
    spec, rows, kind = upload.spec, upload.rows, KINDS[record.box.kind]
    require_rows(spec, len(rows))
    limits.enforce("max_cells", len(rows) * len(rows.classes), "probabilities")
    logits = kind.gives_logits(record.box) and (
        spec.temperature is not None or spec.score == "auto"
    )
    outputs = mean_outputs(engine, rows.table, len(rows.classes), locate, logits=logits)
    arguments = FitArguments(logits=logits, level=upload.level)
    sample, warnings = None, upload.reading.warnings
    if (target := upload.target) is not None:
        arguments["target"] = target.scored(engine, rows.table, len(rows.classes), logits)
        sample, warnings = target.sample(spec.seed), [*warnings, *target.warnings]
    kind.confirm(engine)
    record = replace(record, warnings=tuple(warnings))
    return with_calibration(
        record, draft, limits, spec, rows, outputs, upload.picked_labels, sample, **arguments
    )


def existing_base(service: Service, name: str, selector: str | None) -> tuple[Base, Version]:
    base = find_base(service.registry, name, selector)
    if base.version is None:
        raise NotFound(f"Model {name!r} has no version to calibrate. Upload one, or refit it.")
    return base, base.version


def candidate(
    service: Service, draft: Draft, base: Version, upload: Upload, append: bool
) -> tuple[VersionRecord, Calibrator, BlackBox]:
    """The version that calibrating `base` on the upload makes."""
    blobs, n_stored = service.registry.blobs, 0
    refuse_training_rows(blobs, base, upload.rows.table, upload.rows.labels)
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
        picked, n_stored = upload.picked_labels or earlier.picked_labels, len(stored)
        upload = replace(upload, rows=append_rows(stored, upload.rows), picked_labels=picked)

    def locate(row: int) -> str:
        return "a stored row" if row < n_stored else upload.reading.locate(row - n_stored)

    box, renewed = upload.box, None
    # An append needs the same model as before: a new one may have been trained on the stored rows.
    if not append:
        renewed = KINDS[box.kind].renew(box, upload.rows.table, locate, draft, service.settings)
    box, engine = renewed or (box, service.cache.load(base.uid).box)
    record = VersionRecord(
        box,
        training=base.record.training,
        base_version=base.number,
        origin=base.origin,
        appended=append,
    )
    return *calibrate_engine(record, draft, service.settings, engine, upload, locate), engine


def calibrate(
    service: Service,
    name: str,
    selector: str | None,
    source: Source,
    options: VersionOptions,
    receipt: Receipt | None = None,
    picked_labels: bool = False,
    reweighing: Reweighing | None = None,
) -> Version:
    base, version = existing_base(service, name, selector)
    append = options.mode == "append"
    while True:
        draft = Draft()
        upload = read_upload(version.record, base.predecessor, source, options, picked_labels)
        upload = upload.reweighed(service, version, reweighing)
        record, *_ = candidate(service, draft, version, upload, append)
        activate = activation(
            service, name, options.activate, base.live_moved_at, record, upload.rows
        )
        publish = partial(
            service.registry.publish, activate=activate, receipt=receipt, base=version
        )
        if not (append and base.follows_live and activate):
            return publish(name, record, draft)
        try:
            return publish(name, record, draft, live_moved_at=base.live_moved_at)
        except LiveMoved:
            # Otherwise, of two appends at once, the later would drop the rows of the earlier.
            newer = after_appends(service.registry, name, version.number, refits_only=False)
        if newer is None or newer.version is None:
            return publish(name, record, draft)
        base, version = newer, newer.version
