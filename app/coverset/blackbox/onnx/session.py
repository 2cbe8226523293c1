"""One model in onnxruntime: on one thread, in bounded memory and, where need be, time."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from coverset.arrays import Floats, kernel
from coverset.blackbox.base import BadRow
from coverset.blackbox.onnx.signature import Input
from coverset.errors import quote
from coverset.tables.table import Table

# For the tensors of all the runs of one model that are under way, beside its weights.
_WORKING_BYTES = 2**30
_FATAL_ONLY = 4
# Above this, a float64 cell may not be the integer that was sent.
_EXACT_INTEGERS = 2.0**53

_opening = threading.Lock()
onnxruntime.disable_telemetry_events()


class RunFailed(Exception):
    """onnxruntime refused some rows, or ran out of memory on them."""


class Overran(RunFailed):
    """A run was stopped for its time or its memory."""


class Session:
    def __init__(self, data: bytes, inputs: Sequence[Input], seconds: float | None) -> None:
        """`inputs` are all those of the table's columns. A run is stopped after `seconds`."""
        self._session, self._seconds = _open(data), seconds
        read = {each.name for each in self._session.get_inputs()}
        ends = np.cumsum([each.width for each in inputs]).tolist()
        self._feeds = [
            (each, slice(end - each.width, end), (-1, *each.shape), np.dtype(each.dtype))
            for each, end in zip(inputs, ends, strict=True)
            if each.name in read
        ]
        self._ranges = np.tile([-np.inf, np.inf, 0], (ends[-1], 1))
        for _, columns, _, dtype in self._feeds:
            if dtype.kind != "O":
                self._ranges[columns] = _range_of(dtype)

    def tensors(self, table: Table) -> dict[str, NDArray[Any]]:
        """Each input's tensor. A cell that its type would change, beyond rounding, is refused."""
        values = table.values
        if (cell := _first_misfit(values, self._ranges)) >= 0:
            row, at = divmod(cell, len(self._ranges))
            low, high, whole = self._ranges[at]
            raise BadRow(
                row,
                f"column {quote(table.schema.names[at])} holds {values[row, at]:g}, but the model "
                f"takes {'whole ' * bool(whole)}numbers from {low:g} to {high:g} there.",
            )
        return {
            each.name: (
                _strings(table, columns, each.blank)
                if dtype.kind == "O"
                else values[:, columns].astype(dtype)
            ).reshape(shape)
            for each, columns, shape, dtype in self._feeds
        }

    def run(self, output: str, tensors: dict[str, NDArray[Any]]) -> NDArray[Any]:
        options = timer = None
        if self._seconds is not None:
            options = onnxruntime.RunOptions()
            timer = threading.Timer(self._seconds, setattr, (options, "terminate", True))
            timer.daemon = True
            timer.start()
        try:
            result: NDArray[Any] = self._session.run([output], tensors, options)[0]
        except Exception as error:
            # onnxruntime's errors share no base class.
            if options is not None and options.terminate:
                raise Overran(f"it was stopped after {self._seconds:.3g} seconds") from None
            if "BFCArena" in str(error):
                raise Overran(f"it needs over {_WORKING_BYTES >> 20:,} MiB of memory") from None
            raise RunFailed(reason_of(error)) from None
        finally:
            if timer is not None:
                timer.cancel()
        return result


def reason_of(error: Exception) -> str:
    return " ".join(str(error).rpartition("Status Message: ")[2].split())[-300:].rstrip(".")


def _open(data: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY
    # A pattern is kept for every size of batch that was ever seen.
    options.enable_mem_pattern = False
    options.add_session_config_entry("session.load_model_format", "ONNX")
    options.add_session_config_entry("session.use_env_allocators", "1")
    memory = onnxruntime.OrtMemoryInfo(
        "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    )
    arena = {"max_mem": _WORKING_BYTES + 3 * len(data), "arena_extend_strategy": 1}
    # Only an arena of the whole process can be limited, but a session keeps the one that it finds.
    with _opening:
        onnxruntime.create_and_register_allocator(memory, onnxruntime.OrtArenaCfg(arena))
        return onnxruntime.InferenceSession(
            data,
            options,
            providers=["CPUExecutionProvider"],
            # Folding computes tensors of any size, outside the arena.
            disabled_optimizers=["ConstantFolding"],
            enable_fallback=False,
        )


def _range_of(dtype: np.dtype[Any]) -> tuple[float, float, bool]:
    """The least and the most that it holds, and whether only whole numbers."""
    if dtype.kind == "f":
        return float(np.finfo(dtype).min), float(np.finfo(dtype).max), False
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return max(low, -_EXACT_INTEGERS), min(high, _EXACT_INTEGERS), True


@kernel
def _first_misfit(values: Floats, ranges: Floats) -> int:
    for row in range(len(values)):
        for at in range(len(ranges)):
            cell = values[row, at]
            if cell < ranges[at, 0] or cell > ranges[at, 1]:
                return row * len(ranges) + at
            if ranges[at, 2] and cell != np.floor(cell):
                return row * len(ranges) + at
    return -1


def _strings(table: Table, columns: slice, blank: str) -> NDArray[np.object_]:
    out = np.empty((len(table), columns.stop - columns.start), dtype=object)
    for at in range(columns.start, columns.stop):
        levels, codes = table.levels(at), table.values[:, at].tolist()
        out[:, at - columns.start] = [levels[int(c)] if c == c else blank for c in codes]
    return out
