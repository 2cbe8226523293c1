"""Storing black boxes, and opening them again on the right engine."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, cast

import msgspec
import numpy as np

from coverset.arrays import Floats
from coverset.blackbox.base import BlackBox, Member
from coverset.blackbox.batching import Batching
from coverset.blackbox.compiled.engine import PROGRAM_FORMAT, CompiledModels
from coverset.blackbox.precomputed import Precomputed
from coverset.errors import Unavailable
from coverset.registry.records import BoxRecord, Part
from coverset.settings import Settings
from coverset.storage.blobs import Blobs, Draft
from coverset.storage.packing import pack, table_arrays, table_of, unpack
from coverset.tables.table import Table

if TYPE_CHECKING:
    from coverset.blackbox.remote.model import Probe, RemoteModel

PROBE_ROWS = 16
# Above what another processor or BLAS changes in a float32 model, far below what moves a set.
_PROBE_TOLERANCE = 1e-5
# Start-up and other models' swaps wait for a load, so a slow remote is left to its first request.
_REMOTE_LOAD_SECONDS = 2


def draft_part(draft: Draft, members: Sequence[Member]) -> Part:
    programs = [member.program for member in members]
    return Part(
        skops_blob=draft.add(msgspec.msgpack.encode([member.skops for member in members])),
        programs_blob=draft.add(msgspec.msgpack.encode(programs)) if all(programs) else None,
        obstacle=next((member.obstacle for member in members if member.program is None), None),
        program_format=PROGRAM_FORMAT,
        nbytes=sum(len(member.skops) + len(member.program or b"") for member in members),
    )


def draft_probe(draft: Draft, rows: Table, probabilities: Floats) -> str:
    return draft.add(pack(**table_arrays(rows), probabilities=probabilities))


def read_files(blobs: Blobs, digest: str) -> list[bytes]:
    return msgspec.msgpack.decode(blobs.read(digest), type=list[bytes])


def engine_files(blobs: Blobs, box: BoxRecord, part: Part) -> list[bytes]:
    """For each model of the part, what `open_engine` takes."""
    if box.obstacle is not None or part.programs_blob is None:
        return read_files(blobs, part.skops_blob)
    if part.program_format == PROGRAM_FORMAT:
        return read_files(blobs, part.programs_blob)
    return [_recompile(box, skops) for skops in read_files(blobs, part.skops_blob)]


def _recompile(box: BoxRecord, skops: bytes) -> bytes:
    from coverset.blackbox.compiled.build import compile_checked
    from coverset.blackbox.sklearn.files.skops_file import load_model
    from coverset.blackbox.sklearn.model import SklearnModels

    estimator = load_model(skops)
    reference = SklearnModels([estimator], box.schema, box.classes)
    program, obstacle = compile_checked(estimator, box.schema, box.classes, reference, None)
    if program is None:
        raise Unavailable(f"Its model no longer compiles: {obstacle}.")
    return program


def open_engine(box: BoxRecord, files: Sequence[bytes]) -> BlackBox:
    if box.obstacle is None:
        return CompiledModels(files)
    from coverset.blackbox.sklearn.files.skops_file import load_model
    from coverset.blackbox.sklearn.model import SklearnModels

    return Batching(SklearnModels([load_model(file) for file in files], box.schema, box.classes))


def open_remote(box: BoxRecord, settings: Settings, probe: "Probe | None" = None) -> "RemoteModel":
    """Refuses a host that is not allowed. It makes no call yet."""
    from coverset.blackbox.remote.model import RemoteModel

    assert box.remote is not None
    return RemoteModel(box.remote, box.schema, box.classes, settings, probe)


def _open_probed_remote(blobs: Blobs, box: BoxRecord, settings: Settings) -> BlackBox:
    from coverset.blackbox.remote.link import TimedOut
    from coverset.blackbox.remote.model import Probe

    if box.probe_blob is None:
        return open_remote(box, settings)
    stored = unpack(blobs.read(box.probe_blob))
    engine = open_remote(box, settings, Probe(table_of(stored), stored["probabilities"]))
    with suppress(TimedOut):
        engine.check(_REMOTE_LOAD_SECONDS)
    return engine


def confirm_unchanged(remote: BlackBox) -> None:
    """Check an open remote model against its probe rows, now."""
    cast("RemoteModel", remote).check()


def open_box(blobs: Blobs, box: BoxRecord, settings: Settings) -> BlackBox:
    """Open it, unless it no longer gives its probe rows the stored probabilities."""
    if box.remote:
        return _open_probed_remote(blobs, box, settings)
    if box.kind in ("probabilities", "logits"):
        return Precomputed(len(box.classes), logits=box.kind == "logits")
    files = [file for part in box.parts for file in engine_files(blobs, box, part)]
    engine = open_engine(box, files)
    if box.probe_blob:
        probe = unpack(blobs.read(box.probe_blob))
        drift = np.abs(engine.probabilities(table_of(probe)) - probe["probabilities"]).max()
        if not drift <= _PROBE_TOLERANCE:
            raise Unavailable(
                f"Its model no longer reproduces its probe rows (off by {drift:.2g}), so its "
                "guarantee would be false. Upload or refit it again, or undo the library upgrade."
            )
    return engine
