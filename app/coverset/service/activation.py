"""Why a new version should not go live unasked. Calibrations, refits and uploads share the rule."""

from dataclasses import replace

import numpy as np

from coverset.arrays import Ints
from coverset.conformal.diagnostics.overlap import measure_overlap
from coverset.errors import (
    CoversetError,
    NotCalibrated,
    NotFound,
    RemoteFailed,
    ResultWarning,
    Unavailable,
)
from coverset.registry.queries import LIVE
from coverset.registry.records import CalibrationRecord, Version, VersionRecord
from coverset.registry.registry import Activation, IfHarmless
from coverset.service.context import Service
from coverset.service.seen_rows import seen_hashes
from coverset.serving.loaded_version import LoadedVersion
from coverset.serving.predictor import PredictOptions, Predictor
from coverset.storage.packing import LabelledRows
from coverset.tables.combine import conform
from coverset.tables.schema import spell
from coverset.tables.source import Reading

_MOST_GROWTH = 1.5
_PROMISE = ("alpha", "score", "scope", "group_by", "rare_labels", "confidence")
# Enough to show any shortfall that matters.
_MOST_ROWS_TRIED = 50_000


def activation(
    service: Service,
    name: str,
    asked: bool | None,
    live_moved_at: int,
    record: VersionRecord,
    rows: LabelledRows,
) -> Activation:
    """`rows` are the new ones that `record` was made from."""
    if asked is not None:
        return asked
    return IfHarmless(live_moved_at, _objection(service, name, record, rows))


def _objection(
    service: Service, name: str, record: VersionRecord, rows: LabelledRows
) -> str | None:
    new = record.calibration
    assert new is not None
    if new.picked_labels:
        return "it rests on late labels that are not a random sample of the served rows"
    try:
        live = service.registry.version(name, LIVE)
    except (NotFound, NotCalibrated):
        return None
    old = live.record.calibration
    assert old is not None
    before, after = (each.options.for_method(each.method) for each in (old, new))
    if old.shift != new.shift or any(
        getattr(before, option) != getattr(after, option) for option in _PROMISE
    ):
        return None
    size, live_size = _size_on_groups_of(old, new, len(record.box.classes)), old.profile.mean_size
    if size <= _MOST_GROWTH * live_size or _is_failing(service, live, rows):
        return None
    return (
        f"its sets hold {size:.2f} labels on average, against {live_size:.2f} for the live version "
        f"{live.number}, and the new rows do not show that one undercovering"
    )


def not_moved(version: Version) -> tuple[ResultWarning, ...]:
    """The warning for whoever made the version."""
    if (reason := version.record.held_back) is None:
        return ()
    message = (
        f"Version {version.number} is kept, but did not go live: {reason}. To serve it, call "
        f'PUT /models/{version.model}/aliases/live with {{"version": {version.number}}}.'
    )
    return (ResultWarning("live_not_moved", message),)


def _size_on_groups_of(old: CalibrationRecord, new: CalibrationRecord, n_classes: int) -> float:
    """A group that the new rows lack gets every label, which their own sets cannot show."""
    lacking = len(set(old.group_names) - set(new.group_names)) / max(len(old.group_names), 1)
    return lacking * n_classes + (1 - lacking) * new.profile.mean_size


def _is_failing(service: Service, live: Version, rows: LabelledRows) -> bool:
    """Whether it undercovers on the rows that it has not seen, or cannot serve at all."""
    try:
        return _undercovers(service, service.cache.load(live.uid), rows)
    except RemoteFailed:
        return True
    except Unavailable as error:
        if error.passing:
            raise
        return True
    except CoversetError:
        # It cannot read these rows, so they show nothing.
        return False


def _undercovers(service: Service, live: LoadedVersion, rows: LabelledRows) -> bool:
    predictor = live.derive(Predictor)
    options = predictor.record.options
    rows = rows.take(np.arange(0, len(rows), -(-len(rows) // _MOST_ROWS_TRIED)))
    # A class that it lacks gets a position that none of its sets holds.
    positions = {spell(label): at for at, label in enumerate(predictor.classes)}
    renumbered = [positions.setdefault(spell(label), len(positions)) for label in rows.classes]
    labels: Ints = np.array(renumbered)[rows.labels]
    rows = replace(rows, table=conform(rows.table, predictor.record.schema), labels=labels)

    unseen = np.ones(len(rows), np.bool_)
    for known, hashes in seen_hashes(service.registry.blobs, live.version, rows.table, labels):
        if measure_overlap(known, hashes).excessive:
            unseen &= ~np.isin(hashes, known)
    if not len(rows := rows.take(np.flatnonzero(unseen))):
        return False
    draws = np.random.default_rng(options.seed).random(len(rows))
    reading = Reading(rows.table, str, u=draws if options.randomization == "fresh" else None)
    prediction = predictor.answer(reading, PredictOptions())
    covered = prediction.sets.cover(rows.labels)
    verdict = predictor.calibrator.judge(prediction.alpha, covered, rows.labels, prediction.strata)
    return verdict.status != "ok"
