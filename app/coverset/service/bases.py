"""The version that a calibration or refit starts from."""

from dataclasses import dataclass

from coverset.errors import AmbiguousVersion, InvalidInput
from coverset.registry import catalog
from coverset.registry.catalog import LIVE
from coverset.registry.records import CalibrationRecord, Model, Version
from coverset.registry.registry import Registry


@dataclass(frozen=True)
class Base:
    # None where the model has no version yet.
    version: Version | None
    # Whether it was asked for as `live`, or by default, and so means whichever is live.
    follows_live: bool
    live_moved_at: int


def find_base(registry: Registry, name: str, selector: str | None, inherit: bool = True) -> Base:
    with registry.database.read() as connection:
        # Read first: a move after it then shows as a conflict, never as a stale base.
        moved_at = catalog.live_moved_at(connection, name)
        if not inherit:
            return Base(None, False, moved_at)
        if selector is not None:
            return Base(catalog.get_version(connection, name, selector), selector == LIVE, moved_at)
        models = catalog.list_models(connection, name)
    return Base(_default_base(models[0]) if models else None, True, moved_at)


def _default_base(model: Model) -> Version | None:
    by_number = {version.number: version for version in model.versions}
    if LIVE not in model.aliases:
        return model.versions[-1] if model.versions else None
    live = by_number[model.aliases[LIVE]]
    used = {version.record.base_version for version in model.versions}
    for upload in reversed(model.versions):
        never_calibrated = upload.record.calibration is None and upload.number not in used
        if upload.number > live.number and never_calibrated:
            raise AmbiguousVersion(
                f"Version {upload.number} was uploaded after the live version {live.number} and "
                f"was never calibrated. Say which one to start from: ?version={upload.number} "
                f"or ?version={live.number}."
            )
    return live


def stored_calibration(base: Version | None) -> CalibrationRecord:
    """The calibration to append to."""
    if base is None or base.record.calibration is None:
        whose = f"in {base}" if base else "in a new model"
        raise InvalidInput(f"There are no stored rows {whose} to append to. Use mode replace.")
    return base.record.calibration
