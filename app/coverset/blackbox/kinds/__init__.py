"""The one table of the kinds of black box. No other file branches on a kind."""

from collections.abc import Sequence

from coverset.blackbox.base import BlackBox
from coverset.blackbox.kinds.base import Kind
from coverset.blackbox.kinds.onnx import OnnxKind
from coverset.blackbox.kinds.precomputed import PrecomputedKind
from coverset.blackbox.kinds.remote import RemoteKind
from coverset.blackbox.kinds.sklearn import SklearnKind
from coverset.blackbox.record import BoxKind, BoxRecord
from coverset.settings import Settings
from coverset.storage.blobs import Draft
from coverset.tables.schema import Label

KINDS: dict[BoxKind, Kind] = {
    "sklearn": SklearnKind(),
    "probabilities": PrecomputedKind(logits=False),
    "logits": PrecomputedKind(logits=True),
    "remote": RemoteKind(),
    "onnx": OnnxKind(),
}


def kind_of_file(data: bytes) -> Kind | None:
    return next((kind for kind in KINDS.values() if kind.recognizes(data)), None)


def admit_upload(
    data: bytes, classes: Sequence[Label] | None, draft: Draft, settings: Settings
) -> tuple[BoxRecord, BlackBox]:
    """Check a model file of any kind. The scikit-learn kind explains one that none recognizes."""
    return (kind_of_file(data) or KINDS["sklearn"]).admit(data, classes, draft, settings)
