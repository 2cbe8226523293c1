"""Late labels, and live coverage."""

from typing import Annotated

from fastapi import File
from pydantic import ConfigDict, Field

from coverset.api.routing import ModelName, Selector, new_router
from coverset.api.runtime import Running
from coverset.api.schemas.requests import Label, LabelledFileRows, RowId, example
from coverset.fields import Many, Options
from coverset.monitoring.feedback import Feedback, file_reader, give_feedback, list_reader
from coverset.monitoring.report import MonitorReport
from coverset.registry.queries import LIVE

router = new_router("monitoring")


class FeedbackOptions(Options):
    new_labels: bool = Field(
        False, description="Take labels that no version knows, and count their rows as missed."
    )


class FeedbackRequest(FeedbackOptions):
    model_config = ConfigDict(json_schema_extra=example(ids=["flower-17"], labels=["setosa"]))

    ids: Many[RowId] = Field(min_length=1, description="As sent to `predict_set`.")
    labels: Many[Label]


class FeedbackForm(FeedbackOptions, LabelledFileRows):
    id_column: str = Field("id", description="A name, or a position from 1.")


@router.post("/models/{name}/feedback")
async def feedback(runtime: Running, name: ModelName, body: FeedbackRequest) -> Feedback:
    """True labels for rows that were predicted with `ids`, by whichever version answered."""
    read = list_reader(body.ids, body.labels, runtime.settings)
    service = runtime.service
    return await runtime.offload(
        give_feedback, service.registry, service.recorder, name, read, body.new_labels
    )


@router.post("/models/{name}/feedback/file")
async def feedback_file(
    runtime: Running, name: ModelName, form: Annotated[FeedbackForm, File()]
) -> Feedback:
    """`feedback`, with the ids and labels in a file. Its other columns are not read."""

    def work() -> Feedback:
        service, read = runtime.service, file_reader(form.source(runtime.settings))
        return give_feedback(service.registry, service.recorder, name, read, form.new_labels)

    return await runtime.offload(work)


@router.get("/models/{name}/monitor")
async def monitor(runtime: Running, name: ModelName, version: Selector = None) -> MonitorReport:
    """A version's coverage on the rows that have late labels, its alarm, and its set sizes."""

    def work() -> MonitorReport:
        service = runtime.service
        return service.monitor.report(service.registry.version(name, version or LIVE))

    return await runtime.offload(work)
