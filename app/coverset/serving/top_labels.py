"""What decisions rest on, for a version that was stored without it."""

import numpy as np

from coverset.blackbox.base import BlackBox, outputs_of
from coverset.conformal import Calibrator
from coverset.conformal.decisions import TopLabels
from coverset.conformal.fitting import tuning_split
from coverset.registry.records import CalibrationRecord
from coverset.serving.scoring import chunk_rows, groups_of
from coverset.storage.blobs import Blobs
from coverset.storage.packing import LabelledRows, unpack


def rescore_stored_rows(
    blobs: Blobs, record: CalibrationRecord, box: BlackBox, calibrator: Calibrator
) -> TopLabels:
    rows = LabelledRows.unpack(blobs.read(record.rows_blob))
    if record.method == "split":
        held = np.flatnonzero(~rows.trained)
        rows = rows.take(held[tuning_split(calibrator.spec, len(held))[1]])
    # Such versions hold their folds in the order of their rows.
    folds = unpack(blobs.read(record.scores_blob)).get("folds", np.zeros(len(rows), np.int64))
    held_out = np.empty((len(rows), len(rows.classes)))
    step = chunk_rows(box, len(rows.classes))
    for start in range(0, len(rows), step):
        chunk = slice(start, start + step)
        table = rows.table.take(chunk)
        outputs = outputs_of(box, table, lambda _: "A stored row", logits=record.tempers_logits)
        held_out[chunk] = calibrator.prepare(outputs)[folds[chunk], np.arange(len(table))]
    groups = None
    if (column := record.options.group_by) is not None:
        groups = calibrator.strata.of_rows(held_out, groups_of(rows.table, column))
    return TopLabels.of(held_out, rows.labels, groups)
