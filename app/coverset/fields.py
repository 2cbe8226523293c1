"""What all options are declared with, and how their faults are told."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

_MOST_FINDINGS = 8
_PLACES = ("body", "query", "path", "header")
_TYPE_PREFIXES = ("constrained-", "function-", "literal[")


def _refuse_booleans(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("it must be a number, not true or false")
    return value


_Item = TypeVar("_Item")
# A million bad labels would otherwise make a million errors.
Many = Annotated[list[_Item], Field(fail_fast=True)]
NotBoolean = BeforeValidator(_refuse_booleans)
Alpha = Annotated[float, Field(gt=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**53), NotBoolean]
Count = Annotated[int, Field(ge=0, lt=2**31), NotBoolean]
PositiveCount = Annotated[int, Field(ge=1, lt=2**31), NotBoolean]


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


def explain(errors: Sequence[Mapping[str, Any]]) -> str:
    """Say what validation found, without echoing the input."""
    findings: dict[str, list[str]] = {}
    for error in errors[:_MOST_FINDINGS]:
        path = [part for part in error["loc"] if isinstance(part, int) or not _is_type(part)]
        path = path[1:] if len(path) > 1 and path[0] in _PLACES else path
        field = "".join(f"[{part}]" if isinstance(part, int) else f".{part[:60]}" for part in path)
        known = {
            "extra_forbidden": "No such field; check its spelling",
            "missing": "It is required",
        }
        message = known.get(error["type"], error["msg"].removeprefix("Value error, "))
        findings.setdefault(field.removeprefix("."), []).append(message)
    return " ".join(f"`{field}`: {', or: '.join(each)}." for field, each in findings.items())


def _is_type(part: str) -> bool:
    """Pydantic puts the members of a union in an error's path."""
    return part in ("str", "int", "float", "bool") or part.startswith(_TYPE_PREFIXES)
