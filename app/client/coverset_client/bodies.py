"""A method's arguments as the body of a request."""

import io
import math
from collections.abc import Mapping
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import IO, Any, TypeGuard

import orjson

from coverset_client.errors import InvalidInput
from coverset_client.outputs import Outputs
from coverset_client.rows import Rows, as_ids, as_list, to_json
from coverset_client.transport import Body

# The lists with an entry for each row, and the field that names their column in a file.
COLUMN_FIELDS = {
    "labels": "label_column",
    "ids": "id_column",
    "groups": "group_column",
    "weights": "weight_column",
}
PER_ROW = (*COLUMN_FIELDS, "u")

File = str | PathLike[str] | IO[bytes] | io.IOBase


def is_file(data: object) -> TypeGuard[File]:
    return isinstance(data, str | PathLike | io.IOBase)


def read_file(file: File) -> tuple[str, bytes]:
    if isinstance(file, str | PathLike):
        return Path(file).name, Path(file).read_bytes()
    content = file.read()
    return "rows", content.encode() if isinstance(content, str) else content


def _refuse_non_finite(name: str, value: object) -> None:
    """It would be sent as null, which asks for the default."""
    if isinstance(value, Mapping):
        for inner, each in value.items():
            _refuse_non_finite(inner, each)
    elif isinstance(value, Real) and not math.isfinite(value):
        raise InvalidInput(f"`{name}` is {value}. Pass a finite number.")


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that are set, with a plain list for each one that has a value per row."""
    fields = {name: value for name, value in options.items() if value is not None}
    for name, value in fields.items():
        if name in PER_ROW and not (name in COLUMN_FIELDS and isinstance(value, str | int)):
            fields[name] = as_ids(value) if name == "ids" else as_list(value, name)
        else:
            _refuse_non_finite(name, value)
    return fields


def _rows(data: Any, fields: dict[str, Any]) -> Rows:
    columns = fields.pop("columns", None)
    if (data is None) == ("outputs" not in fields):
        raise InvalidInput("Pass the rows as `data`, or a model's `outputs`: one of the two.")
    return Outputs.of(fields.pop("outputs"), columns) if data is None else Rows.of(data, columns)


def rows_and_fields(
    data: Any, options: Mapping[str, Any], *, may_be_empty: bool = False
) -> tuple[Rows, dict[str, Any]]:
    """Rows in memory. A column that an option names moves out of them, into that option."""
    fields = given(options)
    rows = _rows(data, fields)
    if not (rows or may_be_empty):
        raise InvalidInput("There are no rows. Pass at least one.")
    if "weight_column" in fields and "weights" not in fields:
        fields["weights"] = fields.pop("weight_column")
    # Left among the rows, these would be a new model's features.
    for name in ("labels", "groups", "weights"):
        if column_name := rows.name_of(options.get(name)):
            fields[name] = column_name
    # The server then remembers the column, and keeps it from the features of later refits too.
    for name in ("groups", "weights"):
        if isinstance(fields.get(name), str):
            fields[COLUMN_FIELDS[name]] = fields.pop(name)
    for name in PER_ROW:
        if name not in fields:
            continue
        if not isinstance(fields[name], list):
            rows, column = rows.take_column(fields[name], name)
            fields |= given({name: column})
        if len(fields[name]) != len(rows):
            raise InvalidInput(
                f"`{name}` has {len(fields[name]):,} entries for {len(rows):,} rows. "
                "Pass one for each row."
            )
    return rows, fields


def form(options: Mapping[str, Any], **files: tuple[str, bytes]) -> Body:
    if options.get("outputs") is not None:
        raise InvalidInput("`outputs` take the place of the rows, and do not go with a file.")
    fields = orjson.loads(to_json(given(options)))
    for name, column_field in COLUMN_FIELDS.items():
        if isinstance(fields.get(name), str | int):
            fields[column_field] = fields.pop(name)
        elif name in fields:
            raise InvalidInput(f"With a file, `{name}` is the name of the column that holds them.")
    nested = {name: to_json(value) for name, value in fields.items() if isinstance(value, dict)}
    return Body(fields=fields | nested, files=files)


def _target_fields(target: Any) -> dict[str, Any]:
    """From rows in memory, or from the API's own object, which may hold such rows."""
    keys = {"rows", "records", "outputs", "columns", "served"}
    if not (isinstance(target, Mapping) and target.keys() & keys):
        target = {"rows": target}
    fields = given(target)
    if "served" in fields or {"rows", "records"} <= fields.keys():
        return fields
    rows = _rows(fields.pop("rows", fields.pop("records", None)), fields)
    return rows.as_fields() | fields


def body_of(data: Any, options: Mapping[str, Any]) -> Body:
    """For rows in a file or in memory, or for none."""
    options = dict(options)
    target_file, target = options.pop("target_file", None), options.get("target")
    if target is not None and is_file(target) and target_file is None:
        target_file = options.pop("target")
    elif target is not None:
        options["target"] = _target_fields(target)
    if target_file is not None:
        if not is_file(data):
            raise InvalidInput(
                "A target in a file goes with labelled rows in a file. Otherwise, pass its rows "
                "as `target`."
            )
        return form(options, file=read_file(data), target_file=read_file(target_file))
    if data is None and options.get("outputs") is None:
        return Body(to_json(given(options)))
    if is_file(data):
        return form(options, file=read_file(data))
    rows, fields = rows_and_fields(data, options)
    return Body(to_json(rows.as_fields() | fields))
