"""What both adapters share: reading a request, and running it on or off the event loop."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fastapi import Request, Response

from coverset.api.answers import Answerer
from coverset.api.routing import read_body
from coverset.api.runtime import INLINE_SECONDS, Runtime
from coverset.errors import InvalidInput, quote, quote_some
from coverset.serving.predictor import Prediction, PredictOptions
from coverset.settings import Limits
from coverset.tables.read.encodings import json_as_utf8
from coverset.tables.read.json.body import LARGE_BODY_BYTES
from coverset.tables.read.json.source import JsonSource
from coverset.tables.schema import Schema
from coverset.tables.source import Source

Headers = Mapping[str, str]


@dataclass(slots=True)
class Call:
    """A request in our own terms, and the way to answer it in its caller's."""

    source: Source
    # None where only reading the rows will tell.
    n_rows: int | None
    choices: PredictOptions
    write: Callable[[Answerer, Prediction], Response]

    def run(self, answerer: Answerer) -> Response:
        return self.write(answerer, answerer.predict(self.source, self.choices))


Reader = Callable[[bytes, Headers, Schema, Limits], Call]


async def answer(
    read: Reader, runtime: Runtime, name: str, selector: str, request: Request
) -> Response:
    body = await read_body(request)
    headers = {k.decode("latin-1"): v.decode("latin-1") for k, v in request.scope["headers"]}
    if "json;" in (content_type := headers.get("content-type", "")):
        body = json_as_utf8(body, content_type)
    answerer = (await runtime.load(name, selector)).derive(Answerer)
    arguments = body, headers, answerer.predictor.record.schema, runtime.settings
    if len(body) > LARGE_BODY_BYTES:
        return await runtime.offload(lambda: read(*arguments).run(answerer))
    call = read(*arguments)
    seconds_for = answerer.predictor.seconds_for
    if call.n_rows is not None and seconds_for(call.n_rows, call.choices) < INLINE_SECONDS:
        return call.run(answerer)
    return await runtime.offload(call.run, answerer)


def check_names(names: Sequence[str], schema: Schema) -> None:
    """Columns that come one by one are in no order, so they never bind by position."""
    given = set(names)
    if len(given) < len(names):
        raise InvalidInput("Two inputs have the same name. Send each column once.")
    lacking = [c.name for c in schema.columns if c.kind != "ignored" and c.name not in given]
    if lacking:
        raise InvalidInput(
            f"The model needs {quote_some(lacking)}, and the inputs are {quote_some(names)}. "
            "Name one input for each column, or send a single one of rows × columns."
        )


def count_rows(lengths: Mapping[str, int]) -> int:
    first, n_rows = next(iter(lengths.items()))
    for name, length in lengths.items():
        if length != n_rows:
            raise InvalidInput(
                f"Input {quote(name)} has {length:,} rows, and {quote(first)} has {n_rows:,}. "
                "Send a value for each row, with null for a missing one."
            )
    return n_rows


def source_of_columns(columns: Mapping[str, list[Any]], limits: Limits) -> Source:
    rows = list(map(list, zip(*columns.values(), strict=True)))
    return JsonSource(limits, rows=rows, columns=list(columns))
