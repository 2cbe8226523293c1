"""The Python client. It imports no server code; docs/reference/client.md is its manual."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "Alias",
    "AsyncClient",
    "AuditPage",
    "Client",
    "CoversetWarning",
    "CsvPrediction",
    "DryRun",
    "Evaluation",
    "Feedback",
    "History",
    "Job",
    "JobCancelled",
    "Model",
    "Monitor",
    "Policy",
    "Prediction",
    "Profile",
    "Unreachable",
    "Version",
]

if TYPE_CHECKING:
    from coverset_client.answers import (
        Alias,
        AuditPage,
        DryRun,
        Evaluation,
        Feedback,
        History,
        Job,
        Model,
        Monitor,
        Policy,
        Profile,
        Version,
    )
    from coverset_client.async_client import AsyncClient
    from coverset_client.client import Client
    from coverset_client.errors import CoversetWarning
    from coverset_client.operations import JobCancelled
    from coverset_client.results import CsvPrediction, Prediction
    from coverset_client.transport import Unreachable
else:

    def __getattr__(name):
        """The server and `--help` import this package too, and need no HTTP client."""
        if name in __all__:
            for module in ("errors", "operations", "transport", "client", "async_client"):
                if found := getattr(import_module(f"{__name__}.{module}"), name, None):
                    return found
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
