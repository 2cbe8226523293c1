"""Running a queued refit: fit, score each row by the model that did not see it, publish."""

from contextlib import closing
from dataclasses import replace

import numpy as np
from pydantic import TypeAdapter

from coverset.arrays import Floats
from coverset.blackbox.kinds.base import PROBE_ROWS, draft_probe
from coverset.blackbox.kinds.sklearn import draft_part, engine_files, open_engine
from coverset.blackbox.record import BoxRecord, Part
from coverset.blackbox.sklearn.training.fitted_schema import fitted_schema
from coverset.conformal.diagnostics.profile import recombined_rows
from coverset.jobs.local import FitInputs
from coverset.jobs.queue import Job
from coverset.jobs.worker import fit_in_parallel
from coverset.registry.records import VersionRecord
from coverset.service.activation import activation, not_moved
from coverset.service.calibrate import with_calibration
from coverset.service.context import Service
from coverset.service.lineage import after_appends, stored_calibration
from coverset.service.refit.folds import bundles_of, draw_folds
from coverset.service.refit.submit import PLAN_JSON, Plan
from coverset.service.rows import append_rows, without_non_features
from coverset.service.seen_rows import pack_hashes
from coverset.serving.scoring import mean_outputs
from coverset.storage.blobs import Draft
from coverset.storage.packing import LabelledRows
from coverset.tables.combine import conform, with_known_categories
from coverset.tables.table import Table

# Enough for smooth progress and for many cores, few enough that storing each costs little.
_MOST_BATCHES = 100
_PART_JSON = TypeAdapter(Part)


def run_refit(service: Service, job: Job) -> None:
    blobs, draft = service.registry.blobs, Draft()
    plan = _follow_appends(service, job, PLAN_JSON.validate_json(job.plan))
    options, method = plan.options, plan.training.method
    template = plan.training.recipe or blobs.read(plan.template_blob or "")
    rows = new_rows = LabelledRows.unpack(blobs.read(plan.rows_blob))
    if plan.stored_blob:
        rows = append_rows(LabelledRows.unpack(blobs.read(plan.stored_blob)), rows)
    folds, n_models = draw_folds(rows, plan.training, options, service.settings)
    bundles = bundles_of(rows)
    table = with_known_categories(rows.table)
    present, labels = np.unique(rows.labels, return_inverse=True)
    rows = replace(
        rows,
        table=conform(table, fitted_schema(template, table)),
        labels=labels,
        classes=tuple(rows.classes[at] for at in present),
        trained=(folds != 0) | (method != "split"),
    )
    own = conform(rows.table, without_non_features(rows.table.schema, plan.width))
    inputs = FitInputs(
        template, own, labels, rows.classes, folds, options.seed, rows.weights, bundles
    )

    box = BoxRecord(
        "sklearn",
        own.schema,
        rows.classes,
        plan.name,
        n_models,
        _fit_parts(service, job, inputs, n_models),
        training_blob=draft.add(pack_hashes(own.take(rows.trained), labels[rows.trained])),
        template_blob=plan.template_blob,
    )
    probe_rows = _probe_rows(own)
    made_up = replace(
        own, values=recombined_rows(own.values, labels, n_models * len(rows.classes), options.seed)
    )
    held_out, probed, unseen_outputs = _score(service, box, inputs, probe_rows, made_up)
    record = VersionRecord(
        box=replace(box, probe_blob=draft_probe(draft, probe_rows, probed)),
        training=plan.training,
        base_version=plan.base_version,
        origin=plan.origin,
        refitted=True,
        appended=plan.stored_blob is not None,
        warnings=job.warnings,
    )
    record, _ = with_calibration(
        *(record, draft, service.settings, options, rows),
        held_out[~rows.trained] if method == "split" else held_out,
        plan.picked_labels,
        method=method,
        folds=None if method == "split" else folds,
        unseen_probabilities=unseen_outputs,
    )
    activate = activation(service, job.model, plan.activate, plan.live_moved_at, record, new_rows)
    with blobs.storing(draft) as connection:
        version = service.registry.add_version(connection, job.model, record, activate)
        warnings = [*record.warnings, *not_moved(version)]
        activated = bool(version.record.activated)
        service.queue.succeed(connection, job, version.number, activated, warnings)


def _follow_appends(service: Service, job: Job, plan: Plan) -> Plan:
    """Start from `live` if only other refits' appends have moved it, so their rows are kept."""
    if not (plan.stored_blob and plan.follows_live) or plan.activate is False:
        return plan
    newer = after_appends(service.registry, job.model, plan.base_version or 0, refits_only=True)
    if newer is None or newer.version is None:
        return plan
    stored = stored_calibration(newer.version)
    plan = replace(
        plan,
        stored_blob=stored.rows_blob,
        picked_labels=plan.picked_labels or stored.picked_labels,
        base_version=newer.version.number,
        live_moved_at=newer.live_moved_at,
    )
    service.queue.replan(job, PLAN_JSON.dump_json(plan).decode(), [stored.rows_blob])
    return plan


def _fit_parts(service: Service, job: Job, inputs: FitInputs, n_models: int) -> tuple[Part, ...]:
    """Fit the batches of models that no earlier attempt has stored."""
    size = -(-n_models // _MOST_BATCHES)
    batches = [range(at, min(at + size, n_models)) for at in range(0, n_models, size)]
    saved = service.queue.checkpoints(job)
    parts = {
        batch: _PART_JSON.validate_json(saved[str(batch.start)])
        for batch in batches
        if str(batch.start) in saved
    }
    missing = [batch for batch in batches if batch not in parts]
    with closing(fit_in_parallel(inputs, missing, service.settings)) as fitted:
        for batch, members in fitted:
            draft = Draft()
            parts[batch] = part = draft_part(draft, members)
            done = sum(map(len, parts))
            expected = sum(each.nbytes for each in parts.values()) * n_models // done
            service.settings.enforce("max_model_bytes", expected, f"bytes for {n_models} models")
            outcome = _PART_JSON.dump_json(part).decode()
            service.queue.save_step(job, str(batch.start), outcome, draft, done, n_models)
    return tuple(parts[batch] for batch in batches)


def _probe_rows(table: Table) -> Table:
    spread = np.linspace(0, len(table) - 1, PROBE_ROWS).astype(np.int64)
    # Conforming drops the strings of all the other rows.
    return conform(with_known_categories(table.take(spread)), table.schema)


def _score(
    service: Service, box: BoxRecord, inputs: FitInputs, probe_rows: Table, made_up: Table
) -> tuple[Floats, Floats, Floats]:
    """The probabilities of the held-out, probe and made-up rows, from the models as stored."""
    n_classes, probed, imagined = len(box.classes), [], []
    held_out = np.zeros((len(inputs.table), n_classes))
    files = (file for part in box.parts for file in engine_files(service.registry.blobs, box, part))
    for model, file in enumerate(files):
        engine = open_engine(box, [file])
        rows = inputs.folds == model
        held_out[rows] = mean_outputs(
            engine, inputs.table.take(rows), n_classes, lambda _: "A held-out row"
        )
        probed.append(engine.probabilities(probe_rows))
        imagined.append(engine.probabilities(made_up))
    return held_out, np.concatenate(probed), np.concatenate(imagined)
