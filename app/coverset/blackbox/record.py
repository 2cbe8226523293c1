"""What is stored of a black box. Strings named for a blob are its digest."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from coverset.blackbox.onnx.signature import Signature
from coverset.blackbox.remote.endpoint import Endpoint
from coverset.tables.schema import Label, Schema

BoxKind = Literal["sklearn", "probabilities", "logits", "remote", "onnx"]


@dataclass(frozen=True)
class Part:
    """Some of a black box's models, stored together."""

    skops_blob: str
    programs_blob: str | None
    obstacle: str | None
    program_format: int
    nbytes: int
    # Each learner and its share, summed over these models.
    chosen: tuple[tuple[str, float], ...] = ()

    @property
    def blobs(self) -> set[str]:
        return {self.skops_blob, self.programs_blob or self.skops_blob}


@dataclass(frozen=True)
class BoxRecord:
    """A black box. Versions that recalibrate it share it, but for a remote one's probe."""

    kind: BoxKind
    schema: Schema
    classes: tuple[Label, ...]
    name: str | None = None
    n_models: int = 1
    parts: tuple[Part, ...] = ()
    probe_blob: str | None = None
    # Hashes of its training rows, where the service trained it.
    training_blob: str | None = None
    # The unfitted clone of an uploaded model that it was fitted from.
    template_blob: str | None = None
    remote: Endpoint | None = None
    onnx_blob: str | None = None
    onnx: Signature | None = None

    @property
    def obstacle(self) -> str | None:
        """What keeps it from the compiled engine. All its models run on the same one."""
        return next((part.obstacle for part in self.parts if part.programs_blob is None), None)

    @property
    def chosen(self) -> dict[str, float]:
        """Each learner's mean share in the models, the largest first."""
        totals: defaultdict[str, float] = defaultdict(float)
        for name, share in (pair for part in self.parts for pair in part.chosen):
            totals[name] += share / self.n_models
        return {name: round(totals[name], 3) for name in sorted(totals, key=lambda n: -totals[n])}

    @property
    def blobs(self) -> set[str]:
        own = (self.probe_blob, self.training_blob, self.template_blob, self.onnx_blob)
        return {blob for blob in own if blob}.union(*(part.blobs for part in self.parts))
