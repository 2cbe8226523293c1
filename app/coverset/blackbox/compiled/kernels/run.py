"""The one kernel that Python calls: every program, over every row."""

import math

import numpy as np

from coverset.arrays import Floats, Ints, kernel, subroutine
from coverset.blackbox.compiled import instructions
from coverset.blackbox.compiled.instructions import LANES, Op
from coverset.blackbox.compiled.kernels import algebra, columns, trees
from coverset.blackbox.compiled.kernels.machine import (
    Pointer,
    floats,
    halves,
    splat,
    start_of,
    store,
    words,
)


@subroutine
def _execute(
    program: Pointer, instruction: Pointer, slots: Pointer, rows: int, work: Pointer
) -> int:
    """Returns the offset in `slots` of a refused row, or -1."""
    op, stride = instruction[instructions.OP], program[instructions.SLOTS]
    x = floats(slots, instruction[instructions.SOURCE])
    y = floats(slots, instruction[instructions.TARGET])
    width, outputs = instruction[instructions.WIDTH], instruction[instructions.OUTPUTS]
    end = rows * stride
    arguments = words(instruction, instructions.ARGUMENTS)
    first, second = floats(program, arguments[0]), floats(program, arguments[1])
    keys = halves(work, trees.WALK_WORDS)
    if op == Op.GATHER:
        columns.gather(x, y, end, stride, outputs, words(first, 0), second)
    elif op == Op.SCALE:
        columns.scale(x, y, end, stride, width, first)
    elif op == Op.NARROW:
        columns.narrow(x, y, end, stride)
    elif op == Op.CYCLE:
        columns.cycle(x, y, end, stride, width, first[0], first[1])
    elif op == Op.FILL:
        columns.fill(x, y, end, stride, width, first, second)
    elif op == Op.LOOKUP:
        return columns.lookup(x, y, end, stride, arguments[2], first, second)
    elif op == Op.INTERPOLATE:
        columns.interpolate(x, y, end, stride, arguments[2], first, second)
    elif op == Op.DENSE:
        algebra.dense(x, y, end, stride, width, outputs, first)
    elif op == Op.EMBED:
        algebra.embed(x, y, end, stride, outputs, first)
    elif op == Op.DISTANCES:
        algebra.distances(x, y, end, stride, width, outputs, first)
    elif op == Op.RELU:
        algebra.relu(x, y, end, stride, width)
    elif op == Op.LOGISTIC:
        algebra.logistic(x, y, end, stride, width)
    elif op == Op.LOG:
        algebra.logarithm(x, y, end, stride, width)
    elif op == Op.RADIAL:
        algebra.radial(x, y, end, stride, width, outputs, first[0])
    elif op == Op.LEVEL:
        algebra.level(x, y, end, stride, width, first[0], first[1])
    elif op == Op.SOFTMAX:
        algebra.exponentiate(x, y, end, stride, width)
        algebra.normalize(y, y, end, stride, width)
    elif op == Op.NORMALIZE:
        algebra.normalize(x, y, end, stride, width)
    elif op == Op.VOTE:
        algebra.vote(x, y, end, stride, outputs)
    elif op == Op.MEAN:
        algebra.mean(x, y, end, stride, width, outputs)
    elif op == Op.FLOAT_KEYS:
        return trees.float_keys(x, keys, end, stride, width)
    elif op == Op.RANK_KEYS:
        trees.rank_keys(x, keys, end, stride, width, words(first, 0), second)
    elif op == Op.TREES:
        trees.trees(keys, y, rows, stride, width, outputs, program, arguments, work)
    return -1


@subroutine
def _run_block(
    program: Pointer, cells: Pointer, n_columns: int, rows: int, out: Pointer, work: Pointer
) -> tuple[int, int]:
    inputs, classes = program[instructions.INPUTS], program[instructions.CLASSES]
    stride = program[instructions.SLOTS]
    key_lines = (rows * program[instructions.KEYS]) // (2 * LANES) + 1
    slots = floats(work, trees.WALK_WORDS + key_lines * LANES)
    for row in range(rows):
        for j in range(inputs):
            slots[row * stride + j] = cells[row * n_columns + j]
        store(slots, row * stride + inputs, splat(0.0))
    instruction = words(program, instructions.HEADER_WORDS)
    for _ in range(program[instructions.INSTRUCTIONS]):
        refused = _execute(program, instruction, slots, rows, work)
        if refused >= 0:
            return refused // stride, instruction[instructions.COLUMN]
        instruction = words(instruction, instructions.INSTRUCTION_WORDS)
    # The slot of each class follows the last instruction.
    for row in range(rows):
        overflow = False
        for k in range(classes):
            probability = slots[row * stride + instruction[k]]
            out[row * classes + k] = probability
            overflow |= math.isnan(probability)
        if overflow:
            return row, -1
    return -1, -1


@subroutine
def _run_programs(code: Ints, values: Floats, out: Floats, scratch: Ints) -> tuple[int, int]:
    n_models, n_rows, n_classes = out.shape
    n_columns = values.shape[1]
    # From a cache line's start: the lists of walks, the keys, then the slots.
    work = words(start_of(scratch), -(np.int64(scratch.ctypes.data) // 8) % LANES)
    for model in range(n_models):
        program = words(start_of(code), code[model])
        for first in range(0, n_rows, program[instructions.BLOCK_ROWS]):
            rows = min(program[instructions.BLOCK_ROWS], n_rows - first)
            cells = floats(start_of(values), first * n_columns)
            target = floats(start_of(out), (model * n_rows + first) * n_classes)
            row, column = _run_block(program, cells, n_columns, rows, target, work)
            if row >= 0:
                return first + row, column
    return -1, -1


@kernel
def run(code: Ints, values: Floats, out: Floats) -> tuple[int, int]:
    """Fill `out`. Returns a refused row and the column to blame, each -1 for none.

    `code` starts with the offset of each program. Both matrices must be C-ordered.
    """
    largest = 0
    for model in range(len(out)):
        program = words(start_of(code), code[model])
        rows = min(program[instructions.BLOCK_ROWS], len(values))
        largest = max(
            largest, rows * (program[instructions.SLOTS] + program[instructions.KEYS] // 2 + 1)
        )
    # The call keeps the scratch array alive; a pointer to it would not.
    scratch = np.empty(trees.WALK_WORDS + largest + 2 * LANES, np.int64)
    return _run_programs(code, values, out, scratch)
