"""A remote model as a black box, watched for being replaced behind its address."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coverset.arrays import Floats
from coverset.blackbox.base import BadRow
from coverset.blackbox.batching import Batching
from coverset.blackbox.precomputed import as_probabilities
from coverset.blackbox.remote.endpoint import Endpoint
from coverset.blackbox.remote.link import Link, Refused
from coverset.blackbox.remote.wire import BadReply, check_cells, read_reply, write_request
from coverset.errors import RemoteFailed
from coverset.settings import Settings
from coverset.tables.combine import concatenate
from coverset.tables.schema import Label, Schema, spell
from coverset.tables.table import Table

_RECHECK_SECONDS = 60
_MOST_CELLS_PER_CALL = 2**20
# Room in a reply: for its envelope, and for each number however it is laid out.
_SPARE_BYTES, _BYTES_PER_NUMBER = 2**20, 128


@dataclass(frozen=True)
class Probe:
    """Rows, the most telling first, and what the model gave them when it was calibrated."""

    rows: Table
    probabilities: Floats


class Changed(RemoteFailed):
    def __init__(self, subject: str, drift: float) -> None:
        super().__init__(
            f"{subject} has changed since this version was calibrated: its probabilities for the "
            f"probe rows are off by {drift:.2g}, so the guarantee would be false. Put the old "
            "model back, or calibrate with mode replace on rows that the new one has never seen."
        )
        self.drift = drift


class _Calls:
    """Asks for any number of rows, a batch at a time, each with a few probe rows after it.

    Logits come back as they are.
    """

    n_models = 1
    nbytes = 0
    seconds_per_row = None

    def __init__(
        self, endpoint: Endpoint, link: Link, classes: Sequence[Label], probe: Probe | None
    ) -> None:
        self._endpoint, self._link, self._probe = endpoint, link, probe
        self._classes = list(map(spell, classes))
        self._bytes_per_row = sum(_BYTES_PER_NUMBER + 6 * len(name) for name in self._classes)
        widest = max(len(classes), len(endpoint.datatypes))
        self._batch_rows = min(endpoint.batch_rows, max(_MOST_CELLS_PER_CALL // widest, 1))
        most_riders = min(len(probe.rows) if probe else 0, self._batch_rows // 2)
        self._n_riders = min(endpoint.probe_rows_per_call, most_riders)
        self._check_at = 0.0

    def probabilities(self, table: Table) -> Floats:
        if time.monotonic() >= self._check_at:
            self.check()
        try:
            return self._in_batches(table, self._n_riders)[None]
        except Refused as error:
            # `Batching` then asks for each caller alone: none fails by, or is shown, another's row.
            raise BadRow(0, error.detail) from None

    def check(self, seconds: float | None = None) -> None:
        if self._probe is None:
            return
        self._check_at = 0.0
        try:
            self._compare(self._in_batches(self._probe.rows, 0, seconds))
        except Refused as error:
            # The probe rows are calibration rows, which are not the caller's to see.
            raise RemoteFailed(f"{error.summary} That was for its probe rows.") from None
        self._check_at = time.monotonic() + _RECHECK_SECONDS

    def _compare(self, outputs: Floats) -> None:
        assert self._probe is not None
        probabilities = as_probabilities(outputs, outputs.shape[1], logits=self._endpoint.logits)[0]
        drift = float(np.abs(probabilities - self._probe.probabilities[: len(probabilities)]).max())
        if drift > self._endpoint.tolerance:
            self._check_at = 0.0
            raise Changed(self._link.subject, drift)

    def _in_batches(self, table: Table, n_riders: int, seconds: float | None = None) -> Floats:
        out, step = np.empty((len(table), len(self._classes))), self._batch_rows - n_riders
        for start in range(0, len(table), step):
            rows = table.take(slice(start, start + step))
            answer = self._ask_with_riders(rows) if n_riders else self._ask(rows, seconds)
            out[start : start + step] = answer
        return out

    def _ask_with_riders(self, rows: Table) -> Floats:
        assert self._probe is not None
        try:
            answer = self._ask(concatenate([rows, self._probe.rows.take(slice(self._n_riders))]))
        except Refused as error:
            if error.detail != error.summary:
                # For an error whose words can quote only these rows.
                self._ask(rows)
            raise Refused(error.summary) from None
        self._compare(answer[len(rows) :])
        return answer[: len(rows)]

    def _ask(self, rows: Table, seconds: float | None = None) -> Floats:
        endpoint, subject = self._endpoint, self._link.subject
        most_bytes = _SPARE_BYTES + len(rows) * self._bytes_per_row
        reply = self._link.post(write_request(endpoint, rows), most_bytes, seconds)
        try:
            values = read_reply(endpoint, reply, len(rows), self._classes)
            checked: Floats = as_probabilities(values, values.shape[1], logits=endpoint.logits)[0]
        except BadReply as bad:
            raise Refused(f"{subject} {bad}") from None
        except BadRow as bad:
            raise Refused(f"{subject} gave a bad answer: {bad.reason}") from None
        return values if endpoint.logits else checked


class RemoteModel:
    """Without a probe, it takes whichever model answers."""

    n_models = 1
    seconds_per_row = None

    def __init__(
        self,
        endpoint: Endpoint,
        schema: Schema,
        classes: Sequence[Label],
        settings: Settings,
        probe: Probe | None = None,
    ) -> None:
        self._endpoint, self._schema = endpoint, schema
        self.nbytes = probe.rows.values.nbytes + probe.probabilities.nbytes if probe else 0
        probe = probe and Probe(self._own_columns(probe.rows), probe.probabilities)
        self._calls = _Calls(endpoint, Link(endpoint, settings), classes, probe)
        self._batching = Batching(self._calls)

    def check(self, seconds: float | None = None) -> None:
        """Raise unless it gives all its probe rows what it gave them at calibration."""
        self._calls.check(seconds)

    def probabilities(self, table: Table) -> Floats:
        outputs = self.logits(table)
        if not self._endpoint.logits:
            return outputs
        return as_probabilities(outputs[0], outputs.shape[2], logits=True)

    def logits(self, table: Table) -> Floats:
        """Its outputs as they come, which are probabilities unless the endpoint says not."""
        rows = self._own_columns(table)
        check_cells(self._endpoint, rows)
        try:
            return self._batching.probabilities(rows)
        except BadRow as bad:
            raise RemoteFailed(bad.reason) from None

    def _own_columns(self, table: Table) -> Table:
        """A column that is only grouped by stays on this server."""
        width = len(self._schema.columns)
        unseen = {at: levels for at, levels in table.unseen.items() if at < width}
        return Table(self._schema, table.values[:, :width], unseen)
