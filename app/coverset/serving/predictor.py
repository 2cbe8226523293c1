"""Rows to sets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Literal, Self

import numpy as np
from pydantic import Field

from coverset.arrays import Floats, Ints
from coverset.conformal import Calibration, Sets, guarantees
from coverset.conformal.counting import average_models
from coverset.conformal.options import Method, Scope
from coverset.conformal.tuning import apply_temperature
from coverset.errors import InvalidInput, ResultWarning
from coverset.fields import Alpha, Options
from coverset.registry.records import CalibrationRecord
from coverset.service import cautions
from coverset.serving.loaded_version import LoadedVersion
from coverset.serving.scoring import Locator, Randomizer, chunk_rows, groups_of, probabilities_of
from coverset.tables.schema import Label
from coverset.tables.source import Reading, Source
from coverset.tables.table import Table

# Rough costs, to tell what is quick: of reading a cell, of judging one label under one model, and
# of memory that a single row finds out of the processor's cache.
_SECONDS_PER_CELL, _SECONDS_PER_LABEL, _SECONDS_PER_BYTE = 2e-8, 5e-8, 1e-11


class SetOptions(Options):
    alpha: Alpha | None = Field(None, description="The miss rate; the version's by default.")
    allow_empty: bool = Field(False, description="Leave empty sets empty, as the paper does.")


class PredictOptions(SetOptions):
    include: list[Literal["probabilities", "p_values", "u"]] = Field(
        default_factory=list,
        fail_fast=True,
        description="Extras to return. Matrices are in `classes` order.",
    )


@dataclass(frozen=True)
class Guarantee:
    """`target` is 1 − α. `proven` is what theory proves, or null where no theorem applies."""

    method: Method
    scope: Scope
    target: float
    proven: float | None

    @classmethod
    def of(cls, record: CalibrationRecord, alpha: float, proven: float | None) -> Self:
        target = guarantees.target_coverage(alpha)
        return cls(record.method, record.options.scope, target, proven)


@dataclass(slots=True)
class Prediction:
    reading: Reading
    alpha: float
    guarantee: Guarantee
    sets: Sets
    probabilities: Floats | None
    u: Floats
    warnings: list[ResultWarning]


def _describe_level(
    record: CalibrationRecord, calibration: Calibration, classes: tuple[Label, ...], alpha: float
) -> tuple[Guarantee, tuple[ResultWarning, ...]]:
    proven = calibration.proven(alpha) if record.exchangeable else None
    guarantee = Guarantee.of(record, alpha, proven)
    if calibration.scope == "group":
        return guarantee, ()
    return guarantee, cautions.short_strata(calibration, alpha, classes)


class Predictor:
    """A calibrated version, with all that can be worked out ahead of a request."""

    def __init__(self, loaded: LoadedVersion) -> None:
        self.version, self._box, self._limits = loaded.version, loaded.box, loaded.limits
        self.record: CalibrationRecord
        self.calibration: Calibration
        self.record, self.calibration = loaded.calibrated
        self.classes: tuple[Label, ...] = loaded.version.record.box.classes
        self._groups = {name: at for at, name in enumerate(self.record.group_names)}
        self._randomizer = Randomizer(self.record.schema, self.record.options, self.record.u_gain)
        self._chunk_rows = chunk_rows(self._box, len(self.classes))
        self._averages = self._box.n_models > self.calibration.n_models
        # A method would make a cycle, which keeps an evicted model until a full collection.
        describe = partial(_describe_level, self.record, self.calibration, self.classes)
        self._at_level = lru_cache(maxsize=128)(describe)

        labels = len(self.classes) ** (2 if self.calibration.scope == "label_max" else 1)
        counting = _SECONDS_PER_LABEL * labels * self.calibration.n_models
        reading = _SECONDS_PER_CELL * len(self.record.schema.columns)
        model = self._box.seconds_per_row
        self._seconds_per_row = np.inf if model is None else model + counting + reading
        self._seconds_per_call = _SECONDS_PER_BYTE * self._box.nbytes

    def seconds_for(self, n_rows: int) -> float:
        return self._seconds_per_call + n_rows * self._seconds_per_row

    def predict(self, source: Source, choices: PredictOptions) -> Prediction:
        return self.answer(source.read(self.record.schema, self.classes), choices)

    def answer(self, reading: Reading, choices: PredictOptions) -> Prediction:
        table, options = reading.table, self.record.options
        if reading.u is not None and options.randomization != "fresh":
            raise InvalidInput(
                f"`u` is for versions with the randomization fresh, and {self.version} has "
                f"{options.randomization}. Leave it out."
            )
        self._limits.enforce("max_cells", len(table) * len(self.classes), "probabilities")
        alpha = choices.alpha or options.alpha
        guarantee, level_warnings = self._at_level(alpha)
        warnings = [*reading.warnings, *level_warnings]
        u = self._randomizer.u(table, reading.u)
        groups = self._strata(table, alpha, warnings)
        if len(u) <= self._chunk_rows:
            probabilities = self._probabilities(table, reading.locate)
            sets, mean = self._decide(probabilities, u, groups, alpha, choices)
            return Prediction(reading, alpha, guarantee, sets, mean, u, warnings)
        parts, means = zip(
            *(self._decide(*chunk, alpha, choices) for chunk in self._chunks(reading, u, groups)),
            strict=True,
        )
        sets = Sets(*(np.concatenate(field) for field in zip(*parts, strict=True)))
        mean = None if means[0] is None else np.concatenate(means)
        return Prediction(reading, alpha, guarantee, sets, mean, u, warnings)

    def sweep(
        self, reading: Reading, u: Floats, alphas: Sequence[float], allow_empty: bool
    ) -> Iterator[list[Sets]]:
        """For one chunk of rows after another, the sets at each α."""
        groups = self._strata(reading.table, self.record.options.alpha, [])
        choices = PredictOptions.model_construct(allow_empty=allow_empty)
        for chunk in self._chunks(reading, u, groups):
            yield [self._decide(*chunk, alpha, choices)[0] for alpha in alphas]

    def _strata(self, table: Table, alpha: float, warnings: list[ResultWarning]) -> Ints | None:
        """Each row's group, where the scope has them. Short ones are noted."""
        if (column := self.record.options.group_by) is None:
            return None
        calibration = self.calibration
        names, codes = groups_of(table, column)
        strata = np.array([self._groups.get(name, calibration.unseen_group) for name in names])
        short = np.flatnonzero(calibration.ranks(alpha)[strata] > calibration.stratum_sizes[strata])
        if len(short):
            warnings.append(cautions.too_few_rows(calibration, alpha, [names[at] for at in short]))
        return strata[codes]

    def _chunks(
        self, reading: Reading, u: Floats, groups: Ints | None
    ) -> Iterator[tuple[Floats, Floats, Ints | None]]:
        for start in range(0, len(u), self._chunk_rows):
            rows = slice(start, start + self._chunk_rows)
            probabilities = self._probabilities(reading.table.take(rows), reading.locate, start)
            yield probabilities, u[rows], None if groups is None else groups[rows]

    def _probabilities(self, table: Table, locate: Locator, first_row: int = 0) -> Floats:
        """As the calibration saw them: (models, rows, classes)."""
        logits = self.record.tempers_logits
        probabilities = probabilities_of(self._box, table, locate, first_row, logits=logits)
        if self._averages:
            probabilities = average_models(probabilities)[None]
        if self.record.temperature is not None:
            probabilities = apply_temperature(probabilities, self.record.temperature, logits=logits)
        return probabilities

    def _decide(
        self,
        probabilities: Floats,
        u: Floats,
        groups: Ints | None,
        alpha: float,
        choices: PredictOptions,
    ) -> tuple[Sets, Floats | None]:
        sets = self.calibration.predict(
            probabilities,
            u,
            alpha,
            groups=groups,
            allow_empty=choices.allow_empty,
            p_values="p_values" in choices.include,
            check_input=False,
        )
        return sets, average_models(probabilities) if "probabilities" in choices.include else None
