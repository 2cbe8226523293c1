"""Refits, and the jobs that run them."""

from typing import Annotated

from fastapi import File, Path, Query, Response
from pydantic import BaseModel, ConfigDict, Field

from coverset.api import views
from coverset.api.bodies import (
    FLOWERS,
    Draws,
    JsonRowsOrFeedback,
    Label,
    LabelledFileRows,
    example,
    labelled_source,
)
from coverset.api.routing import ModelName, Retry, Selector, new_router
from coverset.api.runtime import Running
from coverset.jobs.queue import Job, Status
from coverset.registry.catalog import NAME_PATTERN
from coverset.service.choices import Many, RefitChoices
from coverset.service.refit import submit_refit

router = new_router("jobs")

JobId = Annotated[str, Path(pattern=NAME_PATTERN)]


class RefitRequest(RefitChoices, JsonRowsOrFeedback):
    model_config = ConfigDict(json_schema_extra=example(**FLOWERS, method="cv_plus", folds=3))

    u: Draws = None
    groups: Many[Label] | None = Field(None, description="One per row. A group shares a fold.")


class RefitForm(RefitChoices, LabelledFileRows):
    u: Draws = None
    groups: Many[str] | None = None


class JobList(BaseModel):
    jobs: list[views.Job]


async def _refit(
    runtime: Running,
    name: str,
    selector: str | None,
    body: RefitRequest | RefitForm,
    receipt: Retry,
    response: Response,
) -> views.Job:
    def work() -> Job:
        service = runtime.service
        # A retry must not depend on the rows that feedback would give now.
        if job_id := service.registry.outcome(receipt):
            return service.queue.get(job_id)
        with labelled_source(service, name, selector, body, body) as (source, exchangeable):
            return submit_refit(service, name, selector, source, body, receipt, exchangeable)

    job = await runtime.offload(work)
    response.headers["Location"] = f"/jobs/{job.id}"
    return views.Job.of(job)


@router.post("/models/{name}/refit", status_code=202)
async def refit(
    runtime: Running,
    name: ModelName,
    body: RefitRequest,
    receipt: Retry,
    response: Response,
    version: Selector = None,
) -> views.Job:
    """Fit and calibrate a new version in the background. Creates the model if it is new."""
    return await _refit(runtime, name, version, body, receipt, response)


@router.post("/models/{name}/refit/file", status_code=202)
async def refit_file(
    runtime: Running,
    name: ModelName,
    form: Annotated[RefitForm, File()],
    receipt: Retry,
    response: Response,
    version: Selector = None,
) -> views.Job:
    """`refit`, with the rows in a file."""
    return await _refit(runtime, name, version, form, receipt, response)


@router.get("/jobs")
async def list_jobs(
    runtime: Running,
    model: Annotated[str | None, Query(pattern=NAME_PATTERN)] = None,
    status: Status | None = None,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 100,
) -> JobList:
    """The newest jobs first."""
    jobs = await runtime.offload(runtime.service.queue.newest, model, status, limit)
    return JobList(jobs=[views.Job.of(job) for job in jobs])


@router.get("/jobs/{job_id}")
async def get_job(runtime: Running, job_id: JobId) -> views.Job:
    return views.Job.of(await runtime.offload(runtime.service.queue.get, job_id))


@router.post("/jobs/{job_id}/cancel")
async def cancel_job(runtime: Running, job_id: JobId) -> views.Job:
    """Stop a job. One that has ended stays as it is."""
    return views.Job.of(await runtime.offload(runtime.service.queue.cancel, job_id))
