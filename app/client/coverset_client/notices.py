"""The server's warnings as Python's."""

import inspect
import warnings
from typing import Protocol, TypeVar

from coverset_client.errors import CoversetWarning, ResultWarning


class _Warns(Protocol):
    @property
    def warnings(self) -> list[ResultWarning]: ...


_Result = TypeVar("_Result", bound=_Warns)


def warned(result: _Result) -> _Result:
    """Issue a result's warnings, as from the line that called the client."""
    for warning in result.warnings:
        level, frame = 1, inspect.currentframe()
        while frame and frame.f_globals.get("__package__") == __package__:
            level, frame = level + 1, frame.f_back
        warnings.warn(CoversetWarning(warning.code, warning.message), stacklevel=level)
    return result
