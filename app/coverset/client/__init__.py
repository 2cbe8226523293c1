"""The Python client. It imports no server code; docs/client.md is its manual."""

from coverset.client.client import Client, JobCancelled
from coverset.client.reports import DryRun, Evaluation, Feedback, Monitor
from coverset.client.results import Alias, CsvPrediction, Job, Model, Prediction, Profile, Version
from coverset.client.transport import Unreachable

__all__ = [
    "Alias",
    "Client",
    "CsvPrediction",
    "DryRun",
    "Evaluation",
    "Feedback",
    "Job",
    "JobCancelled",
    "Model",
    "Monitor",
    "Prediction",
    "Profile",
    "Unreachable",
    "Version",
]
