"""What happened to a model."""

from typing import Annotated

from fastapi import Query

from coverset.api.routing import ModelName, new_router
from coverset.api.runtime import Running
from coverset.registry import history

router = new_router("models")


@router.get("/models/{name}/history", response_model_exclude_unset=True)
async def get_history(
    runtime: Running,
    name: ModelName,
    type: Annotated[
        str | None, Query(pattern=r"^[a-z_]{1,64}$", description="Only events of this type.")
    ] = None,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 100,
    after: Annotated[
        str | None,
        Query(pattern=history.CURSOR_PATTERN, description="The `next` of the page before."),
    ] = None,
) -> history.History:
    """Versions, alias moves, policy changes, alarms, failed jobs and deletions, newest first."""
    database = runtime.service.registry.database
    return await runtime.offload(history.read, database, name, type, limit, after)
