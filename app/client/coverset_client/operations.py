"""One method for each thing that the API does, for both clients."""

import io
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from typing_extensions import Unpack

from coverset_client.answers import (
    Alias,
    AuditPage,
    DryRun,
    Evaluation,
    Feedback,
    History,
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
from coverset_client.bodies import File, body_of, is_file, read_file, rows_and_fields
from coverset_client.errors import CoversetError, IncompatibleModel, InvalidInput, UnsafeModel
from coverset_client.model_files import ModelFile, model_files
from coverset_client.notices import warned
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
from coverset_client.transport import Body, Transport, error_for
from coverset_client.uploads import upload_form

_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.02, 1.0


class JobCancelled(CoversetError):
    code = "cancelled"


class Operations:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def push(
        self,
        name: str,
        model: Any,
        data: Any = None,
        labels: Any = None,
        *,
        classes: Sequence[Label] | Any = None,
        **options: Unpack[PushOptions],
    ) -> Version:
        """Upload a fitted classifier, or its file: scikit-learn, XGBoost, LightGBM, CatBoost or
        ONNX. With rows that it was not trained on, it is calibrated in the same step.

        `classes` are the labels, in order, of a model that knows only 0, 1, 2 and so on.
        """
        *better, last = await self._transport.work(partial(model_files, model))
        fields = {"labels": labels, "classes": classes, **options}
        if isinstance(data, io.IOBase):
            # A second attempt needs the stream again.
            data = io.BytesIO((await self._transport.work(partial(read_file, data)))[1])
        for write in better:
            with suppress(IncompatibleModel, UnsafeModel):
                return warned(await self._upload(name, write, data, fields))
            if isinstance(data, io.BytesIO):
                data.seek(0)
        return warned(await self._upload(name, last, data, fields))

    async def _upload(
        self, name: str, write: Callable[[], ModelFile], data: Any, fields: dict[str, Any]
    ) -> Version:
        body = await self._transport.work(partial(upload_form, write, data, fields))
        path = ("models", name, "versions")
        if is_file(data):
            return await self._transport.ask(Version, "POST", path, body, creates=True)
        with rows_from(0):
            version = await self._transport.ask(Version, "POST", path, body, creates=True)
        version.warnings = renumbered(version.warnings, 0)
        return version

    async def _body(self, data: Any, options: Mapping[str, Any]) -> Body:
        return await self._transport.work(partial(body_of, data, options))

    async def register(
        self,
        name: str,
        classes: Sequence[Label] | Any,
        kind: ModelKind = "probabilities",
        **options: Unpack[RegisterOptions],
    ) -> Version:
        """Add a model that runs elsewhere. `classes` are in the order of its output."""
        body = body_of(None, {"kind": kind, "classes": as_list(classes, "classes"), **options})
        return warned(
            await self._transport.ask(
                Version, "POST", ("models", name, "versions"), body, creates=True
            )
        )

    async def calibrate(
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
        body, path = (
            await self._body(data, {"labels": labels, **options}),
            ("models", name, "calibrate"),
        )
        return warned(
            await self._transport.ask(Version, "POST", path, body, creates=True, version=version)
        )

    async def dry_run(
        self,
        name: str,
        data: Any = None,
        labels: Any = None,
        *,
        version: Selector = None,
        **options: Unpack[CalibrateOptions],
    ) -> DryRun:
        """Compare what `calibrate` would make with `live`, and store nothing."""
        body = await self._body(data, {"labels": labels, **options, "dry_run": True})
        return warned(
            await self._transport.ask(
                DryRun, "POST", ("models", name, "calibrate"), body, version=version
            )
        )

    async def start_refit(
        self,
        name: str,
        data: Any = None,
        labels: Any = None,
        *,
        version: Selector = None,
        **options: Unpack[RefitOptions],
    ) -> Job:
        """Have the server fit and calibrate a new version. It creates the model if it is new."""
        body, path = (
            await self._body(data, {"labels": labels, **options}),
            ("models", name, "refit"),
        )
        return await self._transport.ask(Job, "POST", path, body, creates=True, version=version)

    async def refit(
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
        job = await self.start_refit(name, data, labels, version=version, **options)
        return await self.wait(job.id, progress=progress)

    async def wait(
        self, job_id: str, *, timeout: float | None = None, progress: Report | None = None
    ) -> Version:
        """The version that a job makes, with the job's warnings. A failed job raises its error.

        `progress` is called with the models fitted and their total.
        """
        started, pause = time.monotonic(), _FIRST_POLL_SECONDS
        while True:
            job = await self.job(job_id)
            if progress:
                progress(job.progress.done, job.progress.total)
            if job.status not in ("queued", "running"):
                break
            if timeout is not None and time.monotonic() - started >= timeout:
                raise TimeoutError(f"Job {job_id} is still {job.status}, and carries on.")
            await self._transport.sleep(pause)
            pause = min(1.2 * pause, _LONGEST_POLL_SECONDS)
        if job.status == "cancelled":
            raise JobCancelled(f"Job {job_id} was cancelled.")
        if job.version is None:
            raise error_for(job.error_code, f"Job {job_id} failed. {job.error}")
        version = await self.version(job.model, job.version)
        version.warnings += [each for each in job.warnings if each not in version.warnings]
        return warned(version)

    async def predict_set(
        self,
        name: str,
        data: Any = None,
        *,
        version: Selector = None,
        progress: Report | None = None,
        **options: Unpack[PredictOptions],
    ) -> Prediction:
        """A set of labels for each row. Many rows in memory go in pieces, to one version.

        `progress` is called after each piece, with the rows answered and their total.
        """
        if is_file(data):
            body, path = await self._body(data, options), ("models", name, "predict_set")
            return warned(
                await self._transport.ask(Prediction, "POST", path, body, version=version)
            )
        rows, fields = rows_and_fields(data, options, may_be_empty=True)
        return warned(await Batch(self._transport, name, version, rows, fields).predict(progress))

    async def predict_csv(
        self,
        name: str,
        file: File,
        *,
        version: Selector = None,
        **options: Unpack[PredictOptions],
    ) -> CsvPrediction:
        """The sets for a file's rows, as CSV."""
        body, path = await self._body(file, options), ("models", name, "predict_set")
        response = await self._transport.send(
            "POST", path, body, accept="text/csv", version=version
        )
        headers = response.headers
        if "coverset-version" not in headers:
            raise CoversetError(f"The answer from {self._transport.url} is not coverset's.")
        result = CsvPrediction(
            response.content,
            int(headers["coverset-version"]),
            float(headers["coverset-alpha"]),
            headers.get("coverset-warnings", "").replace(",", " ").split(),
        )
        return warned(result)

    async def evaluate(
        self,
        name: str,
        data: Any = None,
        labels: Any = None,
        *,
        version: Selector = None,
        **options: Unpack[EvaluateOptions],
    ) -> Evaluation:
        """Coverage and set size on labelled rows that the version has never seen."""
        body, path = (
            await self._body(data, {"labels": labels, **options}),
            ("models", name, "evaluate"),
        )
        return warned(await self._transport.ask(Evaluation, "POST", path, body, version=version))

    async def feedback(
        self,
        name: str,
        ids: Any,
        labels: Any,
        *,
        file: File | None = None,
        **options: Unpack[FeedbackOptions],
    ) -> Feedback:
        """True labels for rows predicted with `ids`: two lists, or two columns of `file`."""
        body = await self._body(file, {"ids": ids, "labels": labels, **options})
        return warned(
            await self._transport.ask(Feedback, "POST", ("models", name, "feedback"), body)
        )

    async def monitor(
        self, name: str, *, version: Selector = None, all_versions: bool | None = None
    ) -> Monitor:
        """Coverage on the served rows that have got their labels: a version's, or all `live`'s."""
        query = {"version": version, "all_versions": "true" if all_versions else None}
        return warned(
            await self._transport.ask(Monitor, "GET", ("models", name, "monitor"), **query)
        )

    async def policy(self, name: str) -> Policy:
        return await self._transport.ask(Policy, "GET", ("models", name, "policy"))

    async def set_policy(self, name: str, **parts: Unpack[PolicyOptions]) -> Policy:
        """Replace the whole policy, and resume it if it is paused."""
        body = body_of(None, parts)
        return await self._transport.ask(Policy, "PUT", ("models", name, "policy"), body)

    async def delete_policy(self, name: str) -> None:
        await self._transport.send("DELETE", ("models", name, "policy"))

    async def audit(
        self, name: str, *, limit: int | None = None, after: str | None = None
    ) -> AuditPage:
        """A page of the audited ids that lack a label. Pass its `next` as `after` for more."""
        path = ("models", name, "audit")
        return await self._transport.ask(AuditPage, "GET", path, limit=limit, after=after)

    async def history(
        self,
        name: str,
        *,
        type: str | None = None,
        limit: int | None = None,
        after: str | None = None,
    ) -> History:
        """A page of a model's events, the newest first. Pass its `next` as `after` for more."""
        path = ("models", name, "history")
        return await self._transport.ask(History, "GET", path, type=type, limit=limit, after=after)

    async def models(self) -> list[Model]:
        return (await self._transport.ask(ModelList, "GET", ("models",))).models

    async def model(self, name: str) -> Model:
        return await self._transport.ask(Model, "GET", ("models", name))

    async def version(self, name: str, number: int) -> Version:
        return await self._transport.ask(Version, "GET", ("models", name, "versions", number))

    async def profile(self, name: str, number: int) -> Profile:
        """The histogram of a version's scores, and its mean set size against α."""
        return await self._transport.ask(
            Profile, "GET", ("models", name, "versions", number, "profile")
        )

    async def promote(
        self, name: str, number: int, alias: str = "live", *, note: str | None = None
    ) -> Alias:
        """Point an alias at a version. An earlier one rolls back."""
        body = body_of(None, {"version": number, "note": note})
        return await self._transport.ask(Alias, "PUT", ("models", name, "aliases", alias), body)

    async def delete_model(self, name: str) -> None:
        await self._transport.send("DELETE", ("models", name))

    async def delete_version(self, name: str, number: int) -> None:
        await self._transport.send("DELETE", ("models", name, "versions", number))

    async def delete_alias(self, name: str, alias: str) -> None:
        await self._transport.send("DELETE", ("models", name, "aliases", alias))

    async def jobs(
        self, model: str | None = None, *, status: str | None = None, limit: int | None = None
    ) -> list[Job]:
        """The newest first."""
        return (
            await self._transport.ask(
                JobList, "GET", ("jobs",), model=model, status=status, limit=limit
            )
        ).jobs

    async def job(self, job_id: str) -> Job:
        return await self._transport.ask(Job, "GET", ("jobs", job_id))

    async def cancel(self, job_id: str) -> Job:
        return await self._transport.ask(Job, "POST", ("jobs", job_id, "cancel"))
