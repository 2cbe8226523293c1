"""The version that a calibration or refit starts from."""

from dataclasses import dataclass

from coverset.errors import AmbiguousVersion, InvalidInput
from coverset.registry import queries
from coverset.registry.queries import LIVE
from coverset.registry.records import CalibrationRecord, Model, Version, VersionRecord
from coverset.registry.registry import Registry


@dataclass(frozen=True)
class Base:
    # None where the model has no version yet.
    version: Version | None
    # Whether it was asked for as `live`, or by default, and so means whichever is live.
    follows_live: bool
    live_moved_at: int
    # The calibrated version whose options are inherited.
    predecessor: VersionRecord | None = None


def find_base(registry: Registry, name: str, selector: str | None, inherit: bool = True) -> Base:
    with registry.database.read() as connection:
        moved_at = queries.live_moved_at(connection, name)
        if not inherit:
            return Base(None, False, moved_at)
        models = queries.list_models(connection, name)
        if selector is not None:
            version: Version | None = queries.get_version(connection, name, selector)
        else:
            version = _default_base(models[0]) if models else None
    own = version.record if version and version.record.calibration else None
    return Base(version, selector in (None, LIVE), moved_at, own or _in_service(models))


def base_of_upload(registry: Registry, name: str) -> Base:
    with registry.database.read() as connection:
        moved_at = queries.live_moved_at(connection, name)
        return Base(None, False, moved_at, _in_service(queries.list_models(connection, name)))


def _in_service(models: list[Model]) -> VersionRecord | None:
    """The live version, else the newest calibrated one."""
    if not models:
        return None
    calibrated = {
        each.number: each.record for each in models[0].versions if each.record.calibration
    }
    return calibrated.get(models[0].aliases.get(LIVE, max(calibrated, default=0)))


def after_appends(registry: Registry, name: str, number: int, *, refits_only: bool) -> Base | None:
    """`live`, if appends alone led to it from that version. Building on it keeps their rows."""
    with registry.database.read() as connection:
        moved_at = queries.live_moved_at(connection, name)
        model = queries.get_model(connection, name)
    by_number = {version.number: version for version in model.versions}
    live = step = by_number.get(model.aliases.get(LIVE, 0))
    while step and step.record.appended and (step.record.refitted or not refits_only):
        if live and step.record.base_version == number:
            return Base(live, True, moved_at, live.record)
        step = by_number.get(step.record.base_version or 0)
    return None


def _default_base(model: Model) -> Version | None:
    by_number = {version.number: version for version in model.versions}
    if LIVE not in model.aliases:
        return model.versions[-1] if model.versions else None
    live = by_number[model.aliases[LIVE]]
    used = {version.record.base_version for version in model.versions}
    for upload in reversed(model.versions):
        never_calibrated = upload.record.calibration is None and upload.number not in used
        if upload.number > live.root and never_calibrated:
            raise AmbiguousVersion(
                f"Version {upload.number} was uploaded after the live version {live.root} and "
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
