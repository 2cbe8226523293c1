"""Try a new model on made-up rows, to learn what it takes and how it may be run."""

import time
from contextlib import suppress
from dataclasses import replace

import numpy as np

from coverset.arrays import Floats
from coverset.blackbox.base import BadRow
from coverset.blackbox.onnx.model import agree
from coverset.blackbox.onnx.session import Overran, RunFailed, Session
from coverset.blackbox.onnx.signature import Input
from coverset.errors import IncompatibleModel, UnsafeModel
from coverset.tables.schema import Schema
from coverset.tables.table import Table

_N_ROWS = 48
# The model's own units are unknown, and rows far outside them all get the same answer.
_SPREADS = (1, 1, 0.1, 1, 10, 100)
_WORDS = ("the first one", "a second row of text", "unseen")
_BATCH_SECONDS, _MOST_BATCH_ROWS = 0.05, 1024
# Past this many, one trial speaks for all the columns.
_MOST_COLUMN_TRIALS = 256


def made_up_rows(schema: Schema, inputs: list[Input], vocabulary: list[str]) -> Table:
    random = np.random.default_rng(0)
    values = random.normal(size=(_N_ROWS, len(schema.columns)))
    values[::2] = np.abs(values[::2])
    values *= np.resize(_SPREADS, _N_ROWS)[:, None]
    dtypes = [np.dtype(each.dtype) for each in inputs for _ in range(each.width)]
    words = random.choice(vocabulary or _WORDS, (_N_ROWS, 3)).tolist()
    texts, unseen = tuple(dict.fromkeys(map(" ".join, words))), {}
    for at, (column, dtype) in enumerate(zip(schema.columns, dtypes, strict=True)):
        if column.kind == "ignored":
            values[:, at] = np.nan
        elif column.kind == "text":
            values[:, at], unseen[at] = np.arange(_N_ROWS) % len(texts), texts
        elif column.categories:
            codes = random.integers(len(column.categories), size=_N_ROWS)
            values[:, at] = codes if column.holds_strings else np.take(column.categories, codes)
        elif dtype.kind != "f":
            # Small ones, as they may be positions in a table.
            values[:, at] = np.abs(values[:, at]).round().clip(max=1 if dtype.kind == "b" else 127)
            values[:8, at] %= 2
    return Table(schema, values, unseen)


class Trial:
    """The made-up rows that the model answers, and its answer to each of them alone."""

    def __init__(self, session: Session, output: str, rows: Table) -> None:
        self._session, self._output = session, output
        answers, seconds, failure = {}, [], "its output is not finite"
        for row in range(len(rows)):
            started = time.thread_time()
            try:
                scores = self._run(rows.take(slice(row, row + 1)))
            except Overran as overrun:
                raise UnsafeModel(f"The model gave no answer for one row: {overrun}.") from None
            except (RunFailed, BadRow) as error:
                failure = str(error.args[-1])
                continue
            if np.isfinite(scores.max()):
                answers[row] = scores[0]
                seconds.append(time.thread_time() - started)
        if len(answers) < 4:
            raise IncompatibleModel(f"The model fails on made-up rows: {failure}.")
        if len({len(answer) for answer in answers.values()}) > 1:
            raise IncompatibleModel("The number of the model's outputs depends on the row.")
        self.rows, self.scores = rows.take(np.array(list(answers))), np.array([*answers.values()])
        self.seconds = float(np.median(seconds))
        again = [self._run(self.rows.take(slice(row, row + 1))) for row in range(4)]
        if not agree(self.scores[:4], np.concatenate(again)):
            raise IncompatibleModel(
                "The model gave the same row two different answers. Export it in evaluation mode."
            )

    def batch_rows(self) -> int:
        """How many rows may run at once: 1, unless a batch is shown to change nothing."""
        varies = not agree(self.scores, self.scores[:1])
        try:
            together = self._run(self.rows)
            # Without the large rows, which can hide what the others do to each other.
            few = self._run(self.rows.take(slice(3)))
        except RunFailed:
            return 1
        if together.shape != self.scores.shape or few.shape != self.scores[:3].shape:
            return 1
        if not varies and not agree(together, together[:1]):
            raise IncompatibleModel(
                "The model's answer depends on the other rows of its batch, and is the same for "
                "every row that comes alone. Export it in evaluation mode."
            )
        if not (varies and agree(self.scores, together) and agree(self.scores[:3], few)):
            return 1
        return int(np.clip(_BATCH_SECONDS / max(self.seconds, 1e-9), 1, _MOST_BATCH_ROWS))

    def schema(self) -> Schema:
        """The rows' schema, knowing which columns refuse a missing cell or a new category."""
        schema = self.rows.schema
        columns = list(schema.columns)
        open_ = [at for at, c in enumerate(columns) if c.takes_missing and c.kind != "ignored"]
        if open_ and not self._takes(open_, np.nan):
            for at in open_:
                takes = len(open_) <= _MOST_COLUMN_TRIALS and self._takes([at], np.nan)
                columns[at] = replace(columns[at], takes_missing=takes)
        for at, column in enumerate(columns):
            if known := column.categories:
                new = len(known) if column.holds_strings else float(max(known)) + 1
                columns[at] = replace(column, takes_unseen=self._takes([at], new))
        return replace(schema, columns=tuple(columns))

    def _takes(self, positions: list[int], cell: float) -> bool:
        values = self.rows.values[:1].copy()
        values[:, positions] = cell
        unseen = dict.fromkeys(positions, ("\x1f",)) | self.rows.unseen
        with suppress(RunFailed, BadRow):
            return bool(np.isfinite(self._run(Table(self.rows.schema, values, unseen)).max()))
        return False

    def _run(self, rows: Table) -> Floats:
        result = self._session.run(self._output, self._session.tensors(rows))
        shape = np.shape(result)
        one_each = shape[:1] == (len(rows),) or len(rows) == 1
        if not one_each or not result.size or sum(size > 1 for size in shape) > 1 + (len(rows) > 1):
            raise RunFailed(f"its output has the shape {shape}, not one value for each class")
        return result.astype(np.float64).reshape(len(rows), -1)
