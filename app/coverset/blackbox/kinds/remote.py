"""Remote models: declaring one, and tying each calibration to the model that answered it."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, cast

import numpy as np

from coverset.blackbox.base import BlackBox, Locator, outputs_of
from coverset.blackbox.declaration import (
    REMOTE_PROBE_ROWS,
    Declaration,
    RemoteColumn,
    RemoteOptions,
)
from coverset.blackbox.kinds.base import Kind, draft_probe, read_probe
from coverset.blackbox.record import BoxRecord
from coverset.blackbox.remote.endpoint import Endpoint, WireType
from coverset.errors import InvalidInput, RemoteFailed, quote
from coverset.settings import Settings
from coverset.storage.blobs import Blobs, Draft
from coverset.tables.combine import concatenate
from coverset.tables.schema import Column, Schema
from coverset.tables.table import Table

if TYPE_CHECKING:
    from coverset.blackbox.remote.model import Probe, RemoteModel

_SAMPLE_ROWS = 256
# Start-up and other models' swaps wait for a load, so a slow remote is left to its first request.
_LOAD_SECONDS = 2


class RemoteKind(Kind):
    def open(self, box: BoxRecord, blobs: Blobs, settings: Settings) -> BlackBox:
        from coverset.blackbox.remote.link import TimedOut
        from coverset.blackbox.remote.model import Probe

        probe = Probe(*read_probe(blobs, box.probe_blob)) if box.probe_blob else None
        engine = _connect(box, settings, probe)
        with suppress(TimedOut):
            engine.check(_LOAD_SECONDS)
        return engine

    def declare(self, declaration: Declaration, settings: Settings) -> BoxRecord:
        """It is first called when it is calibrated, as only then are there rows to send."""
        columns = declaration.columns or declaration.n_columns
        if declaration.remote is None:
            raise InvalidInput("The kind remote needs `remote`, with its `url` and `protocol`.")
        if columns is None or (declaration.columns and declaration.n_columns):
            raise InvalidInput(
                "The kind remote needs either `columns` or `n_columns`, and not both."
            )
        endpoint, schema = declare(declaration.remote, columns, settings)
        box = BoxRecord("remote", schema, tuple(declaration.classes), remote=endpoint)
        try:
            _connect(box, settings)
        except RemoteFailed as refusal:
            raise InvalidInput(refusal.detail) from None
        return box

    def gives_logits(self, box: BoxRecord) -> bool:
        return box.remote is not None and box.remote.logits

    def confirm(self, engine: BlackBox) -> None:
        cast("RemoteModel", engine).check()

    def renew(
        self, box: BoxRecord, rows: Table, locate: Locator, draft: Draft, settings: Settings
    ) -> tuple[BoxRecord, BlackBox]:
        from coverset.blackbox.remote.model import Changed, Probe

        step = -(-len(rows) // _SAMPLE_ROWS)
        sample = rows.take(slice(None, None, step))
        answer = outputs_of(_connect(box, settings), sample, lambda row: locate(row * step))[0]
        # Two models differ most where one is unsure, and may agree exactly where both are certain.
        by_doubt = np.argsort(answer.max(axis=1), kind="stable")
        half = REMOTE_PROBE_ROWS // 2
        others = by_doubt[half:]
        chosen = np.concatenate([by_doubt[:half], others[:: max(-(-len(others) // half), 1)]])
        # Joining drops the strings of the rows that were left out.
        probe = Probe(concatenate([sample.take(chosen)]), answer[chosen])
        engine = _connect(box, settings, probe)
        try:
            engine.check()
        except Changed as changed:
            raise RemoteFailed(
                "The remote model gave the same rows probabilities that differ by "
                f"{changed.drift:.2g}. It must answer a row alike in any batch and on every "
                "replica. If that is only rounding, register it with a higher `tolerance`."
            ) from None
        return replace(box, probe_blob=draft_probe(draft, probe.rows, probe.probabilities)), engine


def _connect(box: BoxRecord, settings: Settings, probe: "Probe | None" = None) -> "RemoteModel":
    """Refuses a host that is not allowed. It makes no call yet."""
    from coverset.blackbox.remote.model import RemoteModel

    assert box.remote is not None
    return RemoteModel(box.remote, box.schema, box.classes, settings, probe)


def declare(
    remote: RemoteOptions, columns: list[str | RemoteColumn] | int, settings: Settings
) -> tuple[Endpoint, Schema]:
    """`columns` may be just their number."""
    named = not isinstance(columns, int)
    width = columns if isinstance(columns, int) else len(columns)
    settings.enforce("max_columns", width, "columns")
    listed = [f"x{at}" for at in range(width)] if isinstance(columns, int) else columns
    declared = [RemoteColumn(name=each) if isinstance(each, str) else each for each in listed]
    name, count = Counter(each.name for each in declared).most_common(1)[0]
    if count > 1:
        raise InvalidInput(f"`columns` names {quote(name)} twice. Name each column once.")
    datatypes = tuple(
        each.datatype or ("BYTES" if each.categories else remote.datatype) for each in declared
    )
    uniform = len(set(datatypes)) == 1
    by_name = not uniform or (named and remote.protocol == "mlflow")
    layout = remote.layout or ("columns" if by_name else "tensor")
    if layout == "tensor" and not uniform:
        raise InvalidInput("One tensor has one datatype. Use the `layout` columns.")
    as_given = remote.model_dump(exclude={"layout", "datatype"})
    endpoint = Endpoint(layout=layout, datatypes=datatypes, **as_given)
    return endpoint, Schema(tuple(map(_column, declared, datatypes)), named)


def _column(declared: RemoteColumn, datatype: WireType) -> Column:
    categories = tuple(dict.fromkeys(declared.categories or ()))
    if datatype == "BYTES":
        return Column(
            declared.name, "category" if categories else "text", categories, declared.takes_missing
        )
    if categories:
        raise InvalidInput(f"Column {quote(declared.name)} has `categories`, so it must be BYTES.")
    return Column(declared.name, takes_missing=declared.takes_missing and datatype.startswith("FP"))
