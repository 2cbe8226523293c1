"""Rows on which a wrong program would show. Continuous random rows hide wrong comparisons."""

import numpy as np

from coverset.arrays import Floats
from coverset.blackbox.compiled.program import Hints
from coverset.tables.schema import Column, Schema
from coverset.tables.table import Table

_SAMPLE_ROWS = 16
_ROWS_PER_KIND = 24
_MOST_CELLS = 1 << 20
_UNSEEN = "\N{REPLACEMENT CHARACTER} unseen"
_LEAST_MISSING_SHARE = 0.03


def probe(schema: Schema, hints: Hints, sample: Table | None) -> Table:
    """Rows of the sample, then made-up rows, enough for each category to appear."""
    random = np.random.default_rng(0)
    width = len(schema.columns)
    real = np.empty((0, width))
    if sample is not None:
        real = sample.values[random.permutation(len(sample))[:_SAMPLE_ROWS], :width].copy()
    most_categories = max(len(column.categories) for column in schema.columns)
    n_rows = max(6 * _ROWS_PER_KIND, min(most_categories + 2, _MOST_CELLS // width))
    made = _numbers(hints, real, n_rows, random)
    unseen = {}
    for position, column in enumerate(schema.columns):
        if column.kind == "ignored" or not column.feature:
            made[:, position] = real[:, position] = np.nan
        elif column.holds_strings:
            extra = sorted(map(str, hints.known[position].difference(column.categories)))
            unseen[position] = (*extra, _UNSEEN)
            cells = real[:, position]
            cells[cells >= len(column.categories)] = len(column.categories) + len(extra)
            levels = (*column.categories, *unseen[position])
            codes = _accepted(column, levels, hints.only.get(position))
            made[:, position] = np.resize(random.permutation(codes), n_rows)
        elif column.categories or hints.known[position]:
            numbers = (*column.categories, *sorted(hints.known[position]), -7.25)
            codes = _accepted(column, numbers, hints.only.get(position))
            made[:, position] = np.resize(random.permutation(np.array(numbers)[codes]), n_rows)
    gaps = made[random.integers(n_rows, size=2 * _ROWS_PER_KIND)]
    blank = random.random(gaps.shape) < np.geomspace(1, _LEAST_MISSING_SHARE, len(gaps))[:, None]
    gaps[blank & [column.takes_missing for column in schema.columns]] = np.nan
    return Table(schema, np.concatenate([real, made, gaps]), unseen)


def _accepted(
    column: Column, levels: tuple[str | float, ...], only: set[str | float] | None
) -> list[int]:
    """The positions of the levels that both the schema and the model take."""
    offered = levels if column.takes_unseen else levels[: len(column.categories)]
    return [i for i, level in enumerate(offered) if only is None or level in only] or [0]


def _numbers(hints: Hints, real: Floats, n_rows: int, random: np.random.Generator) -> Floats:
    """Rows of six kinds: plain, rounded twice over, and on, below and above the edges."""
    width = real.shape[1]
    centres, spreads = np.zeros(width), np.ones(width)
    for position, (centre, spread) in hints.spreads.items():
        if position >= 0:
            centres[position], spreads[position] = centre, spread
    rows = centres + spreads * random.standard_normal((n_rows, width))
    if len(real):
        mixed = np.take_along_axis(real, random.integers(len(real), size=rows.shape), axis=0)
        rows = np.where(np.isnan(mixed) | (random.random(rows.shape) < 0.1), rows, mixed)
    edges = rows.copy()
    for position, noted in hints.edges.items():
        edges[:, position] = random.choice(np.concatenate(noted), n_rows)
    # The float64 and float32 neighbours of an edge, since trees compare in one or the other.
    nudges = np.abs(edges) * random.choice([2.0**-52, 2.0**-51, 2.0**-25, 2.0**-23], rows.shape)
    kinds = [rows, rows.round(), rows.round(1), edges, edges - nudges, edges + nudges]
    return np.choose(np.arange(n_rows)[:, None] % len(kinds), kinds)
