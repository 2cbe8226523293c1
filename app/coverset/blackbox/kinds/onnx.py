"""ONNX models, stored as one file and run by onnxruntime."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec

import numpy as np

from coverset.blackbox.base import BadRow, BlackBox
from coverset.blackbox.declaration import named_classes
from coverset.blackbox.kinds.base import PROBE_ROWS, Kind, check_probe, draft_probe
from coverset.blackbox.onnx.signature import Checked
from coverset.blackbox.record import BoxRecord
from coverset.blackbox.sandbox import in_child
from coverset.errors import IncompatibleModel, NotRefittable, Unavailable
from coverset.settings import Limits, Settings
from coverset.storage.blobs import Blobs, Draft
from coverset.tables.schema import Label, Schema
from coverset.tables.source import Source

# A ModelProto starts with its IR version, and goes on with another of its fields.
_START = re.compile(rb"\x08[\x01-\x3f][\x12\x1a\x22\x28\x32\x3a\x42]")
_NEEDS_EXTRA = "ONNX models need the extra `onnx` on the server: install coverset[onnx] there."
# Another processor sums a deep float32 network in another order.
_PROBE_TOLERANCE = 1e-4


class OnnxKind(Kind):
    shares_engines = True

    def recognizes(self, data: bytes) -> bool:
        return _START.match(data) is not None

    def admit(
        self, data: bytes, classes: Sequence[Label] | None, draft: Draft, settings: Settings
    ) -> tuple[BoxRecord, BlackBox]:
        if not (find_spec("onnx") and find_spec("onnxruntime")):
            raise IncompatibleModel(_NEEDS_EXTRA)
        model = in_child(settings, _check, data, settings)
        box = BoxRecord(
            "onnx",
            model.sample.schema,
            named_classes(model.classes, classes),
            f"ONNX ({model.signature.scale})",
            onnx_blob=draft.add(model.data),
            onnx=model.signature,
        )
        engine, answered = _open_engine(box, model.data, settings), {}
        for row in range(min(len(model.sample), PROBE_ROWS)):
            with suppress(BadRow):
                answered[row] = engine.probabilities(model.sample.take(slice(row, row + 1)))
        if not answered:
            raise IncompatibleModel("The model gives no probabilities for made-up rows.")
        rows = model.sample.take(np.array(list(answered)))
        probe_blob = draft_probe(draft, rows, np.concatenate([*answered.values()], axis=1))
        return replace(box, probe_blob=probe_blob), engine

    def open(self, box: BoxRecord, blobs: Blobs, settings: Settings) -> BlackBox:
        if not find_spec("onnxruntime"):
            raise Unavailable(_NEEDS_EXTRA)
        assert box.onnx_blob is not None
        engine = _open_engine(box, blobs.read(box.onnx_blob), settings)
        check_probe(engine, box, blobs, _PROBE_TOLERANCE)
        return engine

    def first_schema(self, box: BoxRecord, source: Source) -> Schema:
        """skl2onnx respells the names of columns. The labelled rows have them as they were."""
        schema = box.schema
        if not schema.named or not any("_" in name for name in schema.names):
            return schema
        sent = source.sent_names(schema)
        originals: dict[str, list[str]] = {}
        for name in sent:
            if name not in schema.positions:
                originals.setdefault(_as_exported(name), []).append(name)
        found = {name: own[0] for name, own in originals.items() if len(own) == 1}
        lacking = found.keys() - set(sent)
        columns = (
            replace(c, name=found[c.name]) if c.name in lacking else c for c in schema.columns
        )
        return replace(schema, columns=tuple(columns))

    def engine_name(self, box: BoxRecord) -> str:
        return "onnxruntime"

    def gives_logits(self, box: BoxRecord) -> bool:
        return box.onnx is not None and box.onnx.scale == "logits"

    def template_blob(self, box: BoxRecord, blobs: Blobs, draft: Draft) -> str:
        raise NotRefittable(
            "An ONNX file does not record how its model was trained, so the service cannot fit it "
            "again. Calibrate it instead, or name an `estimator` to train on these rows."
        )


def _as_exported(name: str) -> str:
    return re.sub(r"^(?=[0-9])|[^\w+]", "_", name)


def _check(data: bytes, limits: Limits) -> Checked:
    from coverset.blackbox.onnx.checks import check_model

    return check_model(data, limits)


def _open_engine(box: BoxRecord, data: bytes, limits: Limits) -> BlackBox:
    from coverset.blackbox.onnx.model import OnnxModel

    assert box.onnx is not None
    return OnnxModel(data, box.onnx, len(box.classes), limits)
