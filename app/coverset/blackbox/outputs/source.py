"""Rows that came as `outputs`, in JSON or in JSON Lines."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import orjson

from coverset.blackbox.base import Locator
from coverset.blackbox.outputs.scores import Scores, read_scores
from coverset.errors import InvalidInput, ResultWarning, UnknownLabel, quote, quote_some
from coverset.settings import Limits
from coverset.tables.read.builder import enforce_size
from coverset.tables.read.encodings import to_utf8
from coverset.tables.read.files.text import lines_of
from coverset.tables.read.json.body import without_minus_infinity
from coverset.tables.read.json.source import JsonSource
from coverset.tables.schema import Column, Label, Schema, spell
from coverset.tables.source import Reading, Source, entries_of, where
from coverset.tables.table import Table

_LOCATE = entries_of("outputs")
_FIRST_LINE = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{[^\r\n]*"outputs"\s*:\s*(\[\s*)?\{')


class OutputsSource:
    """`rest` holds all else that came with each row: other columns, a label, an id.

    To any model but one that takes outputs, it is just `rest`.
    """

    def __init__(self, rest: Source, limits: Limits) -> None:
        self._rest, self._limits = rest, limits
        self.infer_schema, self.take_groups_from = rest.infer_schema, rest.take_groups_from
        self.take_weights = rest.take_weights
        self.header_names, self.free_names = rest.header_names, rest.free_names
        self.sent_names = rest.sent_names

    def read(
        self, schema: Schema, classes: Sequence[Label] = (), *, new_classes: bool = False
    ) -> Reading:
        return self._rest.read(schema, classes, new_classes=new_classes)

    def infer_column(self, name: str, schema: Schema) -> Column:
        return self._rest.infer_column(name, schema)

    def read_outputs(
        self, schema: Schema, classes: Sequence[Label], new_classes: bool, *, logits: bool
    ) -> Reading:
        """`schema` has a column for each class, and then those to group by."""
        n_classes = len(classes)
        reading, outputs = self._read_rest(Schema(schema.columns[n_classes:]), classes, new_classes)
        enforce_size(self._limits, len(outputs), len(schema.columns))
        scores = read_scores(outputs, classes, reading.locate, logits=logits)
        if reading.labels is not None and scores.unlisted.all():
            raise UnknownLabel(
                f"No row of `outputs` names any of the model's classes, {quote_some(classes)}: the "
                f"first has {quote(scores.strays.get(0))}. Register them as the model spells them.",
                field="outputs",
            )
        unseen = {n_classes + at: levels for at, levels in reading.table.unseen.items()}
        return replace(
            reading,
            table=Table(schema, np.hstack([scores.values, reading.table.values]), unseen),
            unlisted=scores.unlisted if scores.unlisted.any() else None,
            warnings=reading.warnings + _report_strays(scores, reading.locate),
        )

    def _read_rest(
        self, schema: Schema, classes: Sequence[Label], new_classes: bool
    ) -> tuple[Reading, list[Any]]:
        """Also the output of each row that is read."""
        raise NotImplementedError


class JsonOutputs(OutputsSource):
    """`fields` are those of a `JsonSource`. Its `rows` or `records` hold the other columns."""

    def __init__(self, limits: Limits, outputs: Any, **fields: Any) -> None:
        if type(outputs) is not list or not outputs:
            raise InvalidInput(
                f"`outputs` is {quote(outputs)}. Send a list with an entry for each row, such as "
                '[{"a": 0.7, "b": 0.2}].',
                field="outputs",
            )
        self._outputs = outputs
        self._has_columns = any(fields[name] is not None for name in ("rows", "records", "columns"))
        if not self._has_columns:
            fields["records"] = [{"outputs": None}] * len(outputs)
        super().__init__(JsonSource(limits, **fields), limits)

    def read(
        self, schema: Schema, classes: Sequence[Label] = (), *, new_classes: bool = False
    ) -> Reading:
        raise InvalidInput(
            "`outputs` is for models of the kinds probabilities and logits. This one takes its "
            "input as `rows` or `records`.",
            field="outputs",
        )

    def infer_column(self, name: str, schema: Schema) -> Column:
        self._require_column(name)
        return self._rest.infer_column(
            name, Schema(tuple(c for c in schema.columns if not c.feature))
        )

    def _require_column(self, name: str) -> None:
        if not self._has_columns:
            raise InvalidInput(
                f"The data lacks the column {quote(name)}. Send it beside `outputs`, as `records` "
                "with an object for each row.",
                column=name,
            )

    def _read_rest(
        self, schema: Schema, classes: Sequence[Label], new_classes: bool
    ) -> tuple[Reading, list[Any]]:
        if schema.columns:
            self._require_column(schema.names[0])
        reading = self._rest.read(schema, classes, new_classes=new_classes)
        if self._has_columns and not schema.columns and self._repeats_outputs(classes):
            raise InvalidInput(
                "Send `outputs` in place of `rows` or `records`, and not both. Beside it, those "
                "hold only named columns to group by.",
                field="outputs",
            )
        if len(reading.table) != len(self._outputs):
            raise InvalidInput(
                f"`outputs` has {len(self._outputs):,} entries for the {len(reading.table):,} rows "
                "beside it. Send one for each row.",
                field="outputs",
            )
        reading.locate = _LOCATE
        return reading, self._outputs

    def _repeats_outputs(self, classes: Sequence[Label]) -> bool:
        return not {None, *map(spell, classes)}.isdisjoint(self.free_names(Schema(())))


class JsonLinesOutputs(OutputsSource):
    """Each line has its scores under the key `outputs`."""

    def __init__(self, rest: Source, limits: Limits, data: bytes, encoding: str | None) -> None:
        super().__init__(rest, limits)
        self._data, self._encoding = data, encoding

    def _read_rest(
        self, schema: Schema, classes: Sequence[Label], new_classes: bool
    ) -> tuple[Reading, list[Any]]:
        reading = self._rest.read(schema, classes, new_classes=new_classes)
        # Lines without a label may have been left out.
        wanted = {where(reading.locate(row)).get("line") for row in range(len(reading.table))}
        text = without_minus_infinity(to_utf8(self._data, self._encoding)[0])
        lines = enumerate(lines_of(text, 0), 1)
        return reading, [orjson.loads(line).get("outputs") for at, line in lines if at in wanted]


def with_outputs(source: Source, limits: Limits, data: bytes, encoding: str | None) -> Source:
    """A file's source, able to read its `outputs` if it is JSON Lines and has them."""
    return JsonLinesOutputs(source, limits, data, encoding) if _FIRST_LINE.match(data) else source


def _report_strays(scores: Scores, locate: Locator) -> list[ResultWarning]:
    if not scores.strays:
        return []
    place = locate(next(iter(scores.strays)))
    message = (
        f"On {len(scores.strays):,} of {len(scores.values):,} rows (first at {place}) the best "
        f"token is no class: {quote_some(list(dict.fromkeys(scores.strays.values())))}. Such "
        "tokens are passed over. Have the model answer with a class, spelt as it is registered."
    )
    return [ResultWarning("best_token_no_class", message, where(place))]
