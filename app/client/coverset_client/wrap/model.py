"""A wrapped model: rows in, and a number for each class out."""

import math
import re
import threading
from collections.abc import Mapping, Sequence
from typing import Any

from coverset_client.errors import IncompatibleModel, InvalidInput, quote, quote_some
from coverset_client.wrap.columns import Inputs
from coverset_client.wrap.loading import Loaded

# JSON has no −∞. This is float32's least number.
_MASKED = -3.4028234663852886e38
# So many answers of exactly 0 or 1, and no other, are labels.
_LABELS_SHOW_AT = 20
_GIVES_LABELS = (
    "The model answers with labels, and sets need a probability for each class. Wrap a function "
    "that returns those, as module:function."
)


def choose_classes(found: list[Any] | None, flags: Sequence[str]) -> list[Any]:
    if not flags:
        if found is None:
            raise InvalidInput(
                "The model does not name its classes. Give --class LABEL for each, in the order "
                "of its output."
            )
        return found
    own = list(map(str, found or flags))
    if len(own) != len(flags) or (set(own) == set(flags) and own != list(flags)):
        raise InvalidInput(
            f"The model's classes are {quote_some(own)}. Give --class once for each, in that order."
        )
    whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", flag) for flag in flags)
    return list(map(int, flags)) if whole else list(flags)


class WrappedModel:
    def __init__(self, loaded: Loaded, inputs: Inputs, classes: list[Any], logits: bool) -> None:
        self.inputs, self.classes, self.logits = inputs, classes, logits or loaded.logits
        self._call, self._names = loaded.call, list(map(str, classes))
        # Nothing says that the model is safe to call from several threads.
        self._lock = threading.Lock()
        self._gave_a_fraction = False

    def outputs(self, rows: Sequence[Sequence[Any]]) -> list[list[float]]:
        with self._lock:
            answer = _as_lists(self._call(self.inputs.build(rows)), self._names)
        if not isinstance(answer, list) or len(answer) != len(rows):
            raise IncompatibleModel(
                f"The model answered {len(rows):,} rows with {quote(answer)}. It must give a "
                "number for each row and class."
            )
        matrix = list(map(self._numbers, answer))
        if all(len(row) == 1 for row in matrix):
            matrix = self._two_classes([number for (number,) in matrix])
        if odd := next((row for row in matrix if len(row) != len(self._names)), None):
            raise IncompatibleModel(
                f"The model gives a row {len(odd):,} numbers, but there are {len(self._names):,} "
                "classes. Check --class."
            )
        if not all(cell < math.inf for row in matrix for cell in row):
            raise IncompatibleModel("The model answered with NaN or infinity.")
        return [[max(cell, _MASKED) for cell in row] for row in matrix]

    def _numbers(self, row: Any) -> list[Any]:
        row = row.tolist() if hasattr(row, "tolist") else row
        if isinstance(row, list) and row and isinstance(row[0], Mapping):
            row = {each["label"]: each["score"] for each in row}
        if isinstance(row, Mapping):
            scores = {str(label): score for label, score in row.items()}
            if scores.keys() != set(self._names):
                raise IncompatibleModel(
                    f"The model scores {quote_some(list(scores))}, and must score each of its "
                    f"classes, {quote_some(self._names)}."
                )
            row = [scores[name] for name in self._names]
        cells = row if isinstance(row, list | tuple) else [row]
        if any(isinstance(cell, str) for cell in cells) or isinstance(row, int):
            raise IncompatibleModel(_GIVES_LABELS)
        return list(map(float, cells))

    def _two_classes(self, numbers: list[float]) -> list[list[float]]:
        self._gave_a_fraction |= not set(numbers) <= {0, 1}
        only_labels = len(numbers) >= _LABELS_SHOW_AT and not self._gave_a_fraction
        if only_labels or len(self._names) != 2:
            raise IncompatibleModel(_GIVES_LABELS)
        return [[0.0 if self.logits else 1 - number, number] for number in numbers]


def _as_lists(answer: Any, names: list[str]) -> Any:
    """From a DataFrame, an array or a tensor. Columns that are named as the classes go by name."""
    if hasattr(answer, "columns"):
        if set(map(str, answer.columns)) == set(names) and isinstance(answer.columns[0], str):
            answer = answer[names]
        answer = answer.to_numpy()
    return answer.tolist() if hasattr(answer, "tolist") else answer
