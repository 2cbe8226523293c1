"""What all options are declared with, and how their faults are told."""

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import or_
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    StrictFloat,
    StrictInt,
    StrictStr,
    create_model,
)

from coverset.errors import Location

_MOST_FINDINGS = 8
_PLACES = ("body", "query", "path", "header")
_PER_ROW = ("labels", "groups", "ids", "u")
_TYPE_PREFIXES = ("constrained-", "function-", "literal[")


def _refuse_booleans(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("it must be a number, not true or false")
    return value


_Item = TypeVar("_Item")
# A million bad labels would otherwise make a million errors.
Many = Annotated[list[_Item], Field(fail_fast=True)]
NotBoolean = BeforeValidator(_refuse_booleans)
StrictLabel = StrictStr | StrictInt | StrictFloat | StrictBool
Alpha = Annotated[float, Field(gt=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**53), NotBoolean]
Count = Annotated[int, Field(ge=0, lt=2**31), NotBoolean]
PositiveCount = Annotated[int, Field(ge=1, lt=2**31), NotBoolean]


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


def all_optional(model: type[BaseModel], base: type[BaseModel], without: object = None) -> Any:
    """A subclass of `base` with the fields of `model`, each null by default.

    The type `without` is taken out of their unions.
    """
    fields: dict[str, Any] = {}
    for name, field in model.model_fields.items():
        kind: Any = (
            Annotated[field.annotation, *field.metadata] if field.metadata else field.annotation
        )
        members = get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)
        texts = {key: getattr(field, key) for key in ("title", "description", "json_schema_extra")}
        kept = [member for member in members if member != without]
        fields[name] = reduce(or_, [*kept, None]), Field(None, **texts)
    return create_model(f"Optional{model.__name__}", __base__=base, **fields)


def explain(errors: Sequence[Mapping[str, Any]]) -> str:
    """Say what validation found, without echoing the input."""
    findings: dict[str, list[str]] = {}
    for error in errors[:_MOST_FINDINGS]:
        # A client that sends a batch in pieces can renumber only the row in the location.
        if "row" in (at := location_of(error)) and at != location_of(errors[0]):
            continue
        field = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in _path(error))
        known = {
            "extra_forbidden": "No such field; check its spelling",
            "missing": "It is required",
        }
        message = known.get(error["type"], error["msg"].removeprefix("Value error, "))
        findings.setdefault(field.removeprefix("."), []).append(message)
    return " ".join(f"`{field}`: {', or: '.join(each)}." for field, each in findings.items())


def location_of(error: Mapping[str, Any]) -> Location:
    match _path(error):
        case [str(field), int(row), *_] if field in _PER_ROW:
            return {"field": field, "row": row}
        case [str(field), *_] if error["loc"] != ("body",):
            return {"field": field}
    return {}


def _path(error: Mapping[str, Any]) -> list[str | int]:
    path = [p if isinstance(p, int) else p[:60] for p in error["loc"]]
    path = [part for part in path if isinstance(part, int) or not _is_type(part)]
    return path[1:] if len(path) > 1 and path[0] in _PLACES else path


def _is_type(part: str) -> bool:
    """Pydantic puts the members of a union in an error's path."""
    return part in ("str", "int", "float", "bool") or part.startswith(_TYPE_PREFIXES)
