"""How large a version with several models makes its sets, which its own rows cannot show.

Each of those trained all the models but one. So the method is compared with a single model on
made-up rows that none has seen.
"""

import numpy as np

from coverset.arrays import Ints
from coverset.tables.table import Table

_MOST_ROWS, _FEWEST_ROWS, _MOST_PROBABILITIES = 1000, 20, 2**22


def recombined_rows(table: Table, labels: Ints, probabilities_per_row: int, seed: int) -> Table:
    """Rows that each take half their cells from one row, and half from another of its class."""
    n = int(np.clip(_MOST_PROBABILITIES // probabilities_per_row, _FEWEST_ROWS, _MOST_ROWS))
    random = np.random.default_rng(seed)
    by_class, counts = np.argsort(labels, kind="stable"), np.bincount(labels)
    first = random.integers(len(labels), size=n)
    own = labels[first]
    second = by_class[(np.cumsum(counts) - counts)[own] + random.integers(counts[own])]
    taken = random.random((n, table.values.shape[1])) < 0.5
    return Table(
        table.schema, np.where(taken, table.values[first], table.values[second]), table.unseen
    )
