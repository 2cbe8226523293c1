"""Adding black boxes, and pointing aliases at versions."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal

from coverset.blackbox.kinds import (
    PROBE_ROWS,
    confirm_unchanged,
    draft_part,
    draft_probe,
    open_engine,
    open_remote,
)
from coverset.blackbox.sklearn.upload.sandbox import Inspected
from coverset.errors import InvalidInput, RemoteFailed, quote
from coverset.registry.idempotency import Receipt
from coverset.registry.records import BoxRecord, Version, VersionRecord
from coverset.service.activation import activation
from coverset.service.calibrate import calibrate_box, made_before, read_upload
from coverset.service.context import Service
from coverset.service.lineage import base_of_upload
from coverset.service.options import ActivationOptions, carried_training
from coverset.service.remote import RemoteColumn, RemoteOptions, declare
from coverset.settings import Limits
from coverset.storage.blobs import Draft
from coverset.tables.schema import Column, Label, Schema, spell
from coverset.tables.source import Source


def check_classes(classes: Sequence[Label], limits: Limits) -> None:
    limits.enforce("max_classes", len(classes), "classes")
    if len(classes) < 2:
        raise InvalidInput("A classifier needs at least two classes.")
    spelling, count = Counter(map(spell, classes)).most_common(1)[0]
    if count > 1:
        raise InvalidInput(f"Two classes are both spelt {quote(spelling)}. Name each one once.")
    if any(not spell(label).strip() for label in classes):
        raise InvalidInput("A class has an empty name, which a file could not hold. Name it.")


def register_precomputed(
    service: Service,
    name: str,
    kind: Literal["probabilities", "logits"],
    classes: Sequence[Label],
    receipt: Receipt | None = None,
) -> Version:
    check_classes(classes, service.settings)
    schema = Schema(tuple(Column(spell(label), takes_missing=False) for label in classes))
    record = VersionRecord(BoxRecord(kind, schema, tuple(classes)))
    return service.registry.publish(name, record, Draft(), activate=False, receipt=receipt)


def register_remote(
    service: Service,
    name: str,
    remote: RemoteOptions,
    columns: list[str | RemoteColumn] | int,
    classes: Sequence[Label],
    receipt: Receipt | None = None,
) -> Version:
    """It is first called when it is calibrated, as only then are there rows to send."""
    check_classes(classes, service.settings)
    endpoint, schema = declare(remote, columns, service.settings)
    box = BoxRecord("remote", schema, tuple(classes), remote=endpoint)
    try:
        open_remote(box, service.settings)
    except RemoteFailed as refusal:
        raise InvalidInput(refusal.detail) from None
    record = VersionRecord(box)
    return service.registry.publish(name, record, Draft(), activate=False, receipt=receipt)


def register_model(
    service: Service,
    name: str,
    inspect: Callable[[], Inspected],
    source: Source | None,
    choices: ActivationOptions,
    receipt: Receipt | None = None,
    inherit: bool = True,
) -> Version:
    """Add a fitted scikit-learn model, calibrated on `source` if there is one."""
    if made := made_before(service, receipt):
        return made
    base = base_of_upload(service.registry, name)
    predecessor = base.predecessor if inherit else None
    model, draft = inspect(), Draft()
    check_classes(model.classes, service.settings)
    part = draft_part(draft, [model.member])
    record = VersionRecord(
        BoxRecord("sklearn", model.schema, model.classes, model.name, parts=(part,))
    )
    box = open_engine(record.box, [model.member.program or model.member.skops])
    probe_rows = model.sample.take(slice(PROBE_ROWS))
    probe = draft_probe(draft, probe_rows, box.probabilities(probe_rows))
    record = VersionRecord(
        replace(record.box, probe_blob=probe), training=carried_training(predecessor, record.box)
    )
    if source is None:
        return service.registry.publish(name, record, draft, activate=False, receipt=receipt)
    upload = read_upload(record, predecessor, source, choices)
    reading, rows = upload.reading, upload.rows
    calibrated = calibrate_box(
        service, draft, record.box, box, rows, reading.locate, upload.options
    )
    warnings = (*reading.warnings, *calibrated.warnings)
    record = replace(record, calibration=calibrated.record, warnings=warnings)
    activate = activation(service, name, choices.activate, base.live_moved_at, record, rows)
    return service.registry.publish(name, record, draft, activate=activate, receipt=receipt)


def move_alias(service: Service, name: str, alias: str, number: int) -> Version:
    version = service.registry.version(name, str(number))
    # One that cannot be loaded must not take over from one that serves.
    loaded = service.cache.load(version.uid)
    if version.record.box.remote:
        confirm_unchanged(loaded.box)
    service.registry.set_alias(alias, version)
    return version
