"""Making a wrapped model known to the service, in a way that every restart can repeat."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx

from coverset_client.answers import Version
from coverset_client.cli.session import Session
from coverset_client.cli.terminal import note
from coverset_client.errors import CoversetError, NotFound, RemoteFailed, Unavailable
from coverset_client.wrap.model import WrappedModel
from coverset_client.wrap.server import is_loopback

_DEFAULT_URL = "http://127.0.0.1:8000"
_SECONDS = 600


@dataclass(frozen=True)
class Registration:
    session: Session
    # For the one route that the client has no method for.
    service: httpx.Client
    name: str
    model: WrappedModel
    url: str
    credential: str | None
    tolerance: float | None

    def run(self, file: Path | None, labels: str | None, options: dict[str, Any]) -> None:
        """Register it unless it is, and calibrate it on `file` unless a version already serves."""
        own, live = self._own_versions()
        calibrated = [each for each in own if each.guarantee and _agrees(each, options)]
        if calibrated:
            version = next((each for each in calibrated if each.version == live), calibrated[-1])
            if not self._has_changed(version):
                self._report_kept(version, live, file)
                return
            note(f"The model has changed, so version {version.version} of {self.name} answers 502.")
        base = next((each for each in own if each.version == live), own[-1]) if own else self._add()
        if file is None:
            note(
                f"Calibrate it on rows that it was not trained on: coverset calibrate {self.name} "
                f"FILE -l COLUMN --version {base.version}"
            )
            return
        client = self.session.client
        try:
            version = client.calibrate(self.name, file, labels, version=base.version, **options)
        except CoversetError as error:
            if not own:
                # Left behind, it would make the next calibration ask which version to start from.
                with suppress(CoversetError):
                    client.delete_version(self.name, base.version)
            raise _with_hint(error) from None
        self.session.show(version)

    def _own_versions(self) -> tuple[list[Version], int | None]:
        """Those that call this address as this model takes it, oldest first, and the live one."""
        try:
            known = self.session.client.model(self.name)
        except NotFound:
            return [], None
        return list(filter(self._is_own, known.versions)), known.aliases.get("live")

    def _is_own(self, version: Version) -> bool:
        remote, columns = version.remote, self.model.inputs.columns
        return (
            remote is not None
            and (remote.url, remote.protocol) == (self.url, "mlflow")
            and (remote.logits, remote.credential) == (self.model.logits, self.credential)
            and self.tolerance in (None, remote.tolerance)
            and version.classes == self.model.classes
            and remote.datatypes == [column.datatype for column in columns]
            and [(each.name, each.categories) for each in version.column_details[: len(columns)]]
            == [(column.name, list(column.categories)) for column in columns]
        )

    def _has_changed(self, version: Version) -> bool:
        """Has the service compare the model's answers with those that it was calibrated on."""
        path = f"/v2/models/{self.name}/versions/{version.version}/ready"
        try:
            answer = self.service.get(path)
            problem = "" if answer.is_success else str(answer.json().get("error"))
        except (httpx.TransportError, ValueError) as error:
            raise Unavailable(f"The service did not answer {path} ({error}).") from None
        if problem and "probe rows" not in problem:
            raise _with_hint(RemoteFailed(problem))
        return bool(problem)

    def _report_kept(self, version: Version, live: int | None, file: Path | None) -> None:
        note(f"Version {version.version} of {self.name} already serves this model.")
        if file:
            note(f"{file} was not read. For newer rows, use `coverset calibrate`.")
        if version.version != live:
            note(f"It is not live. To serve it: coverset promote {self.name} {version.version}")

    def _add(self) -> Version:
        inputs = self.model.inputs
        remote: dict[str, Any] = {
            "url": self.url,
            "protocol": "mlflow",
            "logits": self.model.logits,
        }
        remote |= {"credential": self.credential}
        if self.tolerance is not None:
            remote["tolerance"] = self.tolerance
        datatypes = {column.datatype for column in inputs.columns}
        options: dict[str, Any] = {"remote": remote}
        if inputs.named or len(datatypes) > 1:
            options["columns"] = [
                {"name": c.name, "datatype": c.datatype, "categories": list(c.categories) or None}
                for c in inputs.columns
            ]
        else:
            remote["datatype"], options["n_columns"] = datatypes.pop(), len(inputs.columns)
        version = self.session.client.register(self.name, self.model.classes, "remote", **options)
        note(f"Registered as version {version.version} of {self.name}.")
        return version


def connect(url: str | None, key: str | None) -> httpx.Client:
    address = httpx.URL(url or _DEFAULT_URL)
    headers = {"Authorization": f"Bearer {key.strip()}"} if key and key.strip() else {}
    by_proxy = not is_loopback(address.host)
    return httpx.Client(base_url=address, headers=headers, timeout=_SECONDS, trust_env=by_proxy)


def _agrees(version: Version, options: dict[str, Any]) -> bool:
    """Whether it was calibrated as the flags ask. A tuned option shows as its number."""
    for name, asked in options.items():
        has = getattr(version, name, asked)
        if asked == "auto" and has is not None:
            continue
        with suppress(TypeError, ValueError):
            asked, has = float(asked), float(has or 0)
        if asked is not None and asked != has:
            return False
    return True


def _with_hint(error: CoversetError) -> CoversetError:
    if "is not a number" in error.detail and (column := (error.location or {}).get("column")):
        error.args = (f"{error.detail} If the model takes it as text: --column '{column}:text'",)
    elif "cannot be reached" in error.detail:
        error.args = (f"{error.detail} If the service runs elsewhere, set --host and --advertise.",)
    return error
