"""What is stored of how to call an ONNX model. Reading it needs no ONNX library."""

from dataclasses import dataclass
from math import prod
from typing import Literal

from coverset.tables.schema import Label
from coverset.tables.table import Table

Scale = Literal["probabilities", "logits"]


@dataclass(frozen=True)
class Input:
    """A tensor that takes the next `width` columns of a table."""

    name: str
    # As NumPy calls it: `object` is text.
    dtype: str
    # Of one row.
    shape: tuple[int, ...]
    # What stands for a missing string.
    blank: str = ""

    @property
    def width(self) -> int:
        return prod(self.shape)


@dataclass(frozen=True)
class Signature:
    inputs: tuple[Input, ...]
    output: str
    scale: Scale
    # The most rows in one run. It is 1 where a row's answer could depend on the others.
    batch_rows: int
    # The processor time of one row alone.
    seconds: float
    # False where a row's cells can decide how long it takes.
    steady: bool


@dataclass(frozen=True)
class Checked:
    """A file that passed the checks."""

    # The file without what serving does not need.
    data: bytes
    signature: Signature
    classes: tuple[Label, ...]
    # Made-up rows that it answers, under its schema.
    sample: Table
