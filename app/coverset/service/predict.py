"""Rows to sets."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import numpy as np
from pydantic import Field

from coverset.arrays import Floats, Ints
from coverset.conformal import Calibration, Sets, guarantees
from coverset.conformal.counting import average_models
from coverset.conformal.tuning import apply_temperature
from coverset.errors import InvalidInput, Notice
from coverset.registry.loaded import LoadedVersion
from coverset.registry.records import CalibrationRecord
from coverset.service import cautions
from coverset.service.choices import Alpha, Choices
from coverset.service.scoring import chunk_rows, groups_of, probabilities_of, u_of
from coverset.tables.schema import Label
from coverset.tables.source import Reading, Source

# Rough costs, to tell what is quick: of reading a cell, of judging one label under one model, and
# of memory that a single row finds out of the processor's cache.
_SECONDS_PER_CELL, _SECONDS_PER_LABEL, _SECONDS_PER_BYTE = 2e-8, 5e-8, 1e-11


class PredictChoices(Choices):
    alpha: Alpha | None = Field(None, description="The miss rate; the version's by default.")
    allow_empty: bool = Field(False, description="Leave empty sets empty, as the paper does.")
    include: list[Literal["probabilities", "p_values", "u"]] = Field(
        default_factory=list, description="Extras to return. Matrices are in `classes` order."
    )


@dataclass(slots=True)
class Prediction:
    reading: Reading
    alpha: float
    guarantee: dict[str, Any]
    sets: Sets
    probabilities: Floats | None
    u: Floats
    notices: list[Notice]


class Predictor:
    """A calibrated version, with all that can be worked out ahead of a request."""

    def __init__(self, loaded: LoadedVersion) -> None:
        self.version, self._box = loaded.version, loaded.box
        self.record: CalibrationRecord
        self.calibration: Calibration
        self.record, self.calibration = loaded.calibrated
        self.classes: tuple[Label, ...] = loaded.version.record.box.classes
        self._groups = {name: at for at, name in enumerate(self.record.group_names)}
        self._chunk_rows = chunk_rows(self._box, len(self.classes))
        self._averages = self._box.n_models > self.calibration.n_models
        self._at_level = lru_cache(maxsize=128)(self._describe_level)

        labels = len(self.classes) ** (2 if self.calibration.scope == "label_max" else 1)
        counting = _SECONDS_PER_LABEL * labels * self.calibration.n_models
        reading = _SECONDS_PER_CELL * len(self.record.schema.columns)
        model = self._box.seconds_per_row
        self._seconds_per_row = np.inf if model is None else model + counting + reading
        self._seconds_per_call = _SECONDS_PER_BYTE * self._box.nbytes

    def seconds_for(self, n_rows: int) -> float:
        return self._seconds_per_call + n_rows * self._seconds_per_row

    def _describe_level(self, alpha: float) -> tuple[dict[str, Any], tuple[Notice, ...]]:
        calibration = self.calibration
        guarantee = {
            "method": calibration.method,
            "scope": calibration.scope,
            "target": guarantees.target_coverage(alpha),
            "proven": calibration.proven(alpha) if self.record.exchangeable else None,
        }
        if calibration.scope == "group":
            return guarantee, ()
        return guarantee, cautions.short_strata(calibration, alpha, self.classes)

    def predict(self, source: Source, choices: PredictChoices) -> Prediction:
        return self.answer(source.read(self.record.schema, self.classes), choices)

    def answer(self, reading: Reading, choices: PredictChoices) -> Prediction:
        table, options = reading.table, self.record.options
        if reading.u is not None and options.randomization != "fresh":
            raise InvalidInput(
                f"`u` is for versions with the randomization fresh, and {self.version} has "
                f"{options.randomization}. Leave it out."
            )
        alpha = choices.alpha or options.alpha
        guarantee, level_notices = self._at_level(alpha)
        notices = [*reading.notices, *level_notices]
        u = u_of(table, options, reading.u)
        groups = None
        if options.group_by is not None:
            groups = self._strata(*groups_of(table, options.group_by), alpha, notices)
        if len(u) <= self._chunk_rows:
            probabilities = probabilities_of(self._box, table, reading.locate)
            sets, mean = self._decide(probabilities, u, groups, alpha, choices)
        else:
            sets, mean = self._decide_in_chunks(reading, u, groups, alpha, choices)
        return Prediction(reading, alpha, guarantee, sets, mean, u, notices)

    def _strata(
        self, names: list[str | None], codes: Ints, alpha: float, notices: list[Notice]
    ) -> Ints:
        calibration = self.calibration
        strata = np.array([self._groups.get(name, calibration.unseen_group) for name in names])
        short = np.flatnonzero(calibration.ranks(alpha)[strata] > calibration.stratum_sizes[strata])
        if len(short):
            notices.append(cautions.too_few_rows(calibration, alpha, [names[at] for at in short]))
        return strata[codes]

    def _decide(
        self,
        probabilities: Floats,
        u: Floats,
        groups: Ints | None,
        alpha: float,
        choices: PredictChoices,
    ) -> tuple[Sets, Floats | None]:
        if self._averages:
            probabilities = average_models(probabilities)[None]
        if self.record.temperature is not None:
            probabilities = apply_temperature(probabilities, self.record.temperature)
        sets = self.calibration.predict(
            probabilities,
            u,
            alpha,
            groups=groups,
            allow_empty=choices.allow_empty,
            p_values="p_values" in choices.include,
        )
        return sets, average_models(probabilities) if "probabilities" in choices.include else None

    def _decide_in_chunks(
        self,
        reading: Reading,
        u: Floats,
        groups: Ints | None,
        alpha: float,
        choices: PredictChoices,
    ) -> tuple[Sets, Floats | None]:
        parts, means = [], []
        for start in range(0, len(u), self._chunk_rows):
            rows = slice(start, start + self._chunk_rows)
            table = reading.table.take(rows)
            probabilities = probabilities_of(self._box, table, reading.locate, start)
            some_groups = None if groups is None else groups[rows]
            sets, mean = self._decide(probabilities, u[rows], some_groups, alpha, choices)
            parts.append(sets)
            if mean is not None:
                means.append(mean)
        joined = Sets(*(np.concatenate(field) for field in zip(*parts, strict=True)))
        return joined, np.concatenate(means) if means else None
