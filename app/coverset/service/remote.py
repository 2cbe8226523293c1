"""Declaring a remote model, and tying each calibration to the model that answered it."""

from collections import Counter
from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from coverset.blackbox.base import BlackBox
from coverset.blackbox.kinds import draft_probe, open_remote
from coverset.blackbox.remote.endpoint import (
    CREDENTIAL_PREFIX,
    Endpoint,
    Layout,
    WireProtocol,
    WireType,
)
from coverset.errors import InvalidInput, RemoteFailed, quote
from coverset.fields import Many, NotBoolean, Options, PositiveCount
from coverset.registry.records import BoxRecord
from coverset.serving.scoring import Locator, probabilities_of
from coverset.settings import Settings
from coverset.storage.blobs import Draft
from coverset.tables.combine import concatenate
from coverset.tables.schema import Column, Kind, Schema
from coverset.tables.table import Table

_SAMPLE_ROWS, _PROBE_ROWS = 256, 32

Name = Annotated[str, Field(min_length=1, max_length=255)]


class RemoteColumn(Options):
    name: Name
    datatype: WireType | None = Field(
        None, description="`BYTES` is text. By default, the model's `datatype`."
    )
    categories: Many[Name] | None = Field(
        None, description="The strings that the model knows. Others then get a warning."
    )
    takes_missing: bool = Field(True, description="Never so for integers and booleans.")


class RemoteOptions(Options):
    url: str = Field(
        max_length=2048, description="The whole address, up to /infer or /invocations."
    )
    protocol: WireProtocol
    layout: Layout | None = Field(
        None, description="One tensor of rows × columns, or the columns by name."
    )
    datatype: WireType = Field("FP64", description="Of columns that state none.")
    input: Name = Field("input-0", description="The name of the one input tensor.")
    output: Name = Field("predict_proba", description="The name of the output tensor.")
    logits: bool = Field(False, description="Whether it answers with raw scores.")
    batch_rows: PositiveCount = Field(1000, description="The most in one call.")
    probe_rows_per_call: Annotated[int, Field(ge=0, le=_PROBE_ROWS), NotBoolean] = Field(
        2, description="Sent after each batch, to notice at once that the model was replaced."
    )
    tolerance: float = Field(
        0.001, ge=0, le=0.05, description="How far a probe row's probabilities may move."
    )
    credential: str | None = Field(
        None,
        pattern=r"^[A-Z0-9_]{1,64}$",
        description=f"NAME, where {CREDENTIAL_PREFIX}NAME holds its Authorization header.",
    )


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
        kind: Kind = "category" if categories else "text"
        return Column(declared.name, kind, categories, declared.takes_missing)
    if categories:
        raise InvalidInput(f"Column {quote(declared.name)} has `categories`, so it must be BYTES.")
    return Column(declared.name, takes_missing=declared.takes_missing and datatype.startswith("FP"))


def with_new_probe(
    settings: Settings, draft: Draft, box: BoxRecord, rows: Table, locate: Locator
) -> tuple[BoxRecord, BlackBox]:
    """The model that answers now, and an engine that fails if another takes its place."""
    from coverset.blackbox.remote.model import Changed, Probe

    step = -(-len(rows) // _SAMPLE_ROWS)
    sample = rows.take(slice(None, None, step))
    answer = probabilities_of(open_remote(box, settings), sample, lambda row: locate(row * step))[0]
    # Two models differ most where one is unsure, and may agree exactly where both are certain.
    by_doubt = np.argsort(answer.max(axis=1), kind="stable")
    half = _PROBE_ROWS // 2
    others = by_doubt[half:]
    chosen = np.concatenate([by_doubt[:half], others[:: max(-(-len(others) // half), 1)]])
    # Joining drops the strings of the rows that were left out.
    probe = Probe(concatenate([sample.take(chosen)]), answer[chosen])
    engine = open_remote(box, settings, probe)
    try:
        engine.check()
    except Changed as changed:
        raise RemoteFailed(
            f"The remote model gave the same rows probabilities that differ by {changed.drift:.2g}."
            " It must answer a row alike in any batch and on every replica. If that is only "
            "rounding, register it with a higher `tolerance`."
        ) from None
    return replace(box, probe_blob=draft_probe(draft, probe.rows, probe.probabilities)), engine
