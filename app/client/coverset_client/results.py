"""The server's answers. Each field is the API's of the same name; a newer server's are skipped."""

import gc
from datetime import datetime
from typing import TYPE_CHECKING, TypeVar

import httpx
import msgspec
from msgspec import Struct

from coverset_client.errors import CoversetError, ResultWarning, quote_some
from coverset_client.options import Label

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Result = TypeVar("Result")
_LARGE_ANSWER_BYTES = 2**16


def decode(response: httpx.Response, kind: type[Result]) -> Result:
    # Each row's set is a list. Collecting among them finds nothing, and takes most of the time.
    paused = len(response.content) > _LARGE_ANSWER_BYTES and gc.isenabled()
    if paused:
        gc.disable()
    try:
        return msgspec.json.decode(response.content, type=kind)
    except msgspec.DecodeError as error:
        raise CoversetError(
            f"The answer from {response.url.netloc.decode()} is not coverset's ({error}). "
            "Check the URL."
        ) from None
    finally:
        if paused:
            gc.enable()


class Guarantee(Struct):
    method: str
    scope: str
    target: float
    proven: float | None


class Prediction(Struct):
    model: str
    version: int
    alpha: float
    guarantee: Guarantee
    sets: list[list[Label]]
    classes: list[Label]
    warnings: list[ResultWarning]
    ids: list[str] | None = None
    probabilities: list[list[float]] | None = None
    p_values: list[list[float]] | None = None
    u: list[float] | None = None

    def mask(self) -> "NDArray[np.bool_]":
        """The sets as booleans of shape (rows, classes)."""
        import numpy as np

        # By type too, since True equals 1.
        position = {(type(label), label): at for at, label in enumerate(self.classes)}
        mask = np.zeros((len(self.sets), len(self.classes)), np.bool_)
        rows = np.repeat(np.arange(len(self.sets)), list(map(len, self.sets)))
        mask[rows, [position[type(label), label] for each in self.sets for label in each]] = True
        return mask

    def __repr__(self) -> str:
        return (
            f"Prediction(model={self.model!r}, version={self.version}, alpha={self.alpha}, "
            f"sets=[{quote_some(self.sets, 5)}], warnings={self.warnings})"
        )


class CsvPrediction(Struct):
    csv: bytes
    version: int
    alpha: float
    warning_codes: list[str]


class CoverageFloor(Struct):
    level: float
    probability: float


class ColumnDetail(Struct):
    name: str
    kind: str
    categories: list[str | float]
    takes_missing: bool


class RemoteDetail(Struct):
    url: str
    protocol: str
    layout: str
    datatypes: list[str]
    input: str
    output: str
    logits: bool
    batch_rows: int
    probe_rows_per_call: int
    tolerance: float
    credential: str | None


class Version(Struct):
    model: str
    version: int
    base_version: int | None
    kind: str
    estimator: str | None
    engine: str | None
    engine_obstacle: str | None
    n_models: int
    method: str | None
    score: str | None
    raps_lambda: float | None
    raps_k: int | None
    temperature: float | None
    scope: str | None
    group_by: str | None
    randomization: str | None
    seed: int | None
    alpha: float | None
    confidence: float | None
    n: int | None
    threshold: float | None
    mean_size: float | None
    guarantee: Guarantee | None
    coverage_floor: CoverageFloor | None
    classes: list[Label]
    columns: list[str]
    column_details: list[ColumnDetail]
    created_at: datetime
    warnings: list[ResultWarning]
    remote: RemoteDetail | None
    activated: bool | None = None


class Profile(Struct):
    mean_size: float
    alphas: list[float]
    mean_sizes: list[float]
    score_edges: list[float]
    score_counts: list[int]


class Model(Struct):
    name: str
    created_at: datetime
    aliases: dict[str, int]
    versions: list[Version]


class ModelList(Struct):
    models: list[Model]


class Alias(Struct):
    model: str
    alias: str
    version: int


class Progress(Struct):
    done: int
    total: int


class Job(Struct):
    id: str
    model: str
    status: str
    progress: Progress
    version: int | None
    activated: bool | None
    error: str | None
    error_code: str | None
    warnings: list[ResultWarning]
    created_at: datetime
    finished_at: datetime | None


class JobList(Struct):
    jobs: list[Job]
