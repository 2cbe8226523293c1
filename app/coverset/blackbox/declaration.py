"""How a caller describes a black box that runs elsewhere."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from coverset.blackbox.remote.endpoint import CREDENTIAL_PREFIX, Layout, WireProtocol, WireType
from coverset.errors import InvalidInput, quote, quote_some
from coverset.fields import Many, NotBoolean, Options, PositiveCount, StrictLabel
from coverset.settings import Limits
from coverset.tables.schema import Label, spell

REMOTE_PROBE_ROWS = 32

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
    probe_rows_per_call: Annotated[int, Field(ge=0, le=REMOTE_PROBE_ROWS), NotBoolean] = Field(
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


class Declaration(Options):
    kind: Literal["probabilities", "logits", "remote"]
    classes: Many[StrictLabel] = Field(description="In the order of the model's output.")
    remote: RemoteOptions | None = Field(None, description="Where a `remote` model is served.")
    columns: Annotated[list[Name | RemoteColumn], Field(min_length=1, fail_fast=True)] | None = (
        Field(None, description="A `remote` model's columns, in its order.")
    )
    n_columns: PositiveCount | None = Field(
        None, description="Instead of `columns`, where they have no names."
    )


def check_classes(classes: Sequence[Label], limits: Limits) -> None:
    limits.enforce("max_classes", len(classes), "classes")
    if len(classes) < 2:
        raise InvalidInput("A classifier needs at least two classes.")
    spelling, count = Counter(map(spell, classes)).most_common(1)[0]
    if count > 1:
        raise InvalidInput(f"Two classes are both spelt {quote(spelling)}. Name each one once.")
    if any(not spell(label).strip() for label in classes):
        raise InvalidInput("A class has an empty name, which a file could not hold. Name it.")


def named_classes(own: Sequence[Label], given: Sequence[Label] | None) -> tuple[Label, ...]:
    """The labels of an uploaded model's outputs: its `own`, or those `given` for its codes."""
    if given is None:
        return tuple(own)
    if len(given) != len(own):
        raise InvalidInput(
            f"`classes` has {len(given):,} labels, but the model has {len(own):,} classes. Give "
            "one for each, in the order of its outputs."
        )
    spellings = list(map(spell, own))
    if spellings not in (list(map(str, range(len(own)))), list(map(spell, given))):
        raise InvalidInput(
            f"The model has labels of its own ({quote_some(spellings)}). `classes` is for one "
            "that knows only 0, 1, 2 and so on: leave it out."
        )
    return tuple(given)
