"""Where a remote model is served, and how to ask it."""

from dataclasses import dataclass
from typing import Literal

WireProtocol = Literal["open_inference", "mlflow"]
Layout = Literal["tensor", "columns"]
WireType = Literal["FP64", "FP32", "INT64", "INT32", "BOOL", "BYTES"]

CREDENTIAL_PREFIX = "COVERSET_REMOTE_CREDENTIAL_"


@dataclass(frozen=True)
class Endpoint:
    url: str
    protocol: WireProtocol
    layout: Layout
    # One for each column.
    datatypes: tuple[WireType, ...]
    input: str
    output: str
    logits: bool
    batch_rows: int
    probe_rows_per_call: int
    tolerance: float
    # The end of the name of the variable that holds it. The secret itself is never stored.
    credential: str | None

    @property
    def public_url(self) -> str:
        """Without its query, where some servers take a key."""
        return self.url.partition("?")[0]
