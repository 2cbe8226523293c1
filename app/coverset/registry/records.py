"""What a version is made of. Stored as JSON; strings named for a blob are its digest."""

from dataclasses import dataclass, field
from typing import Literal

from pydantic import TypeAdapter

from coverset.blackbox.record import BoxRecord
from coverset.blackbox.sklearn.training.recipes import Recipe
from coverset.conformal import CalibrationSpec
from coverset.conformal.calibrator import Fit
from coverset.conformal.options import Method
from coverset.errors import ResultWarning
from coverset.tables.schema import Kind, Schema


@dataclass(frozen=True, kw_only=True)
class CalibrationRecord(Fit):
    # As they were asked for, which is how they are inherited.
    options: CalibrationSpec
    # The black box's columns, with the one to group by.
    schema: Schema
    # Whether it rests on late labels that were not a random sample.
    picked_labels: bool = False
    scores_blob: str
    rows_blob: str
    hashes_blob: str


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
    # The same of weights.
    weighted: bool = False
    weight_column: str | None = None
    # The kinds that callers stated, which overrule guesses and `ignored`.
    column_kinds: dict[str, Kind] = field(default_factory=dict)


@dataclass(frozen=True)
class Recalibration:
    """What a policy's next recalibration takes over from this one, besides the level."""

    # The version that this run of recalibrations began from.
    root: int
    root_created_at: float
    # As in `conformal.level.Steering`.
    aim: float
    counted: int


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
    # Only where a policy recalibrated.
    recalibration: Recalibration | None = None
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

    @property
    def root(self) -> int:
        """Its number, unless a policy recalibrated it from another."""
        return self.record.recalibration.root if self.record.recalibration else self.number

    def __str__(self) -> str:
        return f"version {self.number} of {self.model!r}"


@dataclass(frozen=True)
class Model:
    name: str
    created_at: float
    aliases: dict[str, int]
    versions: list[Version]
