"""A model's policy, and the audits that it asks for."""

from typing import Annotated

from fastapi import Query
from pydantic import ConfigDict

from coverset.api.routing import ModelName, new_router
from coverset.api.runtime import Running
from coverset.api.schemas.requests import example
from coverset.monitoring.audits import CURSOR_PATTERN, AuditPage, waiting_audits
from coverset.registry.policy import Policy
from coverset.service.policy.status import PolicyStatus, policy_status

router = new_router("policy")


class PolicyRequest(Policy):
    model_config = ConfigDict(json_schema_extra=example(audit_rate=0.05))


@router.get("/models/{name}/policy")
async def get_policy(runtime: Running, name: ModelName) -> PolicyStatus:
    """What the service does for a model by itself. A part that is not set is null."""
    return await runtime.offload(policy_status, runtime.service, name)


@router.put("/models/{name}/policy")
async def set_policy(runtime: Running, name: ModelName, body: PolicyRequest) -> PolicyStatus:
    """Replace the whole policy, and resume it if it is paused. It holds for all versions."""
    await runtime.offload(runtime.service.registry.set_policy, name, body)
    return await runtime.offload(policy_status, runtime.service, name)


@router.delete("/models/{name}/policy", status_code=204)
async def delete_policy(runtime: Running, name: ModelName) -> None:
    await runtime.offload(runtime.service.registry.set_policy, name, Policy())


@router.get("/models/{name}/audit")
async def list_audits(
    runtime: Running,
    name: ModelName,
    limit: Annotated[int, Query(ge=1, le=100_000)] = 1000,
    after: Annotated[
        str | None, Query(pattern=CURSOR_PATTERN, description="The `next` of the page before.")
    ] = None,
) -> AuditPage:
    """The audited ids that still lack a label: version by version, the oldest first."""
    database = runtime.service.registry.database
    return await runtime.offload(waiting_audits, database, name, limit, after)
