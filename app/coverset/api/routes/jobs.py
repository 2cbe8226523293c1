"""Refits, and the jobs that run them."""

from typing import Annotated

from fastapi import Path, Query, Response
from pydantic import BaseModel, ConfigDict, Field

from coverset.api.routing import ModelName, Retry, Selector, new_router, with_file_route
from coverset.api.runtime import Running
from coverset.api.schemas import responses
from coverset.api.schemas.requests import (
    FLOWERS,
    Draws,
    JsonRowsOrFeedback,
    Label,
    LabelledFileRows,
    example,
    labelled_source,
)
from coverset.fields import Many
from coverset.jobs.queue import Job, Status
from coverset.registry import history
from coverset.registry.queries import NAME_PATTERN
from coverset.service.options import RefitOptions
from coverset.service.refit.submit import submit_refit

router = new_router("jobs")

JobId = Annotated[str, Path(pattern=NAME_PATTERN)]


class RefitRequest(RefitOptions, JsonRowsOrFeedback):
    model_config = ConfigDict(json_schema_extra=example(**FLOWERS, method="cv_plus", folds=3))

    u: Draws = None
    groups: Many[Label] | None = Field(None, description="One per row. A group shares a fold.")


class RefitForm(RefitOptions, LabelledFileRows):
    u: Draws = None
    groups: Many[str] | None = None


class JobList(BaseModel):
    jobs: list[responses.Job]


@with_file_route(router, "/models/{name}/refit", RefitForm, status_code=202)
async def refit(
    runtime: Running,
    name: ModelName,
    body: RefitRequest,
    receipt: Retry,
    response: Response,
    version: Selector = None,
) -> responses.Job:
    """Fit and calibrate a new version in the background. Creates the model if it is new."""
    service = runtime.service

    def submit() -> Job:
        with labelled_source(service, name, version, body) as (source, picked):
            return submit_refit(service, name, version, source, body, receipt, picked)

    with history.noting(body.note):
        job = await runtime.offload(service.registry.once, receipt, submit, service.queue.get)
    response.headers["Location"] = f"/jobs/{job.id}"
    return responses.Job.of(job)


@router.get("/jobs")
async def list_jobs(
    runtime: Running,
    model: Annotated[str | None, Query(pattern=NAME_PATTERN)] = None,
    status: Status | None = None,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 100,
) -> JobList:
    """The newest jobs first."""
    jobs = await runtime.offload(runtime.service.queue.newest, model, status, limit)
    return JobList(jobs=[responses.Job.of(job) for job in jobs])


@router.get("/jobs/{job_id}")
async def get_job(runtime: Running, job_id: JobId) -> responses.Job:
    return responses.Job.of(await runtime.offload(runtime.service.queue.get, job_id))


@router.post("/jobs/{job_id}/cancel")
async def cancel_job(runtime: Running, job_id: JobId) -> responses.Job:
    """Stop a job. One that has ended stays as it is."""
    return responses.Job.of(await runtime.offload(runtime.service.queue.cancel, job_id))
