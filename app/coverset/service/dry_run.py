"""What a calibration would give, and how it compares with `live`, with nothing stored."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from coverset.arrays import Ints
from coverset.conformal.alternatives import Alternative, alternatives
from coverset.conformal.calibrator import Guarantee
from coverset.conformal.diagnostics.metrics import Summary, summarize
from coverset.conformal.shift import Shift
from coverset.conformal.weighting import resample
from coverset.errors import CoversetError, NotCalibrated, ResultWarning, TooFewRows
from coverset.registry.queries import LIVE
from coverset.service.calibrate import candidate, existing_base, read_upload
from coverset.service.context import Service
from coverset.service.options import VersionOptions
from coverset.service.rows import labels_of, some_rows
from coverset.service.seen_rows import refuse_seen_rows
from coverset.service.target import Reweighing
from coverset.serving.loaded_version import LoadedVersion
from coverset.serving.predictor import PredictOptions, Predictor
from coverset.serving.scoring import mean_outputs
from coverset.storage.blobs import Draft
from coverset.tables.source import Reading, Source

_HELD_OUT_SHARE = 0.3
# The seed's stream for this, apart from those that a calibration draws from.
_HOLD_OUT_STREAM = 3


@dataclass(frozen=True)
class Trial(Summary):
    """One calibration on the held-out rows. The candidate has no `version`."""

    version: int | None
    threshold: float | None


@dataclass(frozen=True)
class DryRun:
    """What all the rows would give, and a trial on some that are held out from the rest.

    Under a `shift`, those are thinned by their weights to resemble the target.
    """

    model: str
    base_version: int
    alpha: float
    n: int
    shift: Shift | None
    effective_n: int | None
    threshold: float | None
    guarantee: Guarantee
    warnings: list[ResultWarning]
    n_held_out: int
    candidate: Trial | None
    live: Trial | None
    alternatives: list[Alternative]


def dry_run(
    service: Service,
    name: str,
    selector: str | None,
    source: Source,
    options: VersionOptions,
    picked_labels: bool = False,
    reweighing: Reweighing | None = None,
) -> DryRun:
    found, base = existing_base(service, name, selector)
    upload = read_upload(base.record, found.predecessor, source, options, picked_labels)
    upload = upload.reweighed(service, base, reweighing)
    append, alpha = options.mode == "append", upload.spec.alpha
    record, calibrator, _ = candidate(service, Draft(), base, upload, append)
    fit, warnings = calibrator.fit, list(record.warnings)
    figures = fit.n, fit.shift, fit.effective_n, fit.threshold, calibrator.guarantee()
    report = partial(DryRun, name, base.number, alpha, *figures, warnings)

    random = np.random.default_rng([upload.spec.seed, _HOLD_OUT_STREAM])
    cut = max(1, int(_HELD_OUT_SHARE * len(upload.rows)))
    held, rest = map(np.sort, np.split(random.permutation(len(upload.rows)), [cut]))
    if calibrator.row_weights is not None:
        # Any stored rows come first.
        weights = calibrator.row_weights[-len(upload.rows) :][held]
        held = held[resample(weights, random)] if weights.any() else held
    part = replace(upload, reading=some_rows(upload.reading, rest), rows=upload.rows.take(rest))
    try:
        record, calibrator, engine = candidate(service, Draft(), base, part, append)
    except TooFewRows:
        warnings.append(ResultWarning("not_compared", "There are too few rows to hold any out."))
        return report(0, None, None, [])
    unstored = LoadedVersion(
        replace(base, record=record), engine, calibrator, service.settings, service.registry.blobs
    )
    trial = replace(_try(unstored, some_rows(upload.reading, held), alpha), version=None)
    live = _try_live(service, name, source, held, alpha, warnings)
    if reweighing:
        return report(len(held), trial, live, [])
    rows, logits = upload.rows, calibrator.fit.tempers_logits
    outputs = mean_outputs(
        engine, rows.table, len(rows.classes), upload.reading.locate, logits=logits
    )
    others = alternatives(upload.spec, outputs, rows.labels, held, logits=logits)
    return report(cut, trial, live, others)


def _try_live(
    service: Service,
    name: str,
    source: Source,
    held: Ints,
    alpha: float,
    warnings: list[ResultWarning],
) -> Trial | None:
    try:
        live = service.cache.get(name, LIVE)
        record = live.version.record
        read = live.derive(Predictor).read
        reading = some_rows(read(source, record.schema, record.box.classes), held)
        refuse_seen_rows(service.registry.blobs, live.version, reading.table, labels_of(reading))
        fresh = live.calibrated[0].options.randomization == "fresh"
        return _try(live, reading if fresh else replace(reading, u=None), alpha)
    except NotCalibrated:
        return None
    except CoversetError as error:
        warnings.append(
            ResultWarning("not_compared", f"`live` cannot be tried on these rows. {error}")
        )
        return None


def _try(loaded: LoadedVersion, reading: Reading, alpha: float) -> Trial:
    predictor = loaded.derive(Predictor)
    sets = predictor.answer(reading, PredictOptions.model_construct(alpha=alpha)).sets
    summary = summarize(sets.cover(labels_of(reading)), sets.sizes)
    threshold = predictor.calibrator.calibration.threshold(alpha)
    return Trial(**vars(summary), version=loaded.version.number, threshold=threshold)
