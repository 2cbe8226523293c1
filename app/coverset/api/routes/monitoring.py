"""Late labels, and live coverage."""

from typing import Annotated

from fastapi import Query
from pydantic import ConfigDict, Field

from coverset.api.routing import ModelName, Selector, new_router, with_file_route
from coverset.api.runtime import Running
from coverset.api.schemas.requests import Label, LabelledFileRows, RowId, example
from coverset.errors import InvalidInput
from coverset.fields import Many, Options
from coverset.monitoring.feedback import (
    Feedback,
    LabelReader,
    file_reader,
    give_feedback,
    list_reader,
)
from coverset.monitoring.report import MonitorReport
from coverset.registry.queries import LIVE
from coverset.settings import Limits

router = new_router("monitoring")


class FeedbackOptions(Options):
    new_labels: bool = Field(
        False, description="Take labels that no version knows, and count their rows as missed."
    )


class FeedbackRequest(FeedbackOptions):
    model_config = ConfigDict(json_schema_extra=example(ids=["flower-17"], labels=["setosa"]))

    ids: Many[RowId] = Field(min_length=1, description="As sent to `predict_set`.")
    labels: Many[Label]

    def reader(self, limits: Limits) -> LabelReader:
        return list_reader(self.ids, self.labels, limits)


class FeedbackForm(FeedbackOptions, LabelledFileRows):
    id_column: str = Field("id", description="A name, or a position from 1.")

    def reader(self, limits: Limits) -> LabelReader:
        return file_reader(self.source(limits))


@with_file_route(router, "/models/{name}/feedback", FeedbackForm)
async def feedback(runtime: Running, name: ModelName, body: FeedbackRequest) -> Feedback:
    """True labels for rows that were predicted with `ids`, by whichever version answered."""
    registry, recorder = runtime.service.registry, runtime.service.recorder
    return await runtime.offload(
        lambda: give_feedback(
            registry, recorder, name, body.reader(runtime.settings), body.new_labels
        )
    )


@router.get("/models/{name}/monitor")
async def monitor(
    runtime: Running,
    name: ModelName,
    version: Selector = None,
    all_versions: Annotated[
        bool, Query(description="Report on all that `live` answered, whichever version it was.")
    ] = False,
) -> MonitorReport:
    """A version's coverage and decided error on late labels, its alarm, and its set sizes."""
    monitor, registry = runtime.service.monitor, runtime.service.registry
    if all_versions and version not in (None, LIVE):
        raise InvalidInput("`all_versions` is about all that `live` answered. Leave out `version`.")
    report = monitor.report_on_all if all_versions else monitor.report
    return await runtime.offload(lambda: report(registry.version(name, version or LIVE)))
