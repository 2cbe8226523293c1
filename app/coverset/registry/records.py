"""What a version is made of. Stored as JSON; strings named for a blob are its digest."""

from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import TypeAdapter

from coverset.blackbox.remote.endpoint import Endpoint
from coverset.blackbox.sklearn.training.recipes import Recipe
from coverset.conformal import Score
from coverset.conformal.options import Method, Randomization, Scope, ScoreName
from coverset.errors import ResultWarning
from coverset.tables.schema import Label, Schema

BoxKind = Literal["sklearn", "probabilities", "logits", "remote"]


@dataclass(frozen=True)
class Part:
    """Some of a black box's models, stored together."""

    skops_blob: str
    programs_blob: str | None
    obstacle: str | None
    program_format: int
    nbytes: int

    @property
    def blobs(self) -> set[str]:
        return {self.skops_blob, self.programs_blob or self.skops_blob}


@dataclass(frozen=True)
class BoxRecord:
    """A black box. Versions that recalibrate it share it, but for a remote one's probe."""

    kind: BoxKind
    schema: Schema
    classes: tuple[Label, ...]
    name: str | None = None
    n_models: int = 1
    parts: tuple[Part, ...] = ()
    probe_blob: str | None = None
    # Hashes of its training rows, where the service trained it.
    training_blob: str | None = None
    # The unfitted clone of an uploaded model that it was fitted from.
    template_blob: str | None = None
    remote: Endpoint | None = None

    @property
    def gives_logits(self) -> bool:
        return self.remote.logits if self.remote else self.kind == "logits"

    @property
    def obstacle(self) -> str | None:
        """What keeps it from the compiled engine. All its models run on the same one."""
        return next((part.obstacle for part in self.parts if part.programs_blob is None), None)

    @property
    def blobs(self) -> set[str]:
        own = {blob for blob in (self.probe_blob, self.training_blob, self.template_blob) if blob}
        return own.union(*(part.blobs for part in self.parts))


@dataclass(frozen=True)
class Spec:
    """A calibration's choices as they were asked for, which is how they are inherited."""

    alpha: float = 0.1
    score: ScoreName = "aps"
    raps_lambda: float | Literal["auto"] | None = None
    raps_k: int | None = None
    scope: Scope = "marginal"
    group_by: str | None = None
    randomization: Randomization = "hashed"
    seed: int = 0
    confidence: float | None = None
    temperature: float | Literal["auto"] | None = None
    # Those that this version's method cannot honour, kept for the next split calibration.
    set_aside: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Profile:
    """How the calibration rows look, for charts and as the baseline of monitoring."""

    mean_size: float
    alphas: tuple[float, ...]
    mean_sizes: tuple[float, ...]
    score_edges: tuple[float, ...]
    score_counts: tuple[int, ...]


@dataclass(frozen=True)
class CalibrationRecord:
    options: Spec
    method: Method
    n: int
    # As tuned, where the options say "auto".
    score: Score
    temperature: float | None
    # The black box's columns, with the one to group by.
    schema: Schema
    group_names: tuple[str | None, ...]
    # False where folds came from groups, or labels may have been picked by hand.
    exchangeable: bool
    threshold: float | None
    proven: float | None
    coverage_floor: float | None
    profile: Profile
    scores_blob: str
    rows_blob: str
    hashes_blob: str
    # Whether it rests on late labels that were not a random sample.
    picked_labels: bool = False
    # Of the smooth u. None where `hashed` takes the exact bits of the row's numbers.
    u_gain: float | None = None
    # Whether the temperature divides the model's logits, rather than the log of their softmax.
    tempers_logits: bool = False


@dataclass(frozen=True)
class Training:
    """A refit's choices. Without a recipe, it fits clones of an uploaded model."""

    method: Method = "cv_plus"
    folds: int = 10
    recipe: Recipe | None = None
    exclude: tuple[str, ...] = ()
    # The columns that an uploaded ancestor took and did not use.
    ignored: tuple[str, ...] = ()
    # Whether its rows had groups, and the column that held them.
    grouped: bool = False
    group_column: str | None = None


@dataclass(frozen=True)
class VersionRecord:
    box: BoxRecord
    calibration: CalibrationRecord | None = None
    # Of the last refit among its ancestors, or of the version that an upload took over from.
    training: Training | None = None
    base_version: int | None = None
    # The number of its first ancestor, which outlasts the versions between them.
    origin: int | None = None
    refitted: bool = False
    appended: bool = False
    warnings: tuple[ResultWarning, ...] = ()
    # Whether making it moved `live`, and the reason if that was left to the service and it did not.
    activated: bool | None = None
    held_back: str | None = None
    format: Literal[1] = 1

    @property
    def schema(self) -> Schema:
        """The columns of a request."""
        return (self.calibration or self.box).schema

    @property
    def blobs(self) -> set[str]:
        if (own := self.calibration) is None:
            return self.box.blobs
        return self.box.blobs | {own.scores_blob, own.rows_blob, own.hashes_blob}


RECORD_JSON = TypeAdapter(VersionRecord)


@dataclass(frozen=True)
class Version:
    # Unlike model and number, never used again after a model is deleted.
    uid: str
    model: str
    number: int
    created_at: float
    record: VersionRecord

    @property
    def origin(self) -> int:
        return self.record.origin or self.number

    def __str__(self) -> str:
        return f"version {self.number} of {self.model!r}"


@dataclass(frozen=True)
class Model:
    name: str
    created_at: float
    aliases: dict[str, int]
    versions: list[Version]
