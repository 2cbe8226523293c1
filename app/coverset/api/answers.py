"""Predictions as JSON and as CSV."""

from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import orjson
from fastapi import Response
from pydantic import BaseModel, Field

from coverset.api.metrics import PredictionCounters
from coverset.api.schemas.requests import Label
from coverset.conformal import Sets
from coverset.conformal.calibrator import Guarantee
from coverset.conformal.decisions import DecisionGuarantee, Decisions
from coverset.errors import ResultWarning
from coverset.serving.loaded_version import LoadedVersion
from coverset.serving.predictor import Prediction, PredictOptions, Predictor
from coverset.tables.csv_output import write_csv
from coverset.tables.schema import spell
from coverset.tables.source import Source


class PredictionSets(BaseModel):
    model: str
    version: int
    alpha: float
    guarantee: Guarantee
    sets: list[list[Label]] = Field(description="Each with its most probable label first.")
    classes: list[Label]
    ids: list[str] | None = None
    audit: list[bool] | None = Field(
        None, description="With `ids`, under an `audit_rate`: the rows to label in any case."
    )
    probabilities: list[list[float]] | None = None
    p_values: list[list[float]] | None = None
    u: list[float] | None = None
    typicality: list[float] | None = Field(
        None, description="A p-value for each row; small where the model is unusually unsure."
    )
    decisions: list[Label | None] | None = Field(
        None, description='Under a `max_error`: each row\'s label, or null for "send to a person".'
    )
    decision_guarantee: DecisionGuarantee | None = None
    warnings: list[ResultWarning]


class _Json(Response):
    """Skips `Response`'s general work on headers, for speed."""

    def __init__(self, body: bytes) -> None:
        self.status_code, self.background, self.body = 200, None, body
        length = b"%d" % len(body)
        self.raw_headers = [(b"content-type", b"application/json"), (b"content-length", length)]


class Answerer:
    """Answers for one version. It writes `PredictionSets` without building one, for speed."""

    def __init__(self, loaded: LoadedVersion) -> None:
        self.predictor = loaded.derive(Predictor)
        self._counters = PredictionCounters(loaded)
        self._version = loaded.version
        # An undecided row takes the last.
        self._labels = np.array([*self.predictor.classes, None], dtype=object)
        self._classes_json = orjson.Fragment(orjson.dumps(self.predictor.classes))

    def predict(self, source: Source, choices: PredictOptions) -> Prediction:
        prediction = self.predictor.predict(source, choices)
        self._counters.count(prediction)
        return prediction

    def label_lists(self, sets: Sets) -> list[list[Label]]:
        labels = self._labels[sets.members].tolist()
        if len(sets.sizes) == 1:
            return [labels]
        edges = accumulate(sets.sizes.tolist(), initial=0)
        return [labels[start:stop] for start, stop in pairwise(edges)]

    def decided_labels(self, decisions: Decisions) -> list[Label | None]:
        labels: list[Label | None] = self._labels[decisions.labels].tolist()
        return labels

    def decision_fields(self, decisions: Decisions) -> dict[str, Any]:
        return {
            "decisions": self.decided_labels(decisions),
            "decision_guarantee": decisions.guarantee,
        }

    def as_json(self, prediction: Prediction, choices: PredictOptions) -> Response:
        answer = {
            "model": self._version.model,
            "version": self._version.number,
            "alpha": prediction.alpha,
            "guarantee": prediction.guarantee,
            "sets": self.label_lists(prediction.sets),
            "classes": self._classes_json,
            "warnings": prediction.warnings,
        }
        if prediction.reading.ids is not None:
            answer["ids"] = prediction.reading.ids
            if prediction.audit is not None:
                answer["audit"] = prediction.audit
        if prediction.decisions is not None:
            answer |= self.decision_fields(prediction.decisions)
        for extra in choices.include:
            answer[extra] = _extra(prediction, extra)
        return _Json(orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY))

    def as_csv(self, prediction: Prediction, choices: PredictOptions, id_column: str) -> bytes:
        """`set` is a JSON list, the one spelling that is exact for any labels."""
        columns: dict[str, Any] = {}
        if prediction.reading.ids is not None:
            columns[id_column] = prediction.reading.ids
        own: dict[str, Any] = {
            "set": [orjson.dumps(each).decode() for each in self.label_lists(prediction.sets)],
            "size": prediction.sets.sizes,
        }
        if prediction.decisions is not None:
            labels = self.decided_labels(prediction.decisions)
            own["decision"] = [None if label is None else spell(label) for label in labels]
        if prediction.audit is not None:
            own["audit"] = prediction.audit
        for extra in choices.include:
            values = _extra(prediction, extra)
            if values.ndim == 1:
                own[extra] = values
                continue
            prefix = "probability" if extra == "probabilities" else "p_value"
            for label, column in zip(self.predictor.classes, values.T, strict=True):
                own[f"{prefix}_{spell(label)}"] = column
        if id_column in own and columns:
            columns = {"id": prediction.reading.ids}
        return write_csv(columns | own)

    def csv_headers(self, prediction: Prediction) -> dict[str, str]:
        """What a CSV has no place for."""
        headers = {
            "Coverset-Version": str(self._version.number),
            "Coverset-Alpha": str(prediction.alpha),
            "Coverset-Warnings": ", ".join(sorted({each.code for each in prediction.warnings})),
        }
        if prediction.decisions is not None:
            promise = orjson.dumps(prediction.decisions.guarantee).decode()
            headers["Coverset-Decision-Guarantee"] = promise
        return headers


def _extra(prediction: Prediction, name: str) -> Any:
    return prediction.sets.p_values if name == "p_values" else getattr(prediction, name)
