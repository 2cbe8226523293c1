"""The application, put together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from multiprocessing import parent_process
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from coverset.api.access import is_open
from coverset.api.errors import Problem, as_coverset_error, documented_responses, problem_response
from coverset.api.middleware import Middleware
from coverset.api.protocols.messages import protocol_schemas
from coverset.api.routes import (
    calibrate,
    dashboard,
    evaluate,
    history,
    jobs,
    mlflow,
    models,
    monitoring,
    open_inference,
    policy,
    predict,
    probes,
)
from coverset.api.routing import PredictionRoute
from coverset.api.runtime import Runtime
from coverset.errors import CoversetError
from coverset.logs import configure_logs
from coverset.processes import follow_parent
from coverset.service.context import Service
from coverset.settings import Settings

_ROUTES = (
    predict,
    calibrate,
    evaluate,
    jobs,
    models,
    history,
    monitoring,
    policy,
    open_inference,
    mlflow,
    probes,
    dashboard,
)
_MOST_FORM_FIELDS = 100_000


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    runtime: Runtime = app.state.runtime
    runtime.background.start()
    yield
    runtime.close()


async def _handle(request: Request, error: Exception) -> Response:
    failure = as_coverset_error(error)
    request.scope["coverset.error"] = failure.code
    response = problem_response(failure, request.scope["path"])
    if isinstance(error, HTTPException):
        response.headers.update(error.headers or {})
    return response


def _complete(document: dict[str, Any]) -> dict[str, Any]:
    """Add what the middleware does, which FastAPI cannot see: keys and errors."""
    schemas = document["components"]["schemas"]
    schemas.pop("HTTPValidationError", None)
    schemas.pop("ValidationError", None)
    schemas["Problem"] = Problem.model_json_schema()
    # The adapters read their own bodies, so FastAPI does not see those models.
    schemas.update(protocol_schemas() | schemas)
    document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            operation["responses"].update(documented_responses(path))
            if not is_open(method.upper(), path):
                # The empty entry: no key is needed while none exists.
                operation["security"] = [{"key": []}, {}]
    return document


def build_api() -> FastAPI:
    """The routes and their OpenAPI document, with no registry behind them yet."""
    api = FastAPIOffline(
        title="coverset",
        summary="Sets of labels that hold the true one with a promised probability.",
        version=version("coverset"),
        redoc_url=None,
        static_url="/static/docs",
        swagger_ui_parameters={"validatorUrl": None, "tryItOutEnabled": True},
        generate_unique_id_function=lambda route: route.name,
        separate_input_output_schemas=False,
        redirect_slashes=False,
        form_limits={"max_fields": _MOST_FORM_FIELDS, "max_files": 2},
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        lifespan=_lifespan,
    )
    for module in _ROUTES:
        api.include_router(module.router)
    for error in (CoversetError, RequestValidationError, HTTPException, Exception):
        api.add_exception_handler(error, _handle)
    generate = api.openapi
    api.openapi = lambda: api.openapi_schema or _complete(generate())  # type: ignore[method-assign]
    return api


def create_app() -> Middleware:
    """What each of `coverset serve`'s processes runs."""
    settings = Settings()
    configure_logs(settings.log_level)
    if (parent := parent_process()) and parent.pid:
        follow_parent(parent.pid)
    api = build_api()
    api.state.runtime = runtime = Runtime(Service(settings))
    routes = [route for module in _ROUTES for route in module.router.routes]
    return Middleware(api, runtime, [each for each in routes if isinstance(each, PredictionRoute)])
