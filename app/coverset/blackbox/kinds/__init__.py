"""The one table of the kinds of black box. No other file branches on a kind."""

from coverset.blackbox.kinds.base import Kind
from coverset.blackbox.kinds.precomputed import PrecomputedKind
from coverset.blackbox.kinds.remote import RemoteKind
from coverset.blackbox.kinds.sklearn import SklearnKind
from coverset.blackbox.record import BoxKind

KINDS: dict[BoxKind, Kind] = {
    "sklearn": SklearnKind(),
    "probabilities": PrecomputedKind(logits=False),
    "logits": PrecomputedKind(logits=True),
    "remote": RemoteKind(),
}
