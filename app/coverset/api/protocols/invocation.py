"""An MLflow scoring request, and its answer."""

from collections.abc import Sequence
from typing import Any, cast

import orjson
from fastapi import Response

from coverset.api.answers import Answerer
from coverset.api.protocols.calls import Call, Headers, check_names, count_rows, source_of_columns
from coverset.api.protocols.messages import Invocation, SplitFrame
from coverset.errors import InvalidInput, quote
from coverset.serving.predictor import Prediction, PredictOptions
from coverset.settings import Limits
from coverset.tables.read.files.options import FileOptions
from coverset.tables.read.json.body import decode_body
from coverset.tables.read.json.source import JsonSource
from coverset.tables.schema import Label, Schema
from coverset.tables.source import Reading, Source

_FORMS = ("dataframe_split", "dataframe_records", "instances", "inputs")
_FILE_TYPES = ("text/csv", "application/vnd.apache.parquet")
_ONE_FORM = f"Send a JSON object with exactly one of {', '.join(_FORMS)}."


def read_invocation(body: bytes, headers: Headers, schema: Schema, limits: Limits) -> Call:
    if headers.get("content-type", "").lower().startswith(_FILE_TYPES):
        return Call(
            cast(Source, _File(body, headers["content-type"], limits)),
            None,
            PredictOptions(),
            _write,
        )
    if body.startswith(b"["):
        raise InvalidInput(_ONE_FORM)
    request = Invocation.model_validate(decode_body(body, limits))
    given = [form for form in _FORMS if getattr(request, form) is not None]
    if len(given) != 1:
        raise InvalidInput(_ONE_FORM)
    source, n_rows = _read_rows(given[0], getattr(request, given[0]), schema, limits)
    choices = PredictOptions(**(vars(request.params) if request.params else {}))
    return Call(source, n_rows, choices, _write)


class _File:
    """Opens the file when it is read, which is off the event loop. Predicting calls only that."""

    def __init__(self, body: bytes, content_type: str, limits: Limits) -> None:
        self._body, self._content_type, self._limits = body, content_type, limits

    def read(
        self, schema: Schema, classes: Sequence[Label] = (), *, new_classes: bool = False
    ) -> Reading:
        source = FileOptions().open(self._body, None, self._limits, self._content_type)
        return source.read(schema, classes, new_classes=new_classes)


def _read_rows(form: str, data: Any, schema: Schema, limits: Limits) -> tuple[Source, int]:
    if isinstance(data, SplitFrame):
        rows = _rows("dataframe_split.data", data.data)
        return JsonSource(limits, rows=rows, columns=_names(data, schema)), len(rows)
    if type(data) is dict and data and form != "dataframe_records":
        return _read_columns(data, schema, limits)
    rows = _rows(form, data)
    if form == "dataframe_records" or type(rows[0]) is dict:
        return JsonSource(limits, records=rows), len(rows)
    if type(rows[0]) is not list and len(schema.columns) == 1:
        rows = [[cell] for cell in rows]
    return JsonSource(limits, rows=rows), len(rows)


def _rows(field: str, data: object) -> list[Any]:
    if type(data) is not list or not data:
        raise InvalidInput(f"`{field}` is {quote(data)}. Send a list of at least one row.")
    return data


def _names(frame: SplitFrame, schema: Schema) -> list[str] | None:
    if frame.columns is None:
        return None
    # pandas numbers the columns of a frame that was given no names.
    if frame.columns == list(range(len(frame.columns))) and "0" not in schema.positions:
        return None
    return list(map(str, frame.columns))


def _read_columns(data: dict[str, Any], schema: Schema, limits: Limits) -> tuple[Source, int]:
    if not any(type(values) is list for values in data.values()):
        return JsonSource(limits, records=[data]), 1
    columns = {name: _rows(name[:60], values) for name, values in data.items()}
    first = next(iter(columns.values()))
    if len(columns) == 1 and type(first[0]) is list:
        return JsonSource(limits, rows=first), len(first)
    check_names(list(columns), schema)
    n_rows = count_rows({name: len(values) for name, values in columns.items()})
    return source_of_columns(columns, limits), n_rows


def _write(answerer: Answerer, prediction: Prediction) -> Response:
    answer: dict[str, Any] = {"predictions": answerer.label_lists(prediction.sets)}
    if prediction.decisions is not None:
        answer |= answerer.decision_fields(prediction.decisions)
    if prediction.warnings:
        answer["warnings"] = prediction.warnings
    return Response(orjson.dumps(answer), 200, answerer.csv_headers(prediction), "application/json")
