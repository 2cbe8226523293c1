"""Health and metrics."""

from fastapi import Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BaseModel, Field

from coverset.api.metrics import exposition
from coverset.api.routing import new_router
from coverset.api.runtime import Running
from coverset.errors import Unavailable

router = new_router("operations")


class Health(BaseModel):
    status: str = "ok"


class Readiness(Health):
    failed_manifests: list[str] = Field(description="The log says why each failed.")


@router.get("/livez")
async def livez() -> Health:
    return Health()


@router.get("/readyz")
async def readyz(runtime: Running) -> Readiness:
    """200 once the manifests are imported. It stays so in an outage, as loaded versions serve."""
    if not runtime.background.ready:
        raise Unavailable("The server is starting.")
    return Readiness(failed_manifests=sorted(runtime.background.manifest_faults))


# Not async, so it runs in FastAPI's own threads and still answers under overload.
@router.get("/metrics", response_class=PlainTextResponse)
def metrics(runtime: Running) -> Response:
    return Response(exposition(runtime.service), media_type=CONTENT_TYPE_PLAIN_0_0_4)
