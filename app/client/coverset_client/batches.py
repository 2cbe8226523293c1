"""A prediction of any size, in pieces that one version answers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from coverset_client.answers import Version
from coverset_client.bodies import PER_ROW, form
from coverset_client.errors import TooLarge
from coverset_client.options import Selector
from coverset_client.results import Prediction
from coverset_client.row_numbers import renumbered, rows_from
from coverset_client.rows import Rows, to_json
from coverset_client.transport import Body, Transport

_PIECE_CELLS = 2**22
_PIECE_ROWS = 2**17
# From here on, Parquet saves more than its two extra requests cost.
_PARQUET_CELLS = 2**17
_JOINED = ("sets", "ids", "probabilities", "p_values", "u")
_ID_COLUMN = "coverset_id"

Report = Callable[[int, int], object]


@dataclass(slots=True)
class Batch:
    transport: Transport
    name: str
    selector: Selector
    rows: Rows
    fields: dict[str, Any]
    # Known once the first piece is answered, if the others go as Parquet.
    _version: Version | None = field(default=None, init=False)

    def predict(self, progress: Report | None) -> Prediction:
        total, width = len(self.rows), max(self.rows.width, 1)
        size = min(_PIECE_ROWS, _PIECE_CELLS // width + 1)
        as_parquet = total * width >= _PARQUET_CELLS and self._suits_a_file()
        whole: Prediction | None = None
        done = 0
        while whole is None or done < total:
            # A first row as JSON has the columns checked as in a small batch, and names them.
            stop = 1 if as_parquet and whole is None else min(done + size, total)
            try:
                with rows_from(done):
                    piece = self._answer(done, stop)
            except TooLarge:
                if stop - done == 1:
                    raise
                size = (stop - done) // 2
                continue
            if whole is None:
                whole, self.selector = piece, piece.version
                if as_parquet:
                    path = ("models", self.name, "versions", piece.version)
                    self._version = self.transport.ask(Version, "GET", path)
            else:
                _extend(whole, piece, done)
            done = stop
            if progress:
                progress(done, total)
        return whole

    def _suits_a_file(self) -> bool:
        """A file has no column for `u`, and its ids lose the spaces around them."""
        ids = self.fields.get("ids", [])
        return not (self.rows.is_list or "u" in self.fields) and ids == list(map(str.strip, ids))

    def _answer(self, start: int, stop: int) -> Prediction:
        rows, fields = self.rows, self.fields
        if stop - start < len(rows):
            rows = rows.cut(start, stop)
            fields = fields | {name: fields[name][start:stop] for name in PER_ROW if name in fields}
        if self._version is None:
            body = Body(to_json(rows.as_fields() | fields))
        else:
            body = _as_file(rows, fields, self._version)
        path = ("models", self.name, "predict_set")
        return self.transport.ask(Prediction, "POST", path, body, version=self.selector)


def _as_file(rows: Rows, fields: dict[str, Any], version: Version) -> Body:
    from coverset_client.parquet import to_parquet

    beside = {_ID_COLUMN: fields["ids"]} if "ids" in fields else {}
    file = ("rows.parquet", to_parquet(rows, version.columns, beside))
    return form(fields | {"ids": _ID_COLUMN if beside else None}, file=file)


def _extend(whole: Prediction, piece: Prediction, start: int) -> None:
    if whole.audit is not None or piece.audit is not None:
        # The policy may change between two pieces.
        whole.audit = (whole.audit or [False] * start) + (piece.audit or [False] * len(piece.sets))
    for name in _JOINED:
        if (values := getattr(whole, name)) is not None:
            values += getattr(piece, name)
    whole.warnings += [
        warning for warning in renumbered(piece.warnings, start) if warning not in whole.warnings
    ]
