"""Dealing a refit's rows into folds."""

import numpy as np

from coverset.arrays import Ints
from coverset.conformal import CalibrationSpec, assign_folds
from coverset.conformal.copies import bundle_copies, bundle_groups
from coverset.conformal.fitting import require_rows
from coverset.errors import InvalidInput, TooFewRows, quote
from coverset.registry.records import Training
from coverset.service.seen_rows import rounded
from coverset.serving.scoring import feature_hashes
from coverset.settings import Limits
from coverset.storage.packing import LabelledRows


def bundles_of(rows: LabelledRows) -> Ints | None:
    """What must share a fold: the rows of a group, and the copies of a row."""
    table = rounded(rows.table)
    features = table.values[:, [column.feature for column in table.schema.columns]]
    copies = bundle_copies(features, feature_hashes(table).view(np.int64), rows.labels)
    if not rows.groups:
        return copies
    codes: dict[str | int, int] = {}
    keys = (row if group is None else group for row, group in enumerate(rows.groups))
    groups = np.array([codes.setdefault(key, len(codes)) for key in keys])
    return groups if copies is None else bundle_groups(groups, copies)


def draw_folds(
    rows: LabelledRows, training: Training, spec: CalibrationSpec, limits: Limits
) -> tuple[Ints, int]:
    """Each row's fold, and the number of models. Model k learns from all folds but k."""
    if len(np.unique(rows.labels)) < 2:
        only = quote(rows.classes[rows.labels[0]])
        raise InvalidInput(f"Every row has the label {only}. A classifier needs at least two.")
    limits.enforce("max_cells", len(rows) * len(rows.classes), "probabilities")
    groups = bundles_of(rows)
    units = len(rows) if groups is None else int(groups.max()) + 1
    what = "groups" if rows.groups else "rows" if groups is None else "distinct rows"
    if training.method == "cv_plus":
        limits.enforce("max_folds", n_folds := training.folds, "folds")
    elif training.method == "split":
        n_folds = 2
    else:
        limits.enforce("max_jackknife_rows", units, f"{what} for {training.method}")
        n_folds = max(units, 2)
    if training.method != "split":
        require_rows(spec.for_method(training.method), len(rows))
    if units < n_folds:
        raise TooFewRows(
            f"{n_folds} folds need at least {n_folds} {what}, and there are {units}. "
            "Send more, or lower `folds`."
        )
    folds = assign_folds(len(rows), n_folds, spec.seed, groups)
    if training.method != "split":
        return folds, n_folds
    require_rows(spec, int((folds == 0).sum()), "rows in the half that split holds out")
    return folds, 1
