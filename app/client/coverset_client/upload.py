"""A fitted model, and the rows to calibrate it on, as one form."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from coverset_client.bodies import form, is_path, read_file, rows_and_fields
from coverset_client.errors import InvalidInput
from coverset_client.transport import Body

_LABEL_COLUMN = "coverset_label"


def upload_form(model: Any, data: Any, options: Mapping[str, Any]) -> Body:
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
