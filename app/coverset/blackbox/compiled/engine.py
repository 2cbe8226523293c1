"""Runs compiled programs. Needs neither scikit-learn nor pandas."""

from collections.abc import Sequence

import numpy as np

from coverset.arrays import Floats, Ints
from coverset.blackbox.base import BadRow
from coverset.blackbox.compiled import instructions
from coverset.blackbox.compiled.instructions import LANES, PROGRAM_FORMAT, hashed_code
from coverset.blackbox.compiled.kernels.run import run
from coverset.tables.table import Table


class CompiledModels:
    """The programs of one model or of K fold models, run in one call."""

    def __init__(self, programs: Sequence[bytes]) -> None:
        self.n_models = len(programs)
        self._code = _link([np.frombuffer(program, np.int64) for program in programs])
        self.nbytes = self._code.nbytes
        starts = self._code[: self.n_models]
        if (self._code[starts + instructions.FORMAT] != PROGRAM_FORMAT).any():
            raise ValueError(f"A program is not of format {PROGRAM_FORMAT}; compile it again.")
        classes = set(self._code[starts + instructions.CLASSES].tolist())
        if len(classes) != 1:
            raise ValueError("Give one or more programs, all compiled for the same classes.")
        self._n_classes: int = classes.pop()
        self._n_inputs = int(self._code[starts + instructions.INPUTS].max())
        self._hashes = bool(self._code[starts + instructions.HASHES].any())
        self.seconds_per_row = float(self._code[starts + instructions.NANOSECONDS].sum()) * 1e-9

    def probabilities(self, table: Table) -> Floats:
        """Shape (models, rows, classes). A row's result does not depend on the other rows."""
        values = np.ascontiguousarray(table.values, np.float64)
        n_rows, n_columns = values.shape
        if n_columns < self._n_inputs:
            raise ValueError(f"The table has {n_columns} columns, not {self._n_inputs}.")
        if self._hashes and table.unseen:
            values = _with_hashed_codes(table)
        out = np.empty((self.n_models, n_rows, self._n_classes))
        row, column = run(self._code, values, out)
        if row >= 0:
            raise BadRow(row, _reason(table, row, column))
        return out


def warm_up() -> None:
    """Load the kernel from numba's cache, or compile it, so that no request waits for that."""
    run(np.empty(0, np.int64), np.empty((0, 0)), np.empty((0, 0, 0)))


def _link(programs: list[Ints]) -> Ints:
    """One array, aligned to a cache line: the programs' offsets, then the programs."""
    offsets = np.zeros(len(programs) + -len(programs) % LANES, np.int64)
    ends = np.cumsum([len(offsets), *map(len, programs)])
    offsets[: len(programs)] = ends[:-1]
    memory = np.empty(ends[-1] + LANES, np.int64)
    code = memory[-(memory.ctypes.data // 8) % LANES :][: ends[-1]]
    np.concatenate([offsets, *programs], out=code)
    return code


def _with_hashed_codes(table: Table) -> Floats:
    """Code unlisted strings by content, for a model that knows one, such as an imputer's fill."""
    values = table.values.copy()
    for position, strings in table.unseen.items():
        column = values[:, position]
        listed = len(table.schema.columns[position].categories)
        rows = np.flatnonzero(column >= listed)
        present, which = np.unique(column[rows].astype(np.int64) - listed, return_inverse=True)
        column[rows] = np.array([hashed_code(strings[i]) for i in present.tolist()])[which]
    return values


def _reason(table: Table, row: int, column: int) -> str:
    if column < 0:
        return "a value is missing, or too large for the model"
    name = table.schema.names[column]
    if np.isnan(table.values[row, column]):
        return f"the model cannot take a missing value in column {name!r}"
    value = table.take(slice(row, row + 1)).cells(column).tolist()[0]
    return f"the model was not fitted on the value {value!r} in column {name!r}"
