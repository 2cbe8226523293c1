"""Whether the rows that a version serves are still like those that it was calibrated for."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import sqlalchemy as sa

from coverset.arrays import Floats, Ints
from coverset.blackbox.base import outputs_of
from coverset.conformal.diagnostics.two_samples import (
    FEWEST_ROWS,
    WINDOWS,
    Categories,
    Numbers,
    Reference,
    moved,
)
from coverset.errors import CoversetError, ResultWarning, quote_some
from coverset.monitoring.recorder import unpack_cells
from coverset.monitoring.served_rows import MEMBER
from coverset.registry.records import CalibrationRecord, Version
from coverset.registry.registry import Registry
from coverset.serving.loaded_version import LoadedVersion
from coverset.serving.predictor import Predictor
from coverset.serving.scoring import chunk_rows
from coverset.serving.version_cache import VersionCache
from coverset.storage.packing import Arrays, table_of, unpack
from coverset.storage.tables import served
from coverset.tables.table import Table

_MOST_REFERENCE_ROWS, _MOST_RECENT_CELLS = 20_000, 2**20
# A slow model is run on the short window alone.
_MODEL_SECONDS = 0.1
# Columns go by their names, so these are no strings.
_CONFIDENCE, _CLASS_MIX = 0, 1


@dataclass(frozen=True)
class Drift:
    """What moved in the newest `rows` served rows. Null is for what was not tested."""

    rows: int = 0
    # The top probability, and the label that has it.
    confidence: bool | None = None
    class_mix: bool | None = None
    # The clearest first.
    columns: list[str] = field(default_factory=list)

    def warnings(self) -> list[ResultWarning]:
        found = {
            f"the column{'s' * (len(self.columns) > 1)} {quote_some(self.columns)}": self.columns,
            "the model's confidence": self.confidence,
            "the mix of predicted classes": self.class_mix,
        }
        if not (what := [words for words, has_moved in found.items() if has_moved]):
            return []
        message = (
            "The newest served rows differ from those that the version was calibrated for, in "
            f"{' and in '.join(what)}, so its promise may not hold. Check what sends them. If the "
            "change is real, calibrate on recent labels, or with `shift` until there are some."
        )
        return [ResultWarning("rows_moved", message)]


def newest_served(
    connection: sa.Connection, ledger: int, limit: int
) -> Sequence[sa.Row[*tuple[Any, ...]]]:
    """The newest first."""
    query = sa.select(*served.c["served_at", "ledger", "position", "key", "cells", "members"])
    newest = query.where(served.c.ledger == ledger).order_by(served.c.position.desc())
    return connection.execute(newest.limit(limit)).all()


def quantities(table: Table) -> dict[Any, Any]:
    """Each column as it is compared. Free text seldom repeats, so its length stands for it."""
    found: dict[Any, Any] = {}
    for position, column in enumerate(table.schema.columns):
        if column.kind == "text":
            lengths = [np.nan if each is None else len(each) for each in table.cells(position)]
            found[column.name] = np.array(lengths, np.float64)
        elif column.kind != "ignored":
            found[column.name] = table.cells(position)
    return found


def column_references(table: Table) -> dict[Any, Reference]:
    """Dates advance by nature, so only their missing cells count."""
    kinds = {column.name: column.kind for column in table.schema.columns}
    return {
        name: Categories(cells)
        if kinds[name] == "category"
        else Numbers(cells, kinds[name] != "date")
        for name, cells in quantities(table).items()
    }


def _tops(loaded: LoadedVersion, table: Table) -> tuple[Floats, Ints]:
    """Each row's top probability and its label.

    Where there are folds, one model answers each row, as for the calibration rows. The mean of
    all would be less sure, and those rows trained the others.
    """
    record, calibrator = loaded.calibrated
    step, tops, labels = chunk_rows(loaded.box, calibrator.calibration.n_classes), [], []
    for start in range(0, len(table), step):
        some = table.take(slice(start, start + step))
        prepared = calibrator.prepare(
            outputs_of(loaded.box, some, str, logits=record.tempers_logits)
        )
        rows = np.arange(len(some))
        own = prepared[(start + rows) % len(prepared), rows]
        tops.append(own.max(axis=1))
        labels.append(own.argmax(axis=1))
    return np.concatenate(tops), np.concatenate(labels)


def class_mix_of_sets(
    stored: Arrays, sets: Sequence[bytes]
) -> tuple[dict[Any, Reference], dict[Any, Any]]:
    """The reference and the recent top labels, where each set begins with its own."""
    if "top_classes" not in stored or not all(sets):
        return {}, {}
    firsts = np.frombuffer(b"".join(each[: MEMBER.itemsize] for each in sets), MEMBER)
    return {_CLASS_MIX: Categories(stored["top_classes"].tolist())}, {_CLASS_MIX: firsts.tolist()}


class DriftWatch:
    """Of one version. A look reads the newest rows alone, and only if there are new ones."""

    def __init__(
        self,
        registry: Registry,
        cache: VersionCache,
        version: Version,
        calibration: CalibrationRecord,
    ) -> None:
        self._registry, self._cache = registry, cache
        self._version, self._calibration = version, calibration
        self._columns: dict[Any, Reference] | None = None
        self._outputs: dict[Any, Reference] | None = None
        self._looked_at: tuple[int, int] | None = None
        self._found = Drift()
        self._lock = threading.Lock()

    def look(self, ledger: sa.Row[*tuple[Any, ...]] | None, kept: int) -> Drift:
        """`kept` is how many of the ledger's rows are still there."""
        if ledger is None or kept < FEWEST_ROWS:
            return Drift()
        schema = self._calibration.schema
        size = min(kept, int(np.clip(_MOST_RECENT_CELLS // len(schema.columns), *WINDOWS)))
        with self._lock:
            if self._looked_at != (ledger.served, size):
                with self._registry.database.read() as connection:
                    rows = newest_served(connection, ledger.number, size)[::-1]
                self._found = self._test(rows) if rows else Drift()
                self._looked_at = ledger.served, size
            return self._found

    def _test(self, rows: Sequence[sa.Row[*tuple[Any, ...]]]) -> Drift:
        own = self._calibration
        recent = unpack_cells(own.schema, [row.cells for row in rows])
        if self._columns is None:
            self._columns = column_references(self._reference_rows())
        references, values = self._columns, quantities(recent)
        # Neither a scrape of the metrics nor its time should reach a model that runs elsewhere.
        if self._version.record.box.remote is None:
            with suppress(CoversetError):
                loaded = self._cache.load(self._version.uid)
                size = int(np.clip(_MODEL_SECONDS / (loaded.box.seconds_per_row or 1), *WINDOWS))
                tops, labels = _tops(loaded, recent.take(slice(-size, None)))
                values |= {_CONFIDENCE: tops, _CLASS_MIX: labels.tolist()}
                references = references | self._output_references(loaded)
        elif own.options.scope != "label" and not own.shift:
            reference, firsts = class_mix_of_sets(self._top_classes, [row.members for row in rows])
            references, values = references | reference, values | firsts
        found = moved(references, values)
        outputs = (key in found if key in references else None for key in (_CONFIDENCE, _CLASS_MIX))
        confidence, class_mix = outputs
        return Drift(len(recent), confidence, class_mix, [key for key in found if type(key) is str])

    @cached_property
    def _top_classes(self) -> Arrays:
        stored = unpack(self._registry.blobs.read(self._calibration.scores_blob))
        return {name: each for name, each in stored.items() if name == "top_classes"}

    def _reference_rows(self) -> Table:
        """A version that was reweighed is for rows like its target's, which it stores."""
        own = self._calibration
        table = table_of(
            unpack(self._registry.blobs.read(own.scores_blob if own.shift else own.rows_blob))
        )
        if len(table) <= _MOST_REFERENCE_ROWS:
            return table
        return table.take(np.random.default_rng(0).choice(len(table), _MOST_REFERENCE_ROWS, False))

    def _output_references(self, loaded: LoadedVersion) -> dict[Any, Reference]:
        if self._outputs is None:
            if self._calibration.shift:
                tops, labels = _tops(loaded, self._reference_rows())
            else:
                rows = loaded.derive(Predictor).decider.rows
                if rows.top_classes is None:
                    return {}
                tops, labels = rows.top_probabilities, rows.top_classes
            self._outputs = {_CONFIDENCE: Numbers(tops), _CLASS_MIX: Categories(labels.tolist())}
        return self._outputs
