"""Instructions of linear models and networks. Each sum is taken in one fixed order."""

import math

from coverset.arrays import subroutine
from coverset.blackbox.compiled.instructions import LANES, PANEL
from coverset.blackbox.compiled.kernels.machine import (
    Pointer,
    Vector,
    choose,
    clip,
    exp,
    floats,
    load,
    multiply_add,
    splat,
    store,
)


@subroutine
def dense(
    x: Pointer, y: Pointer, end: int, stride: int, width: int, outputs: int, panels: Pointer
) -> None:
    """x @ weights + bias. `panels` has shape (outputs / PANEL, 1 + width, PANEL), bias first."""
    for first in range(0, outputs, PANEL):
        bias = floats(panels, first * (width + 1))
        weights = floats(bias, PANEL)
        out = floats(y, first)
        a = 0
        # Four rows at a time share each load of the weights.
        while a + 3 * stride < end:
            b, c, d = a + stride, a + 2 * stride, a + 3 * stride
            a0 = b0 = c0 = d0 = load(bias, 0)
            a1 = b1 = c1 = d1 = load(bias, LANES)
            for j in range(width):
                w0, w1 = load(weights, j * PANEL), load(weights, j * PANEL + LANES)
                xa, xb, xc, xd = splat(x[a + j]), splat(x[b + j]), splat(x[c + j]), splat(x[d + j])
                a0, a1 = multiply_add(xa, w0, a0), multiply_add(xa, w1, a1)
                b0, b1 = multiply_add(xb, w0, b0), multiply_add(xb, w1, b1)
                c0, c1 = multiply_add(xc, w0, c0), multiply_add(xc, w1, c1)
                d0, d1 = multiply_add(xd, w0, d0), multiply_add(xd, w1, d1)
            _store_panel(out, a, a0, a1)
            _store_panel(out, b, b0, b1)
            _store_panel(out, c, c0, c1)
            _store_panel(out, d, d0, d1)
            a += 4 * stride
        for row in range(a, end, stride):
            a0, a1 = load(bias, 0), load(bias, LANES)
            for j in range(width):
                xa = splat(x[row + j])
                a0 = multiply_add(xa, load(weights, j * PANEL), a0)
                a1 = multiply_add(xa, load(weights, j * PANEL + LANES), a1)
            _store_panel(out, row, a0, a1)


@subroutine
def _store_panel(y: Pointer, at: int, low: Vector, high: Vector) -> None:
    store(y, at, low)
    store(y, at + LANES, high)


@subroutine
def embed(x: Pointer, y: Pointer, end: int, stride: int, outputs: int, table: Pointer) -> None:
    """Add row `x` of `table`: the product with a one-hot column, without making the column."""
    for row in range(0, end, stride):
        entry = floats(table, int(x[row]) * outputs)
        for k in range(0, outputs, LANES):
            store(y, row + k, load(y, row + k) + load(entry, k))


@subroutine
def distances(
    x: Pointer, y: Pointer, end: int, stride: int, width: int, outputs: int, terms: Pointer
) -> None:
    """Sum of (x - centre)**2 / variance, in the order in which NumPy adds up to 128 numbers.

    `terms` has shape (outputs / LANES, width, 2, LANES).
    """
    whole = width - width % 8
    for k in range(0, outputs, LANES):
        own = floats(terms, 2 * k * width)
        for row in range(0, end, stride):
            cells = floats(x, row)
            total = splat(0.0)
            for half in range(0, 8, 4):
                a = b = c = d = splat(0.0)
                for j in range(half, whole, 8):
                    a, b = a + _distance(cells, own, j), b + _distance(cells, own, j + 1)
                    c, d = c + _distance(cells, own, j + 2), d + _distance(cells, own, j + 3)
                total = total + ((a + b) + (c + d))
            for j in range(whole, width):
                total = total + _distance(cells, own, j)
            store(y, row + k, total)


@subroutine
def _distance(x: Pointer, terms: Pointer, j: int) -> Vector:
    gap = splat(x[j]) - load(terms, 2 * j * LANES)
    return gap * gap / load(terms, (2 * j + 1) * LANES)


@subroutine
def relu(x: Pointer, y: Pointer, end: int, stride: int, width: int) -> None:
    for row in range(0, end, stride):
        for cell in range(row, row + width, LANES):
            store(y, cell, clip(load(x, cell), splat(0.0), splat(math.inf)))


@subroutine
def logistic(x: Pointer, y: Pointer, end: int, stride: int, width: int) -> None:
    one = splat(1.0)
    for row in range(0, end, stride):
        for cell in range(row, row + width, LANES):
            store(y, cell, one / (one + exp(splat(0.0) - load(x, cell))))


@subroutine
def logarithm(x: Pointer, y: Pointer, end: int, stride: int, width: int) -> None:
    for row in range(0, end, stride):
        for cell in range(row, row + width):
            y[cell] = math.log(x[cell])


@subroutine
def radial(
    x: Pointer, y: Pointer, end: int, stride: int, width: int, outputs: int, gamma: float
) -> None:
    """y = exp(y - gamma * |x|**2), but never so small that its products are subnormal."""
    for row in range(0, end, stride):
        length = 0.0
        for cell in range(row, row + width):
            length += x[cell] * x[cell]
        for cell in range(row, row + outputs, LANES):
            exponent = load(y, cell) - splat(gamma * length)
            store(y, cell, exp(clip(exponent, splat(-200.0), splat(0.0))))


@subroutine
def level(
    x: Pointer, y: Pointer, end: int, stride: int, width: int, floor: float, power: float
) -> None:
    """(x - its mean) * (its variance + floor) ** power."""
    for row in range(0, end, stride):
        total = squares = 0.0
        for cell in range(row, row + width):
            total += x[cell]
        for cell in range(row, row + width):
            y[cell] = x[cell] - total / width
            squares += y[cell] * y[cell]
        factor = (squares / width + floor) ** power
        for cell in range(row, row + width):
            y[cell] *= factor


@subroutine
def exponentiate(x: Pointer, y: Pointer, end: int, stride: int, width: int) -> None:
    """exp(x - max(x)), which is softmax up to `normalize`."""
    for row in range(0, end, stride):
        largest = x[row]
        for cell in range(row + 1, row + width):
            largest = choose(x[cell] > largest, x[cell], largest)
        for cell in range(row, row + width, LANES):
            store(y, cell, exp(load(x, cell) - splat(largest)))


@subroutine
def normalize(x: Pointer, y: Pointer, end: int, stride: int, width: int) -> None:
    """Divide by the sum. A row of zeros becomes uniform."""
    for row in range(0, end, stride):
        total = 0.0
        for cell in range(row, row + width):
            total += x[cell]
        for cell in range(row, row + width, LANES):
            store(y, cell, splat(1 / width) if total == 0 else load(x, cell) / splat(total))


@subroutine
def vote(x: Pointer, y: Pointer, end: int, stride: int, classes: int) -> None:
    """One-against-one margins to a score per class: its wins, and its margins to break ties."""
    for row in range(0, end, stride):
        for i in range(classes):
            wins, total = 0, 0.0
            pair = row + i - 1
            for j in range(i):
                wins += x[pair] < 0
                total -= x[pair]
                pair += classes - j - 2
            for later in range(pair + 1, pair + classes - i):
                wins += x[later] >= 0
                total += x[later]
            y[row + i] = wins + total / (3 * (abs(total) + 1))


@subroutine
def mean(x: Pointer, y: Pointer, end: int, stride: int, width: int, outputs: int) -> None:
    """The mean of consecutive runs of `outputs` slots."""
    for row in range(0, end, stride):
        for k in range(0, outputs, LANES):
            total = splat(0.0)
            for cell in range(row + k, row + width, outputs):
                total = total + load(x, cell)
            store(y, row + k, total / splat(width / outputs))
