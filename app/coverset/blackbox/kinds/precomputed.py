"""Models whose callers send the outputs."""

from collections.abc import Sequence

from coverset.blackbox.base import BlackBox
from coverset.blackbox.declaration import Declaration
from coverset.blackbox.kinds.base import Kind
from coverset.blackbox.outputs.columns import read_columns
from coverset.blackbox.outputs.source import OutputsSource
from coverset.blackbox.precomputed import Precomputed
from coverset.blackbox.record import BoxRecord
from coverset.errors import InvalidInput
from coverset.settings import Settings
from coverset.storage.blobs import Blobs
from coverset.tables.schema import Column, Label, Schema, spell
from coverset.tables.source import Reading, Source


class PrecomputedKind(Kind):
    rows_are_outputs = True

    def __init__(self, *, logits: bool) -> None:
        self._logits = logits

    def open(self, box: BoxRecord, blobs: Blobs, settings: Settings) -> BlackBox:
        return Precomputed(len(box.classes), logits=self._logits)

    def declare(self, declaration: Declaration, settings: Settings) -> BoxRecord:
        if declaration.remote or declaration.columns or declaration.n_columns:
            raise InvalidInput(
                "`remote`, `columns` and `n_columns` are for the kind remote. For "
                f"{declaration.kind}, the columns are the classes."
            )
        columns = (Column(spell(label), takes_missing=False) for label in declaration.classes)
        return BoxRecord(declaration.kind, Schema(tuple(columns)), tuple(declaration.classes))

    def read(
        self, source: Source, schema: Schema, classes: Sequence[Label], new_classes: bool = False
    ) -> Reading:
        if isinstance(source, OutputsSource):
            return source.read_outputs(schema, classes, new_classes, logits=self._logits)
        return read_columns(source, schema, classes, new_classes, logits=self._logits)

    def gives_logits(self, box: BoxRecord) -> bool:
        return self._logits
