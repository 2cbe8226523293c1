"""A version from the latest labelled rows, at the self-correcting level."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from coverset.arrays import Floats
from coverset.conformal import CalibrationSpec
from coverset.conformal.level import LONGEST_LAG, Result, Steering, steer
from coverset.errors import ResultWarning, TooFewRows
from coverset.monitoring import new_labels
from coverset.registry.policy import Policy
from coverset.registry.records import Recalibration, Version, VersionRecord
from coverset.service.calibrate import candidate, read_upload
from coverset.service.context import Service
from coverset.service.options import CalibrationOptions
from coverset.service.policy.sample import (
    Row,
    Sample,
    latest_sample,
    serving,
    without_training_rows,
)
from coverset.serving.predictor import PredictOptions, Predictor
from coverset.storage.blobs import Draft

# Of one upload. The level forgets older ones.
_MOST_COUNTED = 20_000
_EVERY_LABEL = ResultWarning(
    "every_label_kept",
    "Recent sets missed so often that the level has fallen to 0. Every label is kept until new "
    "labels raise it.",
)


def recalibrated(
    service: Service, live: Version, policy: Policy, ledgers: Sequence[Row], draft: Draft
) -> VersionRecord:
    """`ledgers` are those with new labels. `TooFewRows` says why there is no such version."""
    assert policy.recalibrate is not None
    window = policy.recalibrate.window
    sizes = range(min(policy.recalibrate.every, window), window + 1)
    with service.registry.database.read() as connection:
        versions, schema = serving(connection, live, ledgers)
        usable = [each for each in ledgers if each.number in versions]
        new = Sample(new_labels.uncounted(connection, usable, _MOST_COUNTED), versions, schema)
        keys = {row.key for row in new.rows}
        found = latest_sample(connection, live, policy, sizes, new_keys=keys)
    sample = without_training_rows(service, live, found)
    if len(sample.rows) < len(found.rows) and len(sample.rows) < sizes[0] / 2:
        raise TooFewRows(
            f"Only {len(sample.rows):,} of the latest {len(found.rows):,} labelled rows are sure "
            f"to be ones that {live} was not trained on."
        )
    sample = _with_known_labels(live, sample)
    upload = read_upload(live.record, live.record, sample.source(service), CalibrationOptions())
    counts = [
        versions[row.ledger].root == live.root
        and row.alpha == upload.spec.alpha
        and bool(row.audited or not sample.audited)
        for row in new.rows
    ]
    level, aim, counted = _steered(service, live, upload.spec, new.only(counts))
    record, calibrator, _ = candidate(service, draft, live, replace(upload, level=level), False)
    if len(sample.rows) < window / 2:
        short = calibrator.calibration.short_strata(upload.spec.alpha)
        before = service.cache.load(live.uid).calibrated[1].calibration
        if len(short) > len(before.short_strata(upload.spec.alpha)):
            raise TooFewRows(
                f"In {len(sample.rows):,} labelled rows, some strata of the scope "
                f"{upload.spec.scope} have too few. It waits for half a window."
            )
    run = live.record.recalibration
    began = run.root_created_at if run else live.created_at
    return replace(
        record,
        recalibration=Recalibration(live.root, began, aim, counted),
        warnings=record.warnings + ((_EVERY_LABEL,) if level <= 0 else ()),
    )


def _with_known_labels(live: Version, sample: Sample) -> Sample:
    if all(known := sample.knows(live)):
        return sample
    if not any(known):
        raise TooFewRows(f"None of the latest labels is a class of {live}. Refit it.")
    message = (
        f"{known.count(False):,} rows have a label that the model does not know. They were left "
        "out, and count as missed. Refit it."
    )
    return replace(sample.only(known), warnings=(ResultWarning("new_labels", message),))


def _steering(version: Version) -> Steering:
    calibration, run = version.record.calibration, version.record.recalibration
    assert calibration is not None
    if run is None or calibration.level is None:
        return Steering(calibration.options.alpha, calibration.options.alpha, 0)
    return Steering(calibration.level, run.aim, run.counted)


def _steered(service: Service, live: Version, spec: CalibrationSpec, new: Sample) -> Steering:
    start, alpha = _steering(live), spec.alpha
    served_at = {ledger: _steering(version).counted for ledger, version in new.versions.items()}
    then = [served_at[row.ledger] for row in new.rows]
    p_values = np.zeros(len(then))
    if then and start.counted + len(then) - min(then) > LONGEST_LAG:
        p_values = _p_values(service, live, new)
    missed = [row.padded or not row.covered for row in new.rows]
    # A stricter promise covers more than 1 − α overall, and a higher level would undo it.
    is_strict = spec.scope != "marginal" or spec.confidence is not None
    highest = alpha if is_strict else min(2 * alpha, (1 + alpha) / 2)
    return steer(start, map(Result, missed, then, p_values.tolist()), alpha, highest)


def _p_values(service: Service, live: Version, new: Sample) -> Floats:
    """Of each row's label. One that no set can hold is missed at any level."""
    p_values, known = np.full(len(new.rows), -np.inf), new.knows(live)
    if any(known):
        predictor = service.cache.load(live.uid).derive(Predictor)
        source = new.only(known).source(service)
        reading = predictor.read(source, predictor.record.schema, predictor.classes)
        of_all = predictor.answer(reading, PredictOptions(include=["p_values"])).sets.p_values
        p_values[known] = of_all[np.arange(len(of_all)), reading.labels]
    return p_values
