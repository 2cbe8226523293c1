"""Models whose callers send the outputs."""

from coverset.blackbox.base import BlackBox
from coverset.blackbox.declaration import Declaration
from coverset.blackbox.kinds.base import Kind
from coverset.blackbox.precomputed import Precomputed
from coverset.blackbox.record import BoxRecord
from coverset.errors import InvalidInput
from coverset.settings import Settings
from coverset.storage.blobs import Blobs
from coverset.tables.schema import Column, Schema, spell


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

    def gives_logits(self, box: BoxRecord) -> bool:
        return self._logits
