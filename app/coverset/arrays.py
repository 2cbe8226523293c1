"""Array types, the one way that kernels are compiled, and the kernel that layers share."""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Hashes = NDArray[np.uint64]

_Function = TypeVar("_Function", bound=Callable[..., Any])


@cache
def _source_digest(layer: str) -> int:
    sources = [Path(__file__), *sorted((Path(__file__).parent / layer).rglob("*.py"))]
    return zlib.crc32(b"".join(map(Path.read_bytes, sources)))


def kernel(function: _Function) -> _Function:
    """Compile with numba. Serial, since its parallel mode aborts under threads or fork."""
    # numba's cache watches a kernel's own file, not those that it calls into, and so would run
    # old code after an upgrade. It files its entries under this name.
    function.__qualname__ += f"_{_source_digest(function.__module__.split('.')[1]):08x}"
    return cast(_Function, numba.njit(nogil=True, cache=True, error_model="numpy")(function))


def subroutine(function: _Function) -> _Function:
    """Compile a part of a kernel. Python cannot call it, which makes it quicker to compile."""
    unwrapped: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(_Function, numba.njit(error_model="numpy", **unwrapped)(function))


@kernel
def mix(bits: np.uint64) -> np.uint64:
    """SplitMix64's output function, a bijection. Stored hashes rely on it never changing."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
