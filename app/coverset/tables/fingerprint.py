"""A hash of each row's values. Stored versions depend on it, so it must never change."""

import numpy as np
import xxhash

from coverset.arrays import Floats, Hashes, Ints, kernel, mix
from coverset.tables.schema import Schema, spell
from coverset.tables.table import Table

_START = np.uint64(0x9E3779B97F4A7C15)
_MISSING = np.uint64(0x7FF8000000000000)
_NO_STRINGS = -1
_ROWS_AT_ONCE = 32


def fingerprints(table: Table, positions: Ints) -> Hashes:
    """One unkeyed 64-bit hash per row, of the columns at `positions` in that order.

    A string counts by its text, so the hash is the same under any schema.
    """
    starts, levels = table.schema.derive(_hash_levels)
    if table.unseen:
        starts, parts, size = starts.copy(), [levels], len(levels)
        for position, texts in table.unseen.items():
            known = len(table.schema.columns[position].categories)
            parts += [levels[starts[position] : starts[position] + known], _hash_texts(texts)]
            starts[position] = size
            size += known + len(texts)
        levels = np.concatenate(parts)
    hashes = np.empty(len(table.values), np.uint64)
    _hash_rows(table.values, positions, starts, levels, hashes)
    return hashes


def _hash_texts(texts: tuple[str, ...]) -> Hashes:
    hashes = (xxhash.xxh3_64_intdigest(text.encode(errors="surrogatepass")) for text in texts)
    return np.fromiter(hashes, np.uint64, len(texts))


def _hash_levels(schema: Schema) -> tuple[Ints, Hashes]:
    """The hashes of all categories, and where each string column's begin."""
    starts = np.full(len(schema.columns), _NO_STRINGS, np.int64)
    texts: list[str] = []
    for position, column in enumerate(schema.columns):
        if column.holds_strings:
            starts[position] = len(texts)
            texts += map(spell, column.categories)
    return starts, _hash_texts(tuple(texts))


@kernel
def _hash_rows(values: Floats, positions: Ints, starts: Ints, levels: Hashes, out: Hashes) -> None:
    out[:] = _START
    # A row's steps each wait for the last, so several rows take their steps together.
    for first in range(0, len(values), _ROWS_AT_ONCE):
        for position in positions:
            for row in range(first, min(first + _ROWS_AT_ONCE, len(values))):
                value = values[row, position]
                if np.isnan(value):
                    word = _MISSING
                elif starts[position] != _NO_STRINGS:
                    word = levels[starts[position] + int(value)]
                else:
                    # Adding zero turns -0.0 into 0.0.
                    word = np.float64(value + 0.0).view(np.uint64)
                out[row] = mix((out[row] ^ word) + _START)
