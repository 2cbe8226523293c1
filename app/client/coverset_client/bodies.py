"""A method's arguments as the body of a request."""

import math
from collections.abc import Mapping
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any, TypeGuard

import orjson

from coverset_client.errors import InvalidInput
from coverset_client.rows import Rows, as_ids, as_list, to_json
from coverset_client.transport import Body

# The lists with an entry for each row, and the field that names their column in a file.
COLUMN_FIELDS = {"labels": "label_column", "ids": "id_column", "groups": "group_column"}
PER_ROW = (*COLUMN_FIELDS, "u")
_LABEL_COLUMN = "coverset_label"


def is_path(data: object) -> TypeGuard[str | PathLike[str]]:
    return isinstance(data, str | PathLike)


def read_file(path: str | PathLike[str]) -> tuple[str, bytes]:
    return Path(path).name, Path(path).read_bytes()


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


def rows_and_fields(data: Any, options: Mapping[str, Any]) -> tuple[Rows, dict[str, Any]]:
    """Rows in memory. A column that an option names moves out of them, into that option."""
    fields = given(options)
    rows = Rows.of(data, fields.pop("columns", None))
    # Left among the rows, the labels would be a new model's best feature.
    if column_name := rows.name_of(options.get("labels")):
        fields["labels"] = column_name
    # The server then remembers the column, and keeps it from the features of later refits too.
    if column_name := rows.name_of(options.get("groups")):
        fields["groups"] = column_name
    if isinstance(fields.get("groups"), str):
        fields["group_column"] = fields.pop("groups")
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
    fields = orjson.loads(to_json(given(options)))
    for name, column_field in COLUMN_FIELDS.items():
        if isinstance(fields.get(name), str | int):
            fields[column_field] = fields.pop(name)
    if "labels" in fields:
        raise InvalidInput("With a file, `labels` is the name of the column that holds them.")
    nested = {name: to_json(value) for name, value in fields.items() if isinstance(value, dict)}
    return Body(fields=fields | nested, files=files)


def body_of(data: Any, options: Mapping[str, Any]) -> Body:
    """For rows in a file or in memory, or for none."""
    if data is None:
        return Body(to_json(given(options)))
    if is_path(data):
        return form(options, file=read_file(data))
    rows, fields = rows_and_fields(data, options)
    return Body(to_json(rows.as_fields() | fields))


def upload_form(model: Any, data: Any, options: Mapping[str, Any]) -> Body:
    """A fitted model, and any rows to calibrate it on."""
    if is_path(model) and Path(model).suffix == ".skops":
        files = {"model": read_file(model)}
    else:
        from coverset_client.export import converted, load_joblib

        model = load_joblib(Path(model)) if is_path(model) else model
        files = {"model": ("model.skops", converted(model))}
    if data is None:
        return form(options, **files)
    if is_path(data):
        return form(options, file=read_file(data), **files)

    from coverset_client.parquet import to_parquet

    rows, fields = rows_and_fields(data, options)
    if "labels" not in fields:
        raise InvalidInput("The rows need `labels`.")
    names = list(getattr(model, "feature_names_in_", ()))
    table = to_parquet(rows, names, {_LABEL_COLUMN: fields["labels"]})
    return form(fields | {"labels": _LABEL_COLUMN}, file=("rows.parquet", table), **files)
