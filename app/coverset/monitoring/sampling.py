"""Whether a version's labelled rows can speak for those that it served."""

import numpy as np
import sqlalchemy as sa

from coverset.arrays import Ints
from coverset.conformal.diagnostics import picking
from coverset.monitoring import ledger_queries


def picking_evidence(connection: sa.Connection, ledger: int, labelled: Ints) -> float:
    """To hold against `picking.THRESHOLD`. `labelled` are positions, in rising order."""
    rows = ledger_queries.set_sizes(connection, ledger, picking.rows_to_compare(labelled).tolist())
    if not rows:
        return 0.0
    positions, alphas, sizes = map(np.array, zip(*rows, strict=True))
    is_labelled = labelled[np.searchsorted(labelled, positions)] == positions
    return picking.evidence(positions, alphas, sizes, is_labelled)
