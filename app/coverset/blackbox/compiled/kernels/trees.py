"""Instructions of tree ensembles.

A row's features first become 32-bit keys: a zero, each feature with missing values lowest, and
each again with them highest. A node then needs one integer comparison, whatever it splits on.

A node is two 32-bit words: a bound, and `distance << key_bits | key`. Its left child lies
`distance` nodes on, and its right child next to that. A leaf has distance 0 and the zero key, so
a walk that has arrived stays put. With categories, the bound is an offset into a table of turns.
"""

import math

import numpy as np

from coverset.arrays import subroutine
from coverset.blackbox.compiled.instructions import LANES
from coverset.blackbox.compiled.kernels.columns import rank
from coverset.blackbox.compiled.kernels.machine import (
    Pointer,
    choose,
    floats,
    halves,
    load,
    octets,
    store,
    words,
)

# Walks, each of one row down one tree, that are under way together.
WALKS = 1024
_ABREAST = 4
_STEPS = 4
_LIST = WALKS + LANES
WALK_WORDS = 3 * _LIST


@subroutine
def float_keys(x: Pointer, keys: Pointer, end: int, stride: int, width: int) -> int:
    """Keys in the order of the float32 cast. Refuses a value too large for it."""
    for row in range(0, end, stride):
        keys[0] = 0
        overflow = False
        for j in range(width):
            # Adding zero turns -0.0 into 0.0.
            value = np.float32(np.float32(x[row + j]) + np.float32(0))
            bits = np.int64(value.view(np.int32))
            key = bits ^ ((bits >> 31) | 0x80000000)
            keys[1 + j] = choose(math.isnan(value), np.int64(0), key)
            keys[1 + width + j] = choose(math.isnan(value), np.int64(-1), key)
            overflow |= math.isinf(value)
        if overflow:
            return row
        keys = halves(keys, 1 + 2 * width)
    return -1


@subroutine
def rank_keys(
    x: Pointer, keys: Pointer, end: int, stride: int, width: int, starts: Pointer, cuts: Pointer
) -> None:
    """Keys that count a feature's thresholds below its value, compared in float64."""
    for row in range(0, end, stride):
        keys[0] = 0
        for j in range(width):
            value, count = x[row + j], starts[j + 1] - starts[j]
            below = rank(floats(cuts, starts[j]), count, value)
            keys[1 + j] = below
            keys[1 + width + j] = choose(math.isnan(value), count, below)
        keys = halves(keys, 1 + 2 * width)


@subroutine
def _compare(nodes: Pointer, node: int, keys: Pointer, key_bits: int) -> int:
    link = np.int64(nodes[2 * node + 1])
    child: int = node + (link >> key_bits) + (keys[link & ((1 << key_bits) - 1)] > nodes[2 * node])
    return child


@subroutine
def _consult(nodes: Pointer, node: int, keys: Pointer, key_bits: int, turns: Pointer) -> int:
    link = np.int64(nodes[2 * node + 1])
    turn = turns[np.int64(nodes[2 * node]) + keys[link & ((1 << key_bits) - 1)]]
    child: int = node + (link >> key_bits) + turn
    return child


@subroutine
def _walk(
    nodes: Pointer, keys: Pointer, key_bits: int, turns: Pointer, work: Pointer, count: int
) -> None:
    """Take every walk to its leaf, a few steps at a time, dropping those that have arrived.

    No jump depends on the data, cache misses overlap, and a lopsided tree costs its mean depth.
    """
    leaves, at, tags = work, words(work, _LIST), words(work, 2 * _LIST)
    while count:
        for spare in range(count, count + _ABREAST):
            at[spare], tags[spare] = at[0], tags[0]
        for i in range(0, count, _ABREAST):
            a, b, c, d = at[i], at[i + 1], at[i + 2], at[i + 3]
            ka, kb = halves(keys, tags[i] >> 32), halves(keys, tags[i + 1] >> 32)
            kc, kd = halves(keys, tags[i + 2] >> 32), halves(keys, tags[i + 3] >> 32)
            if turns[0]:
                for _ in range(_STEPS):
                    a = _consult(nodes, a, ka, key_bits, turns)
                    b = _consult(nodes, b, kb, key_bits, turns)
                    c = _consult(nodes, c, kc, key_bits, turns)
                    d = _consult(nodes, d, kd, key_bits, turns)
            else:
                for _ in range(_STEPS):
                    a, b = _compare(nodes, a, ka, key_bits), _compare(nodes, b, kb, key_bits)
                    c, d = _compare(nodes, c, kc, key_bits), _compare(nodes, d, kd, key_bits)
            at[i], at[i + 1], at[i + 2], at[i + 3] = a, b, c, d
        kept = 0
        for i in range(count):
            node, tag = at[i], tags[i]
            leaves[tag & 0xFFFFFFFF] = node
            at[kept], tags[kept] = node, tag
            kept += nodes[2 * node + 1] != 0
        count = kept


@subroutine
def trees(
    keys: Pointer,
    y: Pointer,
    rows: int,
    stride: int,
    width: int,
    outputs: int,
    program: Pointer,
    arguments: Pointer,
    work: Pointer,
) -> None:
    """Add each tree's leaf to `y`, in the trees' order.

    A forest's leaf holds, as its bound, the offset of a value for every output. A boosted tree
    has a value for each node, and adds to one output: the trees take the outputs in turn.
    """
    count, key_bits, boosted = arguments[0], arguments[1], arguments[2]
    roots, nodes = words(program, arguments[3]), halves(program, arguments[4])
    turns, values = octets(program, arguments[5]), floats(program, arguments[6])
    at, tags = words(work, _LIST), words(work, 2 * _LIST)
    together = WALKS // rows
    for first in range(0, count, together):
        size = min(together, count - first)
        for tree in range(size):
            root = roots[first + tree]
            for row in range(rows):
                walk = tree * rows + row
                at[walk], tags[walk] = root, row * (1 + 2 * width) << 32 | walk
        _walk(nodes, keys, key_bits, turns, work, size * rows)
        if boosted:
            output = first % outputs
            for tree in range(size):
                for row in range(rows):
                    y[row * stride + output] += values[work[tree * rows + row]]
                output = output + 1 if output + 1 < outputs else 0
        else:
            for row in range(rows):
                for k in range(0, outputs, 2 * LANES):
                    cell = row * stride + k
                    low, high = load(y, cell), load(y, cell + LANES)
                    for walk in range(row, size * rows, rows):
                        leaf = np.int64(nodes[2 * work[walk]]) + k
                        low, high = low + load(values, leaf), high + load(values, leaf + LANES)
                    store(y, cell, low)
                    store(y, cell + LANES, high)
