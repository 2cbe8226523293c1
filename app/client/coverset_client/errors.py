"""What can go wrong, by stable code. Shared by the server and the client."""

import reprlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import not_
from typing import ClassVar

# pydantic refuses the standard library's before Python 3.12.
from typing_extensions import TypedDict, Unpack

_LONGEST_QUOTE = 60


class Location(TypedDict, total=False):
    """Where the cause is: the request's `field`, the data `row` from 0, the `column` by name,
    and a file's `line` (or a sheet's row) from 1."""

    field: str
    row: int
    column: str
    line: int


@dataclass(frozen=True)
class ResultWarning:
    """A warning that goes with a successful answer."""

    code: str
    message: str
    # No location is written as no key: pydantic reads the metadata, and orjson `__dict__`.
    location: Location | None = field(default=None, hash=False, metadata={"exclude_if": not_})

    def __post_init__(self) -> None:
        if not self.location:
            vars(self).pop("location", None)


class CoversetWarning(UserWarning):
    """A `ResultWarning`, as the client issues it through Python's `warnings`."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code, self.message = code, message

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


def quote(value: object) -> str:
    """Spell a user's value for a message: escaped, and short whatever its size."""
    text = repr(value[: _LONGEST_QUOTE + 1]) if isinstance(value, str) else reprlib.repr(value)
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}…"


def quote_some(values: Sequence[object], most: int = 8) -> str:
    """Spell the first few of many values for a message."""
    shown = ", ".join(quote(value) for value in values[:most])
    return shown if len(values) <= most else f"{shown} and {len(values) - most} more"


class CoversetError(Exception):
    """A failure whose message names the cause and, where there is one, the fix."""

    code: ClassVar[str] = "internal_error"

    def __init__(self, *args: object, **location: Unpack[Location]) -> None:
        super().__init__(*args)
        self.location = location or None

    @property
    def detail(self) -> str:
        return str(self)


class Unauthorized(CoversetError):
    code = "unauthorized"


class Forbidden(CoversetError):
    code = "forbidden"


class NotFound(CoversetError):
    code = "not_found"


class MethodNotAllowed(CoversetError):
    code = "method_not_allowed"


class NotCalibrated(CoversetError):
    code = "not_calibrated"


class AmbiguousVersion(CoversetError):
    code = "ambiguous_version"


class InUse(CoversetError):
    code = "in_use"


class NotRefittable(CoversetError):
    code = "not_refittable"


class TooLarge(CoversetError):
    code = "too_large"


class UnsupportedFormat(CoversetError):
    code = "unsupported_format"


class InvalidInput(CoversetError):
    code = "invalid_input"


class UnknownLabel(CoversetError):
    code = "unknown_label"

    def with_way_to_count(self) -> "UnknownLabel":
        fix = "To count it as a class that every set misses, set `new_labels`."
        return UnknownLabel(f"{self} {fix}", **self.location or {})


class TooFewRows(CoversetError):
    code = "too_few_rows"


class RowsSeenInTraining(CoversetError):
    code = "rows_seen_in_training"


class RowsAlreadyStored(CoversetError):
    code = "rows_already_stored"


class UnsafeModel(CoversetError):
    code = "unsafe_model"


class IncompatibleModel(CoversetError):
    code = "incompatible_model"


class RemoteFailed(CoversetError):
    code = "remote_failed"


class Overloaded(CoversetError):
    code = "overloaded"


class Unavailable(CoversetError):
    code = "unavailable"

    def __init__(self, detail: str, *, passing: bool = False) -> None:
        """`passing` marks an outage, which work can wait out, as against damage or a full disk."""
        super().__init__(detail)
        self.passing = passing
