"""Whether a version's labelled rows can speak for those that it served."""

import numpy as np
import sqlalchemy as sa

from coverset.arrays import Ints
from coverset.conformal.diagnostics import picking
from coverset.monitoring import ledger_queries


def picking_evidence(
    connection: sa.Connection, ledger: int, labelled: Ints, among: Ints | None = None
) -> float:
    """To hold against `picking.THRESHOLD`. `labelled` are positions, in rising order.

    They are compared with all rows, or with those at the positions `among`, which include them.
    """
    places = picking.rows_to_compare(labelled if among is None else among.searchsorted(labelled))
    wanted = places if among is None else among[places]
    if not (rows := ledger_queries.answers(connection, ledger, wanted.tolist())):
        return 0.0
    positions, alphas, sizes, decided = map(np.array, zip(*rows, strict=True))
    is_labelled = labelled[np.searchsorted(labelled, positions)] == positions
    places = positions if among is None else among.searchsorted(positions)
    return picking.evidence(places, alphas, sizes, is_labelled, decided.astype(np.bool_))
