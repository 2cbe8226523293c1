"""An ONNX model as a black box."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from coverset.arrays import Floats
from coverset.blackbox.base import BadRow
from coverset.blackbox.onnx.session import Overran, RunFailed, Session
from coverset.blackbox.onnx.signature import Scale, Signature
from coverset.blackbox.precomputed import as_probabilities
from coverset.settings import Limits
from coverset.tables.table import Table

_LEAST_PATIENCE_SECONDS = 10
_ROUNDING = 1e-5
# Stands for the logit of a class that the model rules out, so that a temperature can divide it.
_LOWEST_LOGIT = -1e30


def patience(limits: Limits, usual_seconds: float = 0) -> float:
    """How long one run may take, where rows can decide that."""
    return min(limits.max_inspect_seconds, _LEAST_PATIENCE_SECONDS + 100 * usual_seconds)


def agree(some: Floats, others: Floats) -> bool:
    """Whether two answers for the same rows differ by no more than rounding."""
    size = np.abs(np.nan_to_num(some, neginf=0)).max(axis=-1, keepdims=True, initial=1)
    return bool(np.isclose(some, others, rtol=0, atol=_ROUNDING * size).all())


def per_class(scores: Floats, scale: Scale) -> Floats:
    """A single output speaks for the second of two classes."""
    if scores.shape[1] > 1:
        return scores
    return np.concatenate([np.zeros_like(scores) if scale == "logits" else 1 - scores, scores], 1)


class OnnxModel:
    n_models = 1

    def __init__(self, data: bytes, signature: Signature, n_classes: int, limits: Limits) -> None:
        self._signature, self._n_classes = signature, n_classes
        self._logits = signature.scale == "logits"
        seconds = None if signature.steady else patience(limits, signature.seconds)
        self._session = Session(data, signature.inputs, seconds)
        # onnxruntime keeps the file beside the weights.
        self.nbytes = 2 * len(data)
        self.seconds_per_row = signature.seconds if signature.steady else None

    def probabilities(self, table: Table) -> Floats:
        scores = self._scores(table)
        if not self._logits:
            # A sum of float32 votes can leave another class just below 0.
            scores[(scores < 0) & (scores > -_ROUNDING)] = 0
        return self._checked(scores)

    def logits(self, table: Table) -> Floats:
        scores = self._scores(table)
        self._checked(scores)
        return np.maximum(scores, _LOWEST_LOGIT)[None]

    def _checked(self, scores: Floats) -> Floats:
        try:
            return as_probabilities(scores, self._n_classes, logits=self._logits)
        except BadRow as bad:
            given = scores[bad.row]
            raise BadRow(
                bad.row,
                f"the model's output is not {self._signature.scale}: its least value is "
                f"{given.min():.4g} and its sum {given.sum():.4g}. Check the row's values.",
            ) from None

    def _scores(self, table: Table) -> Floats:
        n_rows, step = len(table), self._signature.batch_rows
        if n_rows == 1:
            return self._alone(self._session.tensors(table), 0)
        out = np.empty((n_rows, self._n_classes))
        # Converting many rows at once is quicker, also where they then run one by one.
        for start in range(0, n_rows, max(step, 64)):
            rows = slice(start, start + max(step, 64))
            try:
                tensors = self._session.tensors(table.take(rows))
                for at in range(0, len(out[rows]), step):
                    self._fill(out[rows][at : at + step], tensors, at)
            except BadRow as bad:
                raise BadRow(start + bad.row, bad.reason) from None
        return out

    def _fill(self, out: Floats, tensors: dict[str, NDArray[Any]], first: int) -> None:
        """Run the rows from `first` on as a batch, or one by one if that fails or differs."""
        if len(out) > 2:
            try:
                out[:] = self._run(_rows(tensors, first, len(out)), len(out))
            except RunFailed:
                pass
            else:
                # Made-up rows showed no effect of the batch, but real ones might. It would show
                # most where the model is least sure.
                row = int(np.argmin(out.max(axis=1) - out.min(axis=1) * self._logits))
                if agree(self._alone(_rows(tensors, first + row, 1), first + row)[0], out[row]):
                    return
        for row in range(len(out)):
            out[row] = self._alone(_rows(tensors, first + row, 1), first + row)

    def _alone(self, tensors: dict[str, NDArray[Any]], row: int) -> Floats:
        try:
            return self._run(tensors, 1)
        except Overran as overrun:
            raise BadRow(row, f"the model gave no answer: {overrun}.") from None
        except RunFailed as failure:
            raise BadRow(row, f"the model refused the row ({failure}).") from None

    def _run(self, tensors: dict[str, NDArray[Any]], n_rows: int) -> Floats:
        result = self._session.run(self._signature.output, tensors)
        if result.size != n_rows * self._n_classes and (result.size, 2) != (
            n_rows,
            self._n_classes,
        ):
            raise RunFailed(f"its output has the shape {result.shape}")
        return per_class(result.astype(np.float64).reshape(n_rows, -1), self._signature.scale)


def _rows(tensors: dict[str, NDArray[Any]], first: int, count: int) -> dict[str, NDArray[Any]]:
    return {name: tensor[first : first + count] for name, tensor in tensors.items()}
