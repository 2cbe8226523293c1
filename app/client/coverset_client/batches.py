"""A prediction of any size, in pieces that one version answers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from msgspec.structs import replace

from coverset_client.answers import Model, Version
from coverset_client.bodies import PER_ROW, form
from coverset_client.errors import NotCalibrated, TooLarge
from coverset_client.options import Selector
from coverset_client.results import Prediction
from coverset_client.row_numbers import renumbered, rows_from
from coverset_client.rows import Rows, can_write_parquet, to_json
from coverset_client.transport import Body, Transport

_PIECE_CELLS = 2**22
_PIECE_ROWS = 2**17
# From here on, Parquet saves more than its two extra requests cost.
_PARQUET_CELLS = 2**17
# From here on, writing a request is worth a thread where an event loop runs.
_THREAD_CELLS = 2**12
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

    async def predict(self, progress: Report | None) -> Prediction:
        prediction = await (self._in_pieces(progress) if self.rows else self._empty())
        if (index := self.rows.index) is not None:
            vars(prediction)["_index"] = index
        return prediction

    async def _empty(self) -> Prediction:
        """The server takes no request without rows, so this is made from the version."""
        model = await self.transport.ask(Model, "GET", ("models", self.name))
        selector = "live" if self.selector is None else str(self.selector)
        number = str(model.aliases.get(selector, selector))
        version = next((each for each in model.versions if str(each.version) == number), None)
        if version is None:
            # The server says why there is no such version.
            return await self._answer(0, 0)
        if version.guarantee is None or version.alpha is None:
            raise NotCalibrated(f"Version {number} of {self.name} is not calibrated. Calibrate it.")
        alpha, guarantee = float(self.fields.get("alpha", version.alpha)), version.guarantee
        if not 0 < alpha < 1:
            return await self._answer(0, 0)
        if alpha != version.alpha:
            guarantee = replace(guarantee, target=1 - alpha, proven=None)
        asked = {*self.fields.get("include", ()), *self.fields.keys() & {"ids"}}
        if self.fields.get("max_error", version.max_error):
            asked.add("decisions")
        lists: dict[str, Any] = {name: [] for name in asked & {*Prediction.__struct_fields__}}
        return Prediction(
            model=version.model,
            version=version.version,
            alpha=alpha,
            guarantee=guarantee,
            sets=[],
            classes=version.classes,
            warnings=[],
            **lists,
        )

    async def _in_pieces(self, progress: Report | None) -> Prediction:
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
                    piece = await self._answer(done, stop)
            except TooLarge:
                if stop - done == 1:
                    raise
                size = (stop - done) // 2
                continue
            if whole is None:
                whole, self.selector = piece, piece.version
                if as_parquet:
                    path = ("models", self.name, "versions", piece.version)
                    self._version = await self.transport.ask(Version, "GET", path)
            else:
                _extend(whole, piece, done)
            done = stop
            if progress:
                progress(done, total)
        return whole

    def _suits_a_file(self) -> bool:
        """A file has no column for `u`, and its ids lose the spaces around them."""
        ids = self.fields.get("ids", [])
        if self.rows.is_list or "u" in self.fields:
            return False
        return ids == list(map(str.strip, ids)) and can_write_parquet()

    async def _answer(self, start: int, stop: int) -> Prediction:
        write = partial(self._body, start, stop)
        is_large = stop > start and (stop - start) * self.rows.width >= _THREAD_CELLS
        body = await self.transport.work(write) if is_large else write()
        path = ("models", self.name, "predict_set")
        return await self.transport.ask(Prediction, "POST", path, body, version=self.selector)

    def _body(self, start: int, stop: int) -> Body:
        rows, fields = self.rows, self.fields
        if stop - start < len(rows):
            rows = rows.cut(start, stop)
            fields = fields | {name: fields[name][start:stop] for name in PER_ROW if name in fields}
        if self._version is None:
            return Body(to_json(rows.as_fields() | fields))
        return _as_file(rows, fields, self._version)


def _as_file(rows: Rows, fields: dict[str, Any], version: Version) -> Body:
    from coverset_client.parquet import to_parquet

    beside = {_ID_COLUMN: fields["ids"]} if "ids" in fields else {}
    file = ("rows.parquet", to_parquet(rows, version.columns, beside))
    return form(fields | {"ids": _ID_COLUMN if beside else None}, file=file)


def _extend(whole: Prediction, piece: Prediction, start: int) -> None:
    if whole.audit is not None or piece.audit is not None:
        # The policy may change between two pieces.
        whole.audit = whole.audit or [False] * start
        piece.audit = piece.audit or [False] * len(piece.sets)
    for name, values in whole.per_row().items():
        values += getattr(piece, name)
    whole.warnings += [
        warning for warning in renumbered(piece.warnings, start) if warning not in whole.warnings
    ]
