"""Where coverage falls short: by a column's values, and on the worst slab."""

from dataclasses import dataclass

import numpy as np

from coverset.arrays import Bools, Floats, Ints
from coverset.conformal.diagnostics.metrics import exact_interval
from coverset.conformal.diagnostics.slab import worst_slab
from coverset.conformal.strata import Groups
from coverset.errors import InvalidInput, quote
from coverset.serving.scoring import groups_of
from coverset.tables.table import Table

_BINS = 10
_MOST_LEVELS_ENCODED = 50
_HEAVIEST_COLUMNS = 5


def bins_of(table: Table, column: str) -> Groups:
    """Each row's value, or its tenth of the rows where numbers are many, and their names."""
    position = table.schema.positions[column]
    values = table.values[:, position]
    present = values[~np.isnan(values)]
    described = table.schema.columns[position]
    if described.kind == "text" and len(np.unique(present)) > _MOST_LEVELS_ENCODED:
        raise InvalidInput(
            f"Column {quote(column)} is free text, so nearly each row would be a group. "
            "Break down by a category, a number or a date.",
            field="by",
        )
    if described.holds_strings or described.categories or len(np.unique(present)) <= _BINS:
        return groups_of(table, column)
    starts = np.unique(np.quantile(present, np.arange(_BINS) / _BINS, method="inverted_cdf"))
    edges = [described.spell_number(edge) for edge in (*starts.tolist(), float(present.max()))]
    names: list[str | None] = [f"[{edges[at]}, {edges[at + 1]})" for at in range(len(starts) - 1)]
    names += [f"[{edges[-2]}, {edges[-1]}]", None]
    codes = np.searchsorted(starts, values, side="right") - 1
    return Groups(names, np.where(np.isnan(values), len(starts), codes))


@dataclass(frozen=True)
class ColumnWeight:
    column: str
    # Its share of the direction's squared length.
    weight: float


@dataclass(frozen=True)
class WorstSlab:
    """Found on a quarter of the rows; these figures are of the others that fall in it."""

    coverage: float
    coverage_interval: tuple[float, float]
    n: int
    columns: list[ColumnWeight]


def _encode(table: Table) -> tuple[Floats, Ints]:
    """Standardised numbers and dates, one-hot categories, and the column that each came from."""
    blocks, origins = [], []
    for position, column in enumerate(table.schema.columns):
        if not column.feature or column.kind not in ("number", "category", "date"):
            continue
        values = table.values[:, position].copy()
        missing = np.isnan(values)
        if column.kind == "category" or column.categories:
            _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
            commonest = np.argsort(-counts, kind="stable")[:_MOST_LEVELS_ENCODED]
            block = list(codes == commonest[:, None]) if len(counts) > 1 else []
        elif not missing.all() and (spread := values[~missing].std()) > 0:
            block = [np.where(missing, 0, (values - values[~missing].mean()) / spread)]
        else:
            continue
        blocks += block
        origins += [position] * len(block)
    return np.array(blocks, np.float64).T, np.array(origins, np.int64)


def find_worst_slab(table: Table, covered: Bools, seed: int) -> WorstSlab | None:
    features, origins = _encode(table)
    slab = worst_slab(features, covered, seed) if len(origins) else None
    if slab is None:
        return None
    weights = np.bincount(origins, slab.direction**2)
    heaviest = np.argsort(-weights)[:_HEAVIEST_COLUMNS].tolist()
    columns = [ColumnWeight(table.schema.names[at], weights[at]) for at in heaviest if weights[at]]
    projections = features @ slab.direction
    holds_all = slab.lower <= projections.min() and projections.max() <= slab.upper
    lower, upper = exact_interval(slab.n_covered, slab.n)
    return WorstSlab(
        slab.coverage, (float(lower), float(upper)), slab.n, [] if holds_all else columns
    )
