"""The two ways to send rows: JSON, and a form with a file."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Annotated, Any

from fastapi import UploadFile
from pydantic import Field, SkipValidation, field_validator

from coverset.blackbox.outputs.source import JsonOutputs, with_outputs
from coverset.errors import InvalidInput, RowsAlreadyStored, RowsSeenInTraining
from coverset.fields import Many, Options, PositiveCount, StrictLabel
from coverset.monitoring.recorder import LONGEST_ID
from coverset.service.context import Service
from coverset.service.from_feedback import FromFeedback, feedback_source
from coverset.service.from_version import version_source
from coverset.settings import Limits
from coverset.tables.read.files.options import FileOptions
from coverset.tables.read.files.packed import unpack
from coverset.tables.read.json.source import JsonSource
from coverset.tables.read.multi_label import NOT_SERVED
from coverset.tables.source import Source

Label = StrictLabel
Cell = float | str | bool | None
Draws = Annotated[
    Many[Annotated[float, Field(ge=0, le=1)]] | None,
    Field(description="One number per row, for the randomization `fresh`."),
]
RowId = Annotated[str, Field(min_length=1, max_length=LONGEST_ID)]
ColumnOption = Annotated[str | None, Field(description="A name, or a position from 1.")]

# Made-up rows for the examples, which run against the demo model.
FLOWERS = {
    "rows": [
        [5.05, 3.35, 1.45, 0.25],
        [4.85, 3.15, 1.55, 0.15],
        [5.35, 3.75, 1.35, 0.35],
        [5.95, 2.85, 4.25, 1.35],
        [6.25, 2.65, 4.85, 1.55],
        [5.55, 2.45, 3.85, 1.15],
        [6.55, 3.05, 5.55, 2.05],
        [6.05, 2.75, 4.95, 1.75],
        [7.15, 3.15, 5.95, 2.15],
    ],
    "labels": ["setosa"] * 3 + ["versicolor"] * 3 + ["virginica"] * 3,
    "activate": False,
}


def example(**fields: Any) -> dict[str, Any]:
    return {"examples": [fields]}


class JsonRows(Options):
    # The table reader checks the cells, far faster and by the model's columns.
    rows: SkipValidation[list[list[Cell]] | None] = Field(
        None, description="Lists in the model's column order, or in that of `columns`."
    )
    records: SkipValidation[list[dict[str, Cell]] | None] = Field(
        None, description="Objects, bound by name. Send these or `rows`."
    )
    columns: Many[str] | None = None

    @field_validator("labels", mode="before", check_fields=False)
    @classmethod
    def _refuse_tags(cls, labels: Any) -> Any:
        for row, each in enumerate(labels if type(labels) is list else ()):
            if type(each) is list and len(each) > 1:
                message = f"`labels[{row}]` has several for one row. {NOT_SERVED}"
                raise InvalidInput(message, field="labels", row=row)
        return labels

    def source(self, limits: Limits) -> Source:
        given = self.__dict__
        outputs = given.get("outputs")
        make = JsonSource if outputs is None else partial(JsonOutputs, outputs=outputs)
        return make(
            limits,
            rows=given["rows"],
            records=given["records"],
            columns=given["columns"],
            labels=given.get("labels"),
            groups=given.get("groups"),
            ids=given.get("ids"),
            u=given.get("u"),
        )


class LabelScore(Options):
    label: Label
    score: float


class JsonRowsOrOutputs(JsonRows):
    outputs: SkipValidation[list[list[LabelScore] | dict[str, float] | float] | None] = Field(
        None,
        description="In place of `rows`, for the kinds probabilities and logits: each row's scores "
        "by label, of which some may be left out. `records` then holds any columns to group by.",
    )


class LabelledJsonRows(JsonRowsOrOutputs):
    labels: Many[Label]


class JsonRowsOrFeedback(JsonRows):
    labels: Many[Label] | None = None
    from_feedback: FromFeedback | None = Field(
        None, description="In place of rows and labels: served rows that have late labels."
    )
    from_version: PositiveCount | None = Field(
        None, description="In place of rows and labels: those that this version stores."
    )


class FileRows(FileOptions):
    file: UploadFile = Field(
        description="CSV, TSV, Excel, Parquet, JSON Lines or .npy, packed or not."
    )

    def source(self, limits: Limits) -> Source:
        data = unpack(self.file.file.read(), limits)
        return with_outputs(
            self.open(data, self.file.filename, limits, self.file.content_type),
            limits,
            data,
            self.encoding,
        )


class LabelledFileRows(FileRows):
    label_column: str = Field(description="A name, or a position from 1.")


def _refuse_rows(body: JsonRowsOrFeedback, origin: str, *others: str) -> None:
    fields = (*JsonRowsOrOutputs.model_fields, "labels", "groups", "group_column", "u", *others)
    for field in (*fields, "weights", "weight_column"):
        if getattr(body, field, None) is not None:
            raise InvalidInput(f"`{origin}` brings its own rows. Leave out `{field}`.")


@contextmanager
def labelled_source(
    service: Service, name: str, selector: str | None, body: JsonRowsOrFeedback | LabelledFileRows
) -> Iterator[tuple[Source, bool]]:
    """The rows to make a version from, and whether their labels may have been picked."""
    if isinstance(body, LabelledFileRows):
        yield body.source(service.settings), False
    elif body.from_version is not None:
        _refuse_rows(body, "from_version", "from_feedback")
        yield version_source(service, name, selector, body.from_version, body)
    elif body.from_feedback is None:
        if body.labels is None:
            raise InvalidInput(
                "`labels`: It is required, unless the rows come `from_feedback` or `from_version`."
            )
        yield body.source(service.settings), False
    else:
        _refuse_rows(body, "from_feedback")
        try:
            yield feedback_source(service, name, selector, body.from_feedback, body)
        except (RowsSeenInTraining, RowsAlreadyStored) as error:
            fix = "Set `from_feedback.unseen`, or `from_feedback.since` past the rows used before."
            raise type(error)(f"{error} {fix}") from None
