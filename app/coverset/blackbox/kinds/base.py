"""What sets one kind of black box apart: how it is declared, stored, loaded and refitted."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from coverset.arrays import Floats
from coverset.blackbox.base import BlackBox, Locator
from coverset.blackbox.declaration import Declaration
from coverset.blackbox.record import BoxRecord
from coverset.errors import InvalidInput, NotRefittable, Unavailable
from coverset.settings import Settings
from coverset.storage.blobs import Blobs, Draft
from coverset.storage.packing import pack, table_arrays, table_of, unpack
from coverset.tables.schema import Label, Schema
from coverset.tables.source import Reading, Source
from coverset.tables.table import Table

PROBE_ROWS = 16
WAY_BACK = (
    "Undo the library upgrade, or make a new version on its stored rows with `from_version`: "
    "refit, or upload the model again and calibrate that."
)


class Kind(ABC):
    # Whether a row holds one model's outputs, which say nothing of another model's.
    rows_are_outputs = False
    # Whether versions with the same blobs can share one open engine.
    shares_engines = False

    @abstractmethod
    def open(self, box: BoxRecord, blobs: Blobs, settings: Settings) -> BlackBox:
        """Open it, unless it no longer gives its probe rows the stored probabilities."""

    def declare(self, declaration: Declaration, settings: Settings) -> BoxRecord:
        raise InvalidInput(f"A {declaration.kind} model is uploaded as a file.")

    def recognizes(self, data: bytes) -> bool:
        """Whether an uploaded file looks like one of this kind. Quick, and loads nothing."""
        return False

    def admit(
        self, data: bytes, classes: Sequence[Label] | None, draft: Draft, settings: Settings
    ) -> tuple[BoxRecord, BlackBox]:
        """Check an uploaded file and draft its blobs. `classes` names outputs 0, 1, 2 and so on."""
        raise InvalidInput("This kind of model is declared, not uploaded.")

    def read(
        self, source: Source, schema: Schema, classes: Sequence[Label], new_classes: bool = False
    ) -> Reading:
        """A caller's rows, in any form that this kind takes."""
        return source.read(schema, classes, new_classes=new_classes)

    def first_schema(self, box: BoxRecord, source: Source) -> Schema:
        """Its columns, with what the rows of its first calibration add to them."""
        return box.schema

    def engine_name(self, box: BoxRecord) -> str | None:
        return None

    def gives_logits(self, box: BoxRecord) -> bool:
        """Whether its engine is a `LogitBox`."""
        return False

    def confirm(self, engine: BlackBox) -> None:  # noqa: B027
        """Raise if an open engine no longer runs the model that was calibrated."""

    def renew(
        self, box: BoxRecord, rows: Table, locate: Locator, draft: Draft, settings: Settings
    ) -> tuple[BoxRecord, BlackBox] | None:
        """For a calibration from scratch: the model as it is now, if it can have changed."""
        return None

    def template_blob(self, box: BoxRecord, blobs: Blobs, draft: Draft) -> str:
        """An unfitted clone, for a refit."""
        raise NotRefittable(
            f"A {box.kind} model runs elsewhere, so the service cannot fit it again. Calibrate it "
            "instead, or name an `estimator` to train on these rows."
        )


def draft_probe(draft: Draft, rows: Table, probabilities: Floats) -> str:
    return draft.add(pack(**table_arrays(rows), probabilities=probabilities))


def read_probe(blobs: Blobs, digest: str) -> tuple[Table, Floats]:
    stored = unpack(blobs.read(digest))
    return table_of(stored), stored["probabilities"]


def check_probe(engine: BlackBox, box: BoxRecord, blobs: Blobs, tolerance: float) -> None:
    if box.probe_blob:
        rows, probabilities = read_probe(blobs, box.probe_blob)
        drift = np.abs(engine.probabilities(rows) - probabilities).max()
        if not drift <= tolerance:
            raise Unavailable(
                f"Its model no longer reproduces its probe rows (off by {drift:.2g}), so its "
                f"guarantee would be false. {WAY_BACK}"
            )
