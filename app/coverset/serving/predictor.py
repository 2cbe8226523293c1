"""Rows to sets."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, cast

import numpy as np
from pydantic import Field

from coverset.arrays import Floats, Ints
from coverset.blackbox.base import outputs_of
from coverset.blackbox.kinds import KINDS
from coverset.blackbox.outputs.unlisted import sets_with_unlisted
from coverset.conformal import Sets
from coverset.conformal.calibrator import Guarantee
from coverset.conformal.counting import mean_of
from coverset.conformal.decisions import Decider, Decisions
from coverset.conformal.strata import Groups
from coverset.errors import ResultWarning
from coverset.fields import Alpha, Options
from coverset.serving.loaded_version import LoadedVersion
from coverset.serving.scoring import chunk_rows, features_of, groups_of
from coverset.serving.top_labels import rescore_stored_rows
from coverset.tables.schema import Label
from coverset.tables.source import Reading, Source

# Rough costs, to tell what is quick: of reading a cell, of judging one label under one model, and
# of memory that a single row finds out of the processor's cache.
_SECONDS_PER_CELL, _SECONDS_PER_LABEL, _SECONDS_PER_BYTE = 2e-8, 5e-8, 1e-11

# The sets, and as far as they apply the probabilities, strata, typicality and decided labels.
_Answers = tuple[Sets, Any, Any, Any, Any]
# The outputs, u and groups of some rows.
_Chunk = tuple[Floats, Floats, Groups | None]


class SetOptions(Options):
    alpha: Alpha | None = Field(
        None, title="α", description="The miss rate; the version's by default."
    )
    allow_empty: bool = Field(False, description="Leave empty sets empty, as the paper does.")
    max_error: Alpha | None = Field(
        None,
        title="Decide up to an error of",
        description="Adds `decisions`, with at most this share wrong; the version's by default.",
    )


class PredictOptions(SetOptions):
    include: list[Literal["probabilities", "p_values", "u", "typicality"]] = Field(
        default_factory=list,
        fail_fast=True,
        description="Extras to return. Matrices are in `classes` order.",
    )


@dataclass(slots=True)
class Prediction:
    reading: Reading
    alpha: float
    guarantee: Guarantee
    u: Floats
    warnings: list[ResultWarning]
    sets: Sets
    probabilities: Floats | None
    # Each row's stratum, where that does not depend on its label.
    strata: Ints | None
    typicality: Floats | None
    decisions: Decisions | None
    # Which rows to label whatever was decided. Known once rows with ids are kept.
    audit: list[bool] | None = None


class Predictor:
    """A calibrated version, with all that can be worked out ahead of a request."""

    def __init__(self, loaded: LoadedVersion) -> None:
        self.version, self._box, self._limits = loaded.version, loaded.box, loaded.limits
        self.record, self.calibrator = loaded.calibrated
        self.classes: tuple[Label, ...] = loaded.version.record.box.classes
        spec, self._blobs = self.calibrator.spec, loaded.blobs
        # A pydantic model's attributes are slow to read.
        self._alpha, self._max_error, self._group_by = spec.alpha, spec.max_error, spec.group_by
        self._rescoring = threading.Lock()
        self.read = KINDS[loaded.version.record.box.kind].read
        self._hashes_numbers = spec.randomization == "hashed" and self.record.u_gain is None
        self._most_rows = loaded.limits.max_cells // len(self.classes)
        self._chunk_rows = chunk_rows(self._box, len(self.classes))

        labels = len(self.classes) ** (2 if spec.scope == "label_max" else 1)
        counting = _SECONDS_PER_LABEL * labels * self.calibrator.calibration.n_models
        reading = _SECONDS_PER_CELL * len(self.record.schema.columns)
        model = self._box.seconds_per_row
        self._seconds_per_row = np.inf if model is None else model + counting + reading
        self._seconds_per_call = _SECONDS_PER_BYTE * self._box.nbytes

    def seconds_for(self, n_rows: int, options: PredictOptions) -> float:
        level, decider = options.max_error or self._max_error, self.calibrator.decider
        if decider is None:
            if level or "typicality" in options.include:
                return np.inf
        elif level and not decider.knows(level):
            return np.inf
        return self._seconds_per_call + n_rows * self._seconds_per_row

    @property
    def decider(self) -> Decider:
        """It may have to run the model on all the stored rows."""
        if (decider := self.calibrator.decider) is not None:
            return decider
        with self._rescoring:
            return self.calibrator.decider or self.calibrator.learn_to_decide(
                rescore_stored_rows(self._blobs, self.record, self._box, self.calibrator)
            )

    def predict(self, source: Source, options: PredictOptions) -> Prediction:
        reading = self.read(source, self.record.schema, self.classes)
        prediction = self.answer(reading, options)
        if reading.unlisted is not None:
            prediction.warnings += sets_with_unlisted(reading, prediction.alpha, prediction.sets)
        return prediction

    def answer(self, reading: Reading, options: PredictOptions) -> Prediction:
        calibrator, table, n_rows = self.calibrator, reading.table, len(reading.table.values)
        if n_rows > self._most_rows:
            self._limits.enforce("max_cells", n_rows * len(self.classes), "probabilities")
        alpha, level = options.alpha or self._alpha, options.max_error or self._max_error
        guarantee, short = calibrator.promise(alpha)
        u = calibrator.randomizer.u(features_of(table, exact=self._hashes_numbers), reading.u)
        groups = None if self._group_by is None else groups_of(table, self._group_by)
        if groups is not None:
            short = calibrator.short_groups(alpha, groups)
        if n_rows <= self._chunk_rows:
            logits = self.record.tempers_logits
            outputs = outputs_of(self._box, table, reading.locate, logits=logits)
            answers = self._decide(outputs, u, groups, alpha, level, options)
        else:
            answers = self._decide_in_chunks(
                self._chunks(reading, u, groups), alpha, level, options
            )
        sets, means, strata, typicality, labels = answers
        warnings, decisions = [*reading.warnings, *short], None
        if level:
            decisions = Decisions(labels, self.decider.rule(level).guarantee)
            warnings += self.decider.warnings(level, groups and groups.names)
        return Prediction(
            reading, alpha, guarantee, u, warnings, sets, means, strata, typicality, decisions
        )

    def sweep(
        self, reading: Reading, u: Floats, levels: Sequence[float], allow_empty: bool
    ) -> Iterator[list[_Answers]]:
        """For one chunk of rows after another, the answers with each level as α and `max_error`."""
        options = PredictOptions.model_construct(allow_empty=allow_empty)
        groups = None if self._group_by is None else groups_of(reading.table, self._group_by)
        for chunk in self._chunks(reading, u, groups):
            yield [self._decide(*chunk, each, each, options) for each in levels]

    def _decide_in_chunks(
        self, chunks: Iterator[_Chunk], alpha: float, level: float | None, options: PredictOptions
    ) -> _Answers:
        pieces = (self._decide(*chunk, alpha, level, options) for chunk in chunks)
        parts, *others = zip(*pieces, strict=True)
        sets = Sets(*(np.concatenate(field) for field in zip(*parts, strict=True)))
        joined = (None if each[0] is None else np.concatenate(each) for each in others)
        return cast(_Answers, (sets, *joined))

    def _chunks(self, reading: Reading, u: Floats, groups: Groups | None) -> Iterator[_Chunk]:
        for start in range(0, len(u), self._chunk_rows):
            rows, logits = slice(start, start + self._chunk_rows), self.record.tempers_logits
            table = reading.table.take(rows)
            outputs = outputs_of(self._box, table, reading.locate, start, logits=logits)
            yield outputs, u[rows], groups and groups.take(rows)

    def _decide(
        self,
        outputs: Floats,
        u: Floats,
        groups: Groups | None,
        alpha: float,
        max_error: float | None,
        options: PredictOptions,
    ) -> _Answers:
        calibrator, include = self.calibrator, options.include
        probabilities = calibrator.prepare(outputs)
        strata = calibrator.strata_of(probabilities, groups)
        sets = calibrator.calibration.predict(
            probabilities,
            u,
            self.calibrator.level_for(alpha),
            groups=strata,
            allow_empty=options.allow_empty,
            p_values="p_values" in include,
            check_input=False,
        )
        if not (max_error or include):
            return sets, None, strata, None, None
        mean = mean_of(probabilities)
        return (
            sets,
            mean if "probabilities" in include else None,
            strata,
            self.decider.typicality(mean) if "typicality" in include else None,
            self.decider.decide(mean, strata, max_error) if max_error else None,
        )
