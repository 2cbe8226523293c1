"""One method for each thing that the API does."""

import os
import time
from collections.abc import Sequence
from os import PathLike
from typing import Any, Self, Unpack

from coverset_client.answers import (
    Alias,
    AuditPage,
    DryRun,
    Evaluation,
    Feedback,
    Job,
    JobList,
    Model,
    ModelList,
    Monitor,
    Policy,
    Profile,
    Version,
)
from coverset_client.batches import Batch, Report
from coverset_client.bodies import body_of, form, is_path, read_file, rows_and_fields, upload_form
from coverset_client.errors import CoversetError, InvalidInput
from coverset_client.options import (
    CalibrateOptions,
    EvaluateOptions,
    FeedbackOptions,
    Label,
    ModelKind,
    PolicyOptions,
    PredictOptions,
    PushOptions,
    RefitOptions,
    RegisterOptions,
    Selector,
)
from coverset_client.results import CsvPrediction, Prediction
from coverset_client.row_numbers import renumbered, rows_from
from coverset_client.rows import as_list
from coverset_client.transport import Transport, error_for

_DEFAULT_URL = "http://127.0.0.1:8000"
_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.02, 1.0


class JobCancelled(CoversetError):
    code = "cancelled"


class Client:
    """A coverset server. Threads may share one.

    `data` is a DataFrame, an array, a list of lists or of dicts, or a file's path. `labels`,
    `ids` and `groups` are each a list, or the name of a column in a DataFrame or file.
    """

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        timeout: float | None = 600,
        retries: int = 3,
    ) -> None:
        """`url` and `key` default to COVERSET_URL and COVERSET_KEY."""
        url = url or os.environ.get("COVERSET_URL") or _DEFAULT_URL
        key = os.environ.get("COVERSET_KEY", "") if key is None else key
        self._transport = Transport(url, key.strip(), timeout, retries)
        self._send, self._ask = self._transport.send, self._transport.ask

    def __repr__(self) -> str:
        return f"Client({self._transport.url!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    def push(
        self,
        name: str,
        model: Any,
        data: Any = None,
        labels: Any = None,
        **options: Unpack[PushOptions],
    ) -> Version:
        """Upload a fitted classifier, or a `.skops` or joblib file. With rows that it was not
        trained on, it is calibrated in the same step."""
        body = upload_form(model, data, {"labels": labels, **options})
        path = ("models", name, "versions")
        if is_path(data):
            return self._ask(Version, "POST", path, body, creates=True)
        with rows_from(0):
            version = self._ask(Version, "POST", path, body, creates=True)
        version.warnings = renumbered(version.warnings, 0)
        return version

    def register(
        self,
        name: str,
        classes: Sequence[Label] | Any,
        kind: ModelKind = "probabilities",
        **options: Unpack[RegisterOptions],
    ) -> Version:
        """Add a model that runs elsewhere. `classes` are in the order of its output."""
        body = body_of(None, {"kind": kind, "classes": as_list(classes, "classes"), **options})
        return self._ask(Version, "POST", ("models", name, "versions"), body, creates=True)

    def calibrate(
        self,
        name: str,
        data: Any = None,
        labels: Any = None,
        *,
        version: Selector = None,
        **options: Unpack[CalibrateOptions],
    ) -> Version:
        """Make a new version from labelled rows that the model has never seen."""
        if "dry_run" in options:
            raise InvalidInput("A dry run has another result, and its own method: `dry_run`.")
        body, path = body_of(data, {"labels": labels, **options}), ("models", name, "calibrate")
        return self._ask(Version, "POST", path, body, creates=True, version=version)

    def dry_run(
        self,
        name: str,
        data: Any = None,
        labels: Any = None,
        *,
        version: Selector = None,
        **options: Unpack[CalibrateOptions],
    ) -> DryRun:
        """Compare what `calibrate` would make with `live`, and store nothing."""
        body = body_of(data, {"labels": labels, **options, "dry_run": True})
        return self._ask(DryRun, "POST", ("models", name, "calibrate"), body, version=version)

    def start_refit(
        self,
        name: str,
        data: Any = None,
        labels: Any = None,
        *,
        version: Selector = None,
        **options: Unpack[RefitOptions],
    ) -> Job:
        """Have the server fit and calibrate a new version. It creates the model if it is new."""
        body, path = body_of(data, {"labels": labels, **options}), ("models", name, "refit")
        return self._ask(Job, "POST", path, body, creates=True, version=version)

    def refit(
        self,
        name: str,
        data: Any = None,
        labels: Any = None,
        *,
        version: Selector = None,
        progress: Report | None = None,
        **options: Unpack[RefitOptions],
    ) -> Version:
        """`start_refit`, then `wait`."""
        job = self.start_refit(name, data, labels, version=version, **options)
        return self.wait(job.id, progress=progress)

    def wait(
        self, job_id: str, *, timeout: float | None = None, progress: Report | None = None
    ) -> Version:
        """The version that a job makes, with the job's warnings. A failed job raises its error.

        `progress` is called with the models fitted and their total.
        """
        started, pause = time.monotonic(), _FIRST_POLL_SECONDS
        while True:
            job = self.job(job_id)
            if progress:
                progress(job.progress.done, job.progress.total)
            if job.status not in ("queued", "running"):
                break
            if timeout is not None and time.monotonic() - started >= timeout:
                raise TimeoutError(f"Job {job_id} is still {job.status}, and carries on.")
            time.sleep(pause)
            pause = min(1.2 * pause, _LONGEST_POLL_SECONDS)
        if job.status == "cancelled":
            raise JobCancelled(f"Job {job_id} was cancelled.")
        if job.version is None:
            raise error_for(job.error_code, f"Job {job_id} failed. {job.error}")
        version = self.version(job.model, job.version)
        version.warnings += [each for each in job.warnings if each not in version.warnings]
        return version

    def predict_set(
        self,
        name: str,
        data: Any,
        *,
        version: Selector = None,
        progress: Report | None = None,
        **options: Unpack[PredictOptions],
    ) -> Prediction:
        """A set of labels for each row. Many rows in memory go in pieces, to one version.

        `progress` is called after each piece, with the rows answered and their total.
        """
        if is_path(data):
            body, path = body_of(data, options), ("models", name, "predict_set")
            return self._ask(Prediction, "POST", path, body, version=version)
        rows, fields = rows_and_fields(data, options)
        return Batch(self._transport, name, version, rows, fields).predict(progress)

    def predict_csv(
        self,
        name: str,
        file: str | PathLike[str],
        *,
        version: Selector = None,
        **options: Unpack[PredictOptions],
    ) -> CsvPrediction:
        """The sets for a file's rows, as CSV."""
        body, path = form(options, file=read_file(file)), ("models", name, "predict_set")
        response = self._send("POST", path, body, accept="text/csv", version=version)
        headers = response.headers
        if "coverset-version" not in headers:
            raise CoversetError(f"The answer from {self._transport.url} is not coverset's.")
        return CsvPrediction(
            response.content,
            int(headers["coverset-version"]),
            float(headers["coverset-alpha"]),
            headers.get("coverset-warnings", "").replace(",", " ").split(),
        )

    def evaluate(
        self,
        name: str,
        data: Any,
        labels: Any,
        *,
        version: Selector = None,
        **options: Unpack[EvaluateOptions],
    ) -> Evaluation:
        """Coverage and set size on labelled rows that the version has never seen."""
        body, path = body_of(data, {"labels": labels, **options}), ("models", name, "evaluate")
        return self._ask(Evaluation, "POST", path, body, version=version)

    def feedback(
        self,
        name: str,
        ids: Any,
        labels: Any,
        *,
        file: str | PathLike[str] | None = None,
        **options: Unpack[FeedbackOptions],
    ) -> Feedback:
        """True labels for rows predicted with `ids`: two lists, or two columns of `file`."""
        body = body_of(file, {"ids": ids, "labels": labels, **options})
        return self._ask(Feedback, "POST", ("models", name, "feedback"), body)

    def monitor(self, name: str, *, version: Selector = None) -> Monitor:
        """Coverage on the served rows that have got their labels."""
        return self._ask(Monitor, "GET", ("models", name, "monitor"), version=version)

    def policy(self, name: str) -> Policy:
        return self._ask(Policy, "GET", ("models", name, "policy"))

    def set_policy(self, name: str, **parts: Unpack[PolicyOptions]) -> Policy:
        """Replace the whole policy."""
        return self._ask(Policy, "PUT", ("models", name, "policy"), body_of(None, parts))

    def delete_policy(self, name: str) -> None:
        self._send("DELETE", ("models", name, "policy"))

    def audit(self, name: str, *, limit: int | None = None, after: str | None = None) -> AuditPage:
        """A page of the audited ids that lack a label. Pass its `next` as `after` for more."""
        return self._ask(AuditPage, "GET", ("models", name, "audit"), limit=limit, after=after)

    def models(self) -> list[Model]:
        return self._ask(ModelList, "GET", ("models",)).models

    def model(self, name: str) -> Model:
        return self._ask(Model, "GET", ("models", name))

    def version(self, name: str, number: int) -> Version:
        return self._ask(Version, "GET", ("models", name, "versions", number))

    def profile(self, name: str, number: int) -> Profile:
        """The histogram of a version's scores, and its mean set size against α."""
        return self._ask(Profile, "GET", ("models", name, "versions", number, "profile"))

    def promote(self, name: str, number: int, alias: str = "live") -> Alias:
        """Point an alias at a version. An earlier one rolls back."""
        body = body_of(None, {"version": number})
        return self._ask(Alias, "PUT", ("models", name, "aliases", alias), body)

    def delete_model(self, name: str) -> None:
        self._send("DELETE", ("models", name))

    def delete_version(self, name: str, number: int) -> None:
        self._send("DELETE", ("models", name, "versions", number))

    def delete_alias(self, name: str, alias: str) -> None:
        self._send("DELETE", ("models", name, "aliases", alias))

    def jobs(
        self, model: str | None = None, *, status: str | None = None, limit: int | None = None
    ) -> list[Job]:
        """The newest first."""
        return self._ask(JobList, "GET", ("jobs",), model=model, status=status, limit=limit).jobs

    def job(self, job_id: str) -> Job:
        return self._ask(Job, "GET", ("jobs", job_id))

    def cancel(self, job_id: str) -> Job:
        return self._ask(Job, "POST", ("jobs", job_id, "cancel"))
