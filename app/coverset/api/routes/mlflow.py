"""MLflow's scoring protocol."""

from fastapi import Request, Response

from coverset.api.protocols.calls import answer
from coverset.api.protocols.invocation import read_invocation
from coverset.api.protocols.messages import (
    Invocation,
    InvocationError,
    Predictions,
    other_errors,
    request_body,
)
from coverset.api.routing import ModelName, Selector, new_router, prediction_route
from coverset.api.runtime import Running
from coverset.registry.queries import LIVE

router = new_router("other protocols")
router.responses = other_errors(InvocationError)

_BODY = request_body(Invocation)


@prediction_route(
    router, "/models/{name}/invocations", response_model=Predictions, openapi_extra=_BODY
)
async def invocations(
    runtime: Running, name: ModelName, request: Request, version: Selector = None
) -> Response:
    """`predict_set` for MLflow's callers. The body may also be CSV or Parquet."""
    return await answer(read_invocation, runtime, name, version or LIVE, request)
