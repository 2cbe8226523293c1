"""A program in the making, and the features that flow between its steps."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from coverset.arrays import Floats, Ints
from coverset.blackbox.compiled import instructions
from coverset.blackbox.compiled.instructions import LANES, PANEL, Op
from coverset.tables.schema import Schema

_FEATURE = np.dtype(
    [
        ("slot", np.int64),
        # Where not negative, the feature is whether its slot equals this: a one-hot column.
        ("hot", np.int64),
        # Whether the slot holds the code of a string.
        ("string", np.bool_),
        # The input column that it comes from, or -1; that cell is about `value * gain + offset`.
        ("column", np.int64),
        ("gain", np.float64),
        ("offset", np.float64),
    ]
)
Features = NDArray[np.void]

_BLOCK_SLOTS = 1 << 16
_MOST_BLOCK_ROWS = 64
_NANOSECONDS_PER_SLOT = 0.2


class Obstacle(Exception):
    """Why a model cannot be compiled."""


def features_at(slots: ArrayLike) -> Features:
    """Plain numbers in these slots."""
    features = np.zeros(np.size(slots), _FEATURE)
    features["slot"], features["hot"], features["column"], features["gain"] = slots, -1, -1, 1
    return features


def padded(array: NDArray[Any], multiple: int) -> NDArray[Any]:
    """With zeros after the last axis, up to a multiple."""
    width = array.shape[-1]
    result = np.zeros((*array.shape[:-1], width + -width % multiple), array.dtype)
    result[..., :width] = array
    return result


@dataclass
class Hints:
    """What the steps know of each input column, for the check to aim at."""

    # Values at which a tree splits, or that an imputer replaces.
    edges: defaultdict[int, list[Floats]]
    # Centres and spreads, from the scalers.
    spreads: dict[int, tuple[float, float]]
    # Categories of an encoder, and the only ones that it takes where it refuses others.
    known: defaultdict[int, set[str | float]]
    only: dict[int, set[str | float]]


class Program:
    def __init__(self, schema: Schema) -> None:
        read = [i for i, column in enumerate(schema.columns) if column.feature]
        n_inputs = max(read, default=-1) + 1
        self.inputs = features_at(np.arange(len(schema.columns)))
        self.inputs["column"] = self.inputs["slot"]
        self.inputs["string"] = [column.holds_strings for column in schema.columns]
        unread = [not column.feature or column.kind == "ignored" for column in schema.columns]
        self.inputs["string"][unread] = True
        self.inputs["column"][unread] = -1
        self.zero = features_at(n_inputs)
        self.hints = Hints(defaultdict(list), {}, defaultdict(set), {})
        # Whether scikit-learn would hold the current features in a sparse matrix.
        self.sparse = False
        self.hashes_strings = False
        self.category_positions = [
            {category: i for i, category in enumerate(column.categories)}
            for column in schema.columns
        ]
        self.key_words = 0
        # How many codes each slot behind one-hot features can hold.
        self.hot_codes: dict[int, int] = {}
        self._n_inputs = n_inputs
        self._n_slots = 0
        self._instructions: list[list[int | NDArray[Any]]] = []
        self._nanoseconds = 0.0
        self.allocate(n_inputs + 1)

    def allocate(self, width: int) -> Features:
        """New slots, with room after them for a whole panel to be written."""
        first = self._n_slots
        self._n_slots += width + -width % PANEL
        return features_at(np.arange(first, first + width))

    def emit(
        self,
        op: Op,
        source: Features,
        target: Features,
        *arguments: int | NDArray[Any],
        nanoseconds: float = 0,
    ) -> Features:
        """Add an instruction between two runs of slots. `nanoseconds` is its cost for a row."""
        column = source["column"][0] if op == Op.LOOKUP else -1
        runs = [
            n for run in (source, target) for n in (run["slot"][0] if len(run) else 0, len(run))
        ]
        self._instructions.append([op, *runs, column, *arguments])
        self._nanoseconds += nanoseconds + 1
        return target

    def adjacent(self, features: Features) -> Features:
        """The same features in one run of slots, copied there if need be."""
        if (features["hot"] < 0).all() and (np.diff(features["slot"]) == 1).all():
            return features
        target = self.successors(features)
        slots, hot = features["slot"], features["hot"].astype(np.float64)
        return self.emit(Op.GATHER, features[:0], target, slots, hot, nanoseconds=len(hot) / 3)

    def numbers(self, features: Features) -> Features:
        """Like `adjacent`, for a step that takes no strings."""
        if features["string"].any():
            raise Obstacle("it is given a column that does not hold numbers")
        return self.adjacent(features)

    def successors(self, features: Features) -> Features:
        """New slots for features that stand for the same input cells as these."""
        target = features.copy()
        target["slot"], target["hot"] = self.allocate(len(features))["slot"], -1
        return target

    def note_edges(self, features: Features, which: Ints, values: Floats) -> None:
        """Have the check try `values[i]` as the value of `features[which[i]]`."""
        features = features[which]
        usable = (features["column"] >= 0) & ~features["string"] & np.isfinite(values)
        features = features[usable]
        cells = values[usable] * features["gain"] + features["offset"]
        for column in np.unique(features["column"]).tolist():
            self.hints.edges[column].append(cells[features["column"] == column])

    def finish(self, probabilities: Features) -> bytes:
        """The stored form of a program that gives these features."""
        # An odd number of cache lines keeps the rows of a block from evicting each other.
        n_slots = self._n_slots + LANES
        head = np.zeros(
            instructions.HEADER_WORDS + len(self._instructions) * instructions.INSTRUCTION_WORDS,
            np.int64,
        )
        head[instructions.FORMAT] = instructions.PROGRAM_FORMAT
        head[instructions.INPUTS], head[instructions.CLASSES] = self._n_inputs, len(probabilities)
        head[instructions.SLOTS], head[instructions.KEYS] = n_slots, self.key_words
        head[instructions.BLOCK_ROWS] = np.clip(
            _BLOCK_SLOTS // n_slots // 4 * 4, 16, _MOST_BLOCK_ROWS
        )
        head[instructions.INSTRUCTIONS] = len(self._instructions)
        head[instructions.NANOSECONDS] = self._nanoseconds + n_slots * _NANOSECONDS_PER_SLOT
        head[instructions.HASHES] = self.hashes_strings
        arrays = [_lines(probabilities["slot"])]
        offset = len(head) + len(arrays[0]) // 8
        records = head[instructions.HEADER_WORDS :].reshape(-1, instructions.INSTRUCTION_WORDS)
        for record, instruction in zip(records, self._instructions, strict=True):
            for i, word in enumerate(instruction):
                if isinstance(word, np.ndarray):
                    arrays.append(_lines(word))
                    record[i] = offset
                    offset += len(arrays[-1]) // 8
                else:
                    record[i] = word
        return b"".join([head.tobytes(), *arrays])


def _lines(array: NDArray[Any]) -> bytes:
    return array.tobytes() + bytes(-array.nbytes % (8 * LANES))


def spread(program: Program, features: Features, positions: Sequence[int], width: int) -> Features:
    """`width` features: these at `positions`, and zero elsewhere."""
    result = np.repeat(program.zero, width)
    result[list(positions)] = features
    return result
