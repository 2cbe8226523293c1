"""Models that the operator declares in `NAME.toml` files."""

import re
import time
import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

import structlog
import xxhash
from pydantic import Field, ValidationError
from pydantic_core import to_json

from coverset.blackbox.kinds import kind_of_file
from coverset.blackbox.sklearn.upload.sandbox import unpickle
from coverset.errors import CoversetError, InvalidInput, ResultWarning, Unavailable
from coverset.fields import Many, StrictLabel, explain
from coverset.jobs.queue import UNFINISHED, Job
from coverset.registry import history
from coverset.registry.idempotency import Receipt
from coverset.registry.policy import Policy
from coverset.registry.queries import NAME_PATTERN
from coverset.service.activation import not_moved
from coverset.service.context import Service
from coverset.service.options import ActivationOptions, RefitOptions
from coverset.service.refit.submit import submit_refit
from coverset.service.register import register_model
from coverset.service.target import ShiftOptions, open_target
from coverset.settings import Limits
from coverset.tables.read.files.options import FileOptions
from coverset.tables.read.json.source import JsonSource
from coverset.tables.source import Source

# No Idempotency-Key can hold a line break.
_RECEIPT_KEY = "\nmanifest"
_POLL_SECONDS = 0.05
# The order that stored fingerprints were made in.
_FIRST_FIELDS = (
    *("alpha", "score", "raps_lambda", "raps_k", "scope", "group_by", "randomization", "seed"),
    *("confidence", "temperature", "mode", "activate", "method", "folds", "estimator", "exclude"),
    *("decimal", "header", "sheet", "encoding", "file", "label_column", "dataset", "group_column"),
)

log = structlog.get_logger()

Bundled = Literal["digits", "iris", "wine", "breast_cancer"]


class _Data(FileOptions):
    file: str | None = None
    label_column: str | int | None = None
    # One of the data sets that scikit-learn ships.
    dataset: Bundled | None = None
    # No part of the version, so a change to it makes none.
    policy: Policy | None = Field(None, exclude=True)


class _Fitted(_Data, ActivationOptions, ShiftOptions):
    model: str
    classes: Many[StrictLabel] | None = None
    target_file: str | None = None


class _Trained(_Data, RefitOptions):
    group_column: Annotated[str | None, Field(coerce_numbers_to_str=True)] = None


def import_manifests(service: Service, stopping: Callable[[], bool]) -> dict[str, str]:
    """Import new and changed manifests, and wait for their fits. Return each bad one's fault."""
    faults: dict[str, str] = {}
    pending: dict[Path, tuple[Job, Receipt]] = {}
    for path in sorted(service.settings.models_dir.glob("[!.]*.toml")):
        try:
            if started := _import(service, path):
                pending[path] = started
        except Unavailable as error:
            if error.passing:
                raise
            faults[path.name] = error.detail
        except ValidationError as error:
            faults[path.name] = explain(error.errors())
        except (CoversetError, OSError, ValueError) as error:
            faults[path.name] = str(error)
    for path, (job, receipt) in pending.items():
        while (job := service.queue.get(job.id)).status in UNFINISHED and not stopping():
            time.sleep(_POLL_SECONDS)
        _log_if_held_back(path, job.warnings)
        if job.status in ("failed", "cancelled"):
            faults[path.name] = job.error or "Its refit was cancelled."
            # So that the next start tries again.
            with service.registry.database.write() as connection:
                receipt.forget(connection)
    for name, fault in faults.items():
        log.error("manifest_failed", manifest=name, reason=fault)
    return faults


def _import(service: Service, path: Path) -> tuple[Job, Receipt] | None:
    if not re.fullmatch(NAME_PATTERN, path.stem):
        raise InvalidInput("A model's name takes letters, digits, '_', '.' and '-'. Rename it.")
    fields = tomllib.loads(path.read_text("utf-8-sig"))
    manifest = (_Fitted if "model" in fields else _Trained).model_validate(fields)
    with history.acting(history.MANIFEST, manifest.note):
        started = _import_version(service, path, manifest, fields)
        service.registry.declare_policy(path.stem, manifest.policy)
    return started


def _import_version(
    service: Service, path: Path, manifest: _Fitted | _Trained, fields: dict[str, Any]
) -> tuple[Job, Receipt] | None:
    name, folder, settings = path.stem, path.parent, service.settings
    if (manifest.file is None) == (manifest.dataset is None):
        raise InvalidInput("Name the labelled rows with either `file` or `dataset`.")
    data = (folder / manifest.file).read_bytes() if manifest.file else b""
    contents = xxhash.xxh3_128(_meaning(manifest, fields))
    contents.update(data)
    if isinstance(manifest, _Fitted):
        contents.update((folder / manifest.model).read_bytes())
        target = (folder / manifest.target_file).read_bytes() if manifest.target_file else b""
        contents.update(target)
    receipt = Receipt(name, _RECEIPT_KEY, contents.hexdigest(), reusable=True)
    if outcome := service.registry.outcome(receipt):
        return None if isinstance(manifest, _Fitted) else (service.queue.get(outcome), receipt)

    log.info("manifest_importing", manifest=path.name)
    if manifest.dataset:
        source = _bundled(manifest.dataset, settings)
    else:
        source = manifest.open(data, manifest.file, settings)
    if isinstance(manifest, _Fitted):
        model, classes = _model_file(folder / manifest.model, settings), manifest.classes
        file = None
        if manifest.target_file:
            file = open_target(manifest, target, manifest.target_file, settings)
        reweighing = manifest.reweighing(settings, file)
        version = register_model(
            *(service, name, model, classes, source, manifest, receipt),
            inherit=False,
            reweighing=reweighing,
        )
        _log_if_held_back(path, not_moved(version))
        return None
    return submit_refit(service, name, None, source, manifest, receipt, inherit=False), receipt


def _model_file(path: Path, limits: Limits) -> bytes:
    """The operator's own file may also be a pickle."""
    data = path.read_bytes()
    return data if path.suffix == ".skops" or kind_of_file(data) else unpickle(path, limits)


def _meaning(manifest: _Data, as_written: dict[str, Any]) -> bytes:
    """What tells a changed manifest. Neither a new comment nor a new release may change it."""
    fields = manifest.model_dump(mode="json", exclude={"note"}, exclude_defaults=True)
    if fields.get("activate"):
        del fields["activate"]
    if "group_column" in fields:
        fields["group_column"] = as_written["group_column"]
    order = [name for name in _FIRST_FIELDS if name != "activate" or "model" not in fields]
    first = [name for name in (*order, "model", "activate") if name in fields]
    return to_json({name: fields[name] for name in (*first, *sorted(fields))})


def _log_if_held_back(path: Path, warnings: Iterable[ResultWarning]) -> None:
    for warning in warnings:
        if warning.code == "live_not_moved":
            log.warning(warning.code, manifest=path.name, reason=warning.message)


def _bundled(name: Bundled, limits: Limits) -> Source:
    from sklearn import datasets

    bunch = getattr(datasets, f"load_{name}")()
    return JsonSource(
        limits,
        rows=bunch.data.tolist(),
        columns=[str(column) for column in bunch.feature_names],
        labels=bunch.target_names[bunch.target].tolist(),
    )
