"""Models with scikit-learn's interface, stored as skops files and as compiled programs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import msgspec

from coverset.blackbox.base import BlackBox, Inspected, Member
from coverset.blackbox.batching import Batching
from coverset.blackbox.boosters.formats import library_of_file
from coverset.blackbox.compiled.engine import CompiledModels
from coverset.blackbox.compiled.instructions import PROGRAM_FORMAT
from coverset.blackbox.kinds.base import PROBE_ROWS, WAY_BACK, Kind, check_probe, draft_probe
from coverset.blackbox.record import BoxRecord, Part
from coverset.blackbox.sklearn.upload.sandbox import inspect_model
from coverset.errors import CoversetError, IncompatibleModel, Unavailable, UnsafeModel
from coverset.settings import Settings
from coverset.storage.blobs import Blobs, Draft
from coverset.tables.schema import Label

# Above what another processor or BLAS changes in a float32 model, far below what moves a set.
_PROBE_TOLERANCE = 1e-5


class SklearnKind(Kind):
    shares_engines = True

    def open(self, box: BoxRecord, blobs: Blobs, settings: Settings) -> BlackBox:
        try:
            files = [file for part in box.parts for file in engine_files(blobs, box, part)]
            engine = open_engine(box, files)
            check_probe(engine, box, blobs, _PROBE_TOLERANCE)
        except (UnsafeModel, IncompatibleModel) as error:
            raise Unavailable(f"Its model no longer loads. {error.detail} {WAY_BACK}") from error
        except CoversetError:
            raise
        except Exception as error:
            raise Unavailable(f"Its model no longer runs: {error!r:.200}. {WAY_BACK}") from error
        return engine

    def recognizes(self, data: bytes) -> bool:
        return data.startswith(b"PK") or library_of_file(data) is not None

    def admit(
        self, data: bytes, classes: Sequence[Label] | None, draft: Draft, settings: Settings
    ) -> tuple[BoxRecord, BlackBox]:
        return draft_upload(draft, inspect_model(data, settings, classes))

    def engine_name(self, box: BoxRecord) -> str:
        return "compiled" if box.obstacle is None else "scikit-learn"

    def template_blob(self, box: BoxRecord, blobs: Blobs, draft: Draft) -> str:
        from coverset.blackbox.sklearn.training.templates import Template, reading, template_of

        stored = blobs.read(box.template_blob) if box.template_blob else None
        fitted = b"" if stored else read_files(blobs, box.parts[0].skops_blob)[0]
        with reading():
            Template.load(template := stored or template_of(fitted))
        return box.template_blob or draft.add(template)


def draft_upload(draft: Draft, model: Inspected) -> tuple[BoxRecord, BlackBox]:
    parts = (draft_part(draft, [model.member]),)
    box = BoxRecord("sklearn", model.schema, model.classes, model.name, parts=parts)
    engine = open_engine(box, [model.member.program or model.member.skops])
    rows = model.sample.take(slice(PROBE_ROWS))
    return replace(box, probe_blob=draft_probe(draft, rows, engine.probabilities(rows))), engine


def draft_part(draft: Draft, members: Sequence[Member]) -> Part:
    programs = [member.program for member in members]
    chosen: Counter[str] = Counter()
    for member in members:
        chosen.update(member.chosen)
    return Part(
        skops_blob=draft.add(msgspec.msgpack.encode([member.skops for member in members])),
        programs_blob=draft.add(msgspec.msgpack.encode(programs)) if all(programs) else None,
        obstacle=next((member.obstacle for member in members if member.program is None), None),
        program_format=PROGRAM_FORMAT,
        nbytes=sum(len(member.skops) + len(member.program or b"") for member in members),
        chosen=tuple(chosen.items()),
    )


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
        raise Unavailable(f"Its model no longer compiles: {obstacle}. {WAY_BACK}")
    return program


def open_engine(box: BoxRecord, files: Sequence[bytes]) -> BlackBox:
    if box.obstacle is None:
        return CompiledModels(files)
    from coverset.blackbox.sklearn.files.skops_file import load_model
    from coverset.blackbox.sklearn.model import SklearnModels

    return Batching(SklearnModels([load_model(file) for file in files], box.schema, box.classes))
