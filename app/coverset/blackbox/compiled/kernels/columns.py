"""Instructions that prepare columns.

Like all instructions, they read `x` and write `y`, whose rows are `stride` slots apart and end
at `end`. One that can refuse a row returns the row's offset, or -1.
"""

import math

import numpy as np

from coverset.arrays import subroutine
from coverset.blackbox.compiled.instructions import LANES
from coverset.blackbox.compiled.kernels.machine import Pointer, choose, clip, load, splat, store


@subroutine
def rank(ascending: Pointer, count: int, value: float) -> int:
    """How many of `count` >= 1 values are below `value`."""
    low = 0
    while count > 1:
        half = count >> 1
        low += half * (ascending[low + half - 1] < value)
        count -= half
    below: int = low + (ascending[low] < value)
    return below


@subroutine
def gather(
    x: Pointer, y: Pointer, end: int, stride: int, width: int, slots: Pointer, hot: Pointer
) -> None:
    """Copy slots. Where `hot` is not negative, write whether the slot equals it."""
    for row in range(0, end, stride):
        # Leftovers in the last vector could be subnormal, which some processors are slow at.
        store(y, row + (width - 1) // LANES * LANES, splat(0.0))
        for j in range(width):
            value = x[row + slots[j]]
            y[row + j] = choose(hot[j] < 0, value, 1.0 * (value == hot[j]))


@subroutine
def scale(x: Pointer, y: Pointer, end: int, stride: int, width: int, terms: Pointer) -> None:
    """clip((x - a) / b * c + d): every scaler's own operations, so its roundings too."""
    for j in range(0, width, LANES):
        at = 6 * j
        a, b = load(terms, at), load(terms, at + LANES)
        c, d = load(terms, at + 2 * LANES), load(terms, at + 3 * LANES)
        low, high = load(terms, at + 4 * LANES), load(terms, at + 5 * LANES)
        for cell in range(j, end, stride):
            store(y, cell, clip((load(x, cell) - a) / b * c + d, low, high))


@subroutine
def narrow(x: Pointer, y: Pointer, end: int, stride: int) -> None:
    for row in range(0, end, stride):
        y[row] = np.float32(x[row])


@subroutine
def cycle(
    x: Pointer, y: Pointer, end: int, stride: int, width: int, step: float, count: float
) -> None:
    for row in range(0, end, stride):
        for cell in range(row, row + width):
            y[cell] = np.floor(x[cell] / step) % count


@subroutine
def fill(
    x: Pointer, y: Pointer, end: int, stride: int, width: int, markers: Pointer, fills: Pointer
) -> None:
    for row in range(0, end, stride):
        for j in range(width):
            value, marker = x[row + j], markers[j]
            missing = (value == marker) | (math.isnan(value) & math.isnan(marker))
            y[row + j] = choose(missing, fills[j], value)


@subroutine
def lookup(
    x: Pointer, y: Pointer, end: int, stride: int, count: int, keys: Pointer, table: Pointer
) -> int:
    """`table` has an entry for each key, for other values, and for NaN. Infinity refuses."""
    for row in range(0, end, stride):
        value = x[row]
        position = rank(keys, count + 1, value)
        position = choose(keys[position] == value, position, count + math.isnan(value))
        y[row] = table[position]
        if table[position] == math.inf:
            return row
    return -1


@subroutine
def interpolate(
    x: Pointer, y: Pointer, end: int, stride: int, count: int, knots: Pointer, heights: Pointer
) -> None:
    """A piecewise linear function through `count` >= 2 knots, level beyond them."""
    for row in range(0, end, stride):
        value = choose(x[row] < knots[0], knots[0], x[row])
        value = choose(value > knots[count - 1], knots[count - 1], value)
        left = max(rank(knots, count, value) - 1, 0)
        share = (value - knots[left]) / (knots[left + 1] - knots[left])
        y[row] = share * heights[left + 1] + (1 - share) * heights[left]
