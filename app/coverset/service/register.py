"""Adding black boxes, and pointing aliases at versions."""

from collections.abc import Sequence
from dataclasses import replace

from coverset.blackbox.declaration import Declaration, check_classes
from coverset.blackbox.kinds import KINDS, admit_upload
from coverset.registry.idempotency import Receipt
from coverset.registry.records import Version, VersionRecord
from coverset.service.activation import activation
from coverset.service.calibrate import calibrate_engine, read_upload
from coverset.service.context import Service
from coverset.service.lineage import base_of_upload
from coverset.service.options import ActivationOptions, carried_training
from coverset.service.target import Reweighing
from coverset.storage.blobs import Draft
from coverset.tables.schema import Label
from coverset.tables.source import Source


def register_declared(
    service: Service, name: str, declaration: Declaration, receipt: Receipt | None = None
) -> Version:
    """Add a black box that runs elsewhere."""
    check_classes(declaration.classes, service.settings)
    record = VersionRecord(KINDS[declaration.kind].declare(declaration, service.settings))
    return service.registry.publish(name, record, Draft(), activate=False, receipt=receipt)


def register_model(
    service: Service,
    name: str,
    model: bytes,
    classes: Sequence[Label] | None,
    source: Source | None,
    options: ActivationOptions,
    receipt: Receipt | None = None,
    inherit: bool = True,
    reweighing: Reweighing | None = None,
) -> Version:
    """Add the fitted model in a file. Calibrate it on `source`, if any."""
    base, draft = base_of_upload(service.registry, name), Draft()
    predecessor = base.predecessor if inherit else None
    if classes is not None:
        check_classes(classes, service.settings)
    box, engine = admit_upload(model, classes, draft, service.settings)
    check_classes(box.classes, service.settings)
    record = VersionRecord(box, training=carried_training(predecessor, box))
    if source is None:
        return service.registry.publish(name, record, draft, activate=False, receipt=receipt)
    upload = read_upload(record, predecessor, source, options).reweighed(
        service, record, reweighing
    )
    record, locate = replace(record, box=upload.box), upload.reading.locate
    record, _ = calibrate_engine(record, draft, service.settings, engine, upload, locate)
    activate = activation(service, name, options.activate, base.live_moved_at, record, upload.rows)
    return service.registry.publish(name, record, draft, activate=activate, receipt=receipt)


def move_alias(service: Service, name: str, alias: str, number: int) -> Version:
    version = service.registry.version(name, str(number))
    # One that cannot serve must not take over from one that does.
    service.cache.load(version.uid).confirm()
    service.registry.set_alias(alias, version)
    return version
