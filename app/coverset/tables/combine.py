"""Moves typed rows between schemas, and joins them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from coverset.arrays import Floats
from coverset.errors import InvalidInput, quote
from coverset.tables.schema import Column, Schema
from coverset.tables.table import Table


def conform(table: Table, schema: Schema) -> Table:
    """The same rows under `schema`, whose columns are found by name."""
    if schema == table.schema:
        return Table(schema, table.values, table.unseen)
    sources = [0 if c.kind == "ignored" else _source_of(c, table.schema) for c in schema.columns]
    if table.schema.columns:
        values = table.values.take(np.array(sources, dtype=np.int64), axis=1)
    else:
        values = np.empty((len(table), len(sources)))
    unseen = {}
    for position, (column, source) in enumerate(zip(schema.columns, sources, strict=True)):
        if column.kind == "ignored":
            values[:, position] = np.nan
        elif column.holds_strings:
            codes = _codes(column)
            _recode(values[:, position], table.levels(source), codes)
            if others := _others(column, codes):
                unseen[position] = others
    return Table(schema, values, unseen)


def concatenate(tables: Sequence[Table]) -> Table:
    """The rows of tables that share a schema, one after another."""
    schema = tables[0].schema
    if any(table.schema != schema for table in tables):
        raise ValueError("Tables must share a schema to be joined: conform them first.")
    values = np.concatenate([table.values for table in tables])
    unseen = {}
    for position in sorted({position for table in tables for position in table.unseen}):
        codes, start = _codes(schema.columns[position]), 0
        for table in tables:
            _recode(values[start : start + len(table), position], table.levels(position), codes)
            start += len(table)
        if others := _others(schema.columns[position], codes):
            unseen[position] = others
    return Table(schema, values, unseen)


def with_known_categories(table: Table) -> Table:
    """The same rows, under a schema whose category columns list exactly the strings in them."""
    columns = list(table.schema.columns)
    for position, column in enumerate(columns):
        if column.kind == "category":
            levels = table.levels(position)
            present = sorted(str(levels[code]) for code in _present(table.values[:, position]))
            columns[position] = replace(column, categories=tuple(present))
    known = conform(table, Schema(tuple(columns), table.schema.named))
    texts = {at: levels for at, levels in known.unseen.items() if columns[at].kind == "text"}
    return Table(known.schema, known.values, texts)


def _source_of(column: Column, schema: Schema) -> int:
    position = schema.positions.get(column.name)
    if position is None or schema.columns[position].kind == "ignored":
        raise InvalidInput(
            f"The stored rows lack the column {quote(column.name)}. "
            "Send all the rows again with mode `replace`, or do without the column."
        )
    stored = schema.columns[position]
    if not stored.is_like(column):
        raise InvalidInput(
            f"Column {quote(column.name)} is {stored.describe()} in the stored rows, and "
            f"{column.describe()} now. Send all the rows again with mode `replace`."
        )
    return position


def _codes(column: Column) -> dict[str | float, int]:
    categories: Sequence[str | float] = column.categories
    return {category: code for code, category in enumerate(categories)}


def _others(column: Column, codes: dict[str | float, int]) -> tuple[str, ...]:
    return tuple(map(str, list(codes)[len(column.categories) :]))


def _present(cells: Floats) -> list[int]:
    counts = np.bincount(cells[~np.isnan(cells)].astype(np.int64))
    return list(np.flatnonzero(counts).tolist())


def _recode(cells: Floats, levels: Sequence[str | float], codes: dict[str | float, int]) -> None:
    """Turn positions in `levels` into `codes` in place, adding a code for each new string."""
    # The last entry is for missing cells.
    recoded = np.full(len(levels) + 1, np.nan)
    for old in _present(cells):
        recoded[old] = codes.setdefault(levels[old], len(codes))
    cells[:] = recoded[np.nan_to_num(cells, nan=-1).astype(np.int64)]
