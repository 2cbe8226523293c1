"""The form of a program: a header, instructions, then their arrays, all in 64-bit words.

An instruction works on a block of rows. Each row has a run of float64 slots, which starts with
its input cells and one zero. An instruction names an array by its word offset in the program.
"""

from enum import IntEnum

import xxhash

# Raise it with any change to what a stored program means.
PROGRAM_FORMAT = 2

# Words in a vector, and in a cache line. Arrays and runs of slots are padded to it.
LANES = 8
# Outputs of a matrix product that are worked on together.
PANEL = 2 * LANES

# The header's words. KEYS is the number of 32-bit words that a row's tree keys need.
FORMAT, INPUTS, CLASSES, SLOTS, KEYS, BLOCK_ROWS, INSTRUCTIONS, NANOSECONDS, HASHES = range(9)
HEADER_WORDS = 16

# An instruction's words. COLUMN is the input column to blame for a refused row, or -1.
OP, SOURCE, WIDTH, TARGET, OUTPUTS, COLUMN, ARGUMENTS = range(7)
INSTRUCTION_WORDS = 16


class Op(IntEnum):
    GATHER = 0
    SCALE = 1
    FILL = 2
    LOOKUP = 3
    DENSE = 4
    EMBED = 5
    DISTANCES = 6
    RELU = 7
    LOGISTIC = 8
    SOFTMAX = 9
    NORMALIZE = 10
    VOTE = 11
    INTERPOLATE = 12
    MEAN = 13
    FLOAT_KEYS = 14
    RANK_KEYS = 15
    TREES = 16
    NARROW = 17
    LOG = 18
    RADIAL = 19
    CYCLE = 20
    LEVEL = 21


def hashed_code(text: str) -> float:
    """The code of a string that the schema does not list. Negative, so it is never a position."""
    return -1.0 - (xxhash.xxh3_64_intdigest(text.encode(errors="surrogatepass")) >> 12)
