import struct

import numpy as np
import xxhash

from coverset.tables.fingerprint import fingerprints
from coverset.tables.schema import Column, Schema
from coverset.tables.table import Table
from tests.tables.examples import PARCELS, UNNAMED, from_json

ROWS = [[1.5, -2, "EU"], [0, None, "é"], [None, None, None]]


def hashes_of(rows, schema=PARCELS, positions=(0, 1, 2)):
    return fingerprints(from_json(rows=rows).read(schema).table, np.array(positions)).tolist()


def plain_hash(row):
    state = golden = 0x9E3779B97F4A7C15
    for cell in row:
        if isinstance(cell, str):
            word = xxhash.xxh3_64_intdigest(cell.encode())
        else:
            word = 0x7FF8 << 48 if cell is None else int.from_bytes(struct.pack(">d", cell))
        state = ((state ^ word) + golden) % 2**64
        state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        state = (state ^ state >> 27) * 0x94D049BB133111EB % 2**64
        state ^= state >> 31
    return state


def test_values_never_change():
    pinned = [0xA862BEC01129F9B5, 0xB1B40B27854AD610, 0x869E0C29764EFF93]
    assert hashes_of(ROWS) == [plain_hash(row) for row in ROWS] == pinned


def test_string_counts_by_its_text_and_only_chosen_columns_count():
    other = Schema((Column("a"), Column("b"), Column("c", "category", ("é", "z"))))
    assert hashes_of(ROWS, other) == hashes_of(ROWS)
    assert hashes_of(ROWS, positions=(2, 0)) == [plain_hash(row[::-2]) for row in ROWS]


def test_one_zero_and_one_nan():
    table = Table(UNNAMED, np.array([[0.0, np.nan], [-0.0, np.copysign(np.nan, -1)]]))
    assert len(set(fingerprints(table, np.arange(2)))) == 1


def test_small_integers_give_distinct_hashes_with_even_bits():
    values = np.indices((200, 200), dtype=float).reshape(2, -1).T.copy()
    hashes = fingerprints(Table(UNNAMED, values), np.arange(2))
    assert len(np.unique(hashes)) == len(values)
    bits = np.unpackbits(hashes.view(np.uint8)).reshape(-1, 64)
    assert np.abs(bits.mean(axis=0) - 0.5).max() < 0.01
