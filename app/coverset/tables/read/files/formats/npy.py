"""A matrix that NumPy saved."""

import io
from tokenize import TokenError

import numpy as np
import pyarrow as pa

from coverset.errors import InvalidInput, UnsupportedFormat
from coverset.settings import Limits
from coverset.tables.read.builder import enforce_size
from coverset.tables.read.files.grid import Cells, Grid


class NpyGrid(Grid):
    typed = True

    def __init__(self, data: bytes, limits: Limits) -> None:
        super().__init__()
        file, npy = io.BytesIO(data), np.lib.format
        try:
            first = npy.read_magic(file) == (1, 0)
            read_header = npy.read_array_header_1_0 if first else npy.read_array_header_2_0
            shape, by_column, dtype = read_header(file)
            if len(shape) not in (1, 2) or dtype.kind not in "biuf":
                raise UnsupportedFormat(
                    f"The file is a NumPy array of shape {shape} and type {dtype.name}. "
                    "Send a matrix of numbers, with a row for each case."
                )
            rows, width = (*shape, 1)[:2]
            enforce_size(limits, rows, width)
            cells = np.frombuffer(data, dtype, rows * width, file.tell())
            self._matrix = cells.reshape((rows, width), order="F" if by_column else "C")
        except (ValueError, SyntaxError, TokenError):
            raise InvalidInput("The NumPy file is damaged. Save it again.") from None

    def columns(self, start: int, header: list[str] | None) -> list[Cells]:
        kind = np.float64 if self._matrix.dtype.kind == "f" else self._matrix.dtype.type
        return [pa.chunked_array([column.astype(kind)]) for column in self._matrix.T]
