"""The form that `push` sends: a model's file, and any rows to calibrate it on."""

import csv
import io
from collections.abc import Callable, Mapping
from typing import Any

from coverset_client.bodies import form, is_file, read_file, rows_and_fields
from coverset_client.errors import InvalidInput
from coverset_client.model_files import ModelFile
from coverset_client.rows import Rows, as_list, can_write_parquet, to_json
from coverset_client.transport import Body

_LABEL_COLUMN = "coverset_label"


def upload_form(write: Callable[[], ModelFile], data: Any, options: Mapping[str, Any]) -> Body:
    model, fields = write(), dict(options)
    files = {"model": (model.name, model.content)}
    given = fields.pop("classes")
    classes = model.classes if given is None else as_list(given, "classes")
    if is_file(data):
        files["file"] = read_file(data)
    elif data is not None:
        rows, fields = rows_and_fields(data, fields)
        if "labels" not in fields:
            raise InvalidInput("The rows need `labels`.")
        files["file"], layout = _as_file(rows, fields["labels"], model.columns)
        fields |= layout
    if classes is not None:
        # As one JSON list, since a form's own fields would not tell "1" from 1.
        fields["classes"] = to_json(classes).decode()
    return form(fields, **files)


def _as_file(
    rows: Rows, labels: list[Any], own_names: list[str] | None
) -> tuple[tuple[str, bytes], dict[str, Any]]:
    """The file, and the options that it is read by."""
    rows.check_rectangular()
    if own_names is None and rows.columns is None and rows.field == "rows":
        # Only a file without a header is bound by position, whatever the model's names.
        layout = {"labels": rows.width + 1, "header": False, "decimal": "."}
        return ("rows.csv", _headless_csv(rows, labels)), layout
    if can_write_parquet():
        from coverset_client.parquet import to_parquet

        file = "rows.parquet", to_parquet(rows, own_names or [], {_LABEL_COLUMN: labels})
    else:
        file = "rows.jsonl", _json_lines(rows, own_names or [], labels)
    return file, {"labels": _LABEL_COLUMN}


def _headless_csv(rows: Rows, labels: list[Any]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    cells = zip(rows.plain(), Rows([labels], None).plain()[0], strict=True)
    writer.writerows([*row, label] for row, label in cells)
    return text.getvalue().encode()


def _json_lines(rows: Rows, own_names: list[str], labels: list[Any]) -> bytes:
    records = rows.plain()
    if rows.field == "rows":
        names = rows.names(own_names)
        records = [dict(zip(names, row, strict=True)) for row in records]
    pairs = zip(records, labels, strict=True)
    return b"\n".join(to_json(record | {_LABEL_COLUMN: label}) for record, label in pairs)
