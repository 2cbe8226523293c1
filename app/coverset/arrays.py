"""Array types, and the one way that kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Hashes = NDArray[np.uint64]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile with numba. Serial, since its parallel mode aborts under threads or fork."""
    return cast(_Function, numba.njit(nogil=True, cache=True, error_model="numpy")(function))


def subroutine(function: _Function) -> _Function:
    """Compile a part of a kernel. Python cannot call it, which makes it quicker to compile."""
    unwrapped: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(_Function, numba.njit(error_model="numpy", **unwrapped)(function))
