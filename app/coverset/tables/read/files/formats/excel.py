"""Excel workbooks."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from datetime import datetime, time
from typing import Any

import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from coverset.errors import InvalidInput, UnsupportedFormat, quote, quote_some
from coverset.settings import Limits
from coverset.tables.read.builder import enforce_size
from coverset.tables.read.files.grid import TOP_ROWS, Cells, Grid, cell_text, to_arrow
from coverset.tables.source import Place
from coverset.tables.spelling import fold

_COLUMN = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]{1,8})""")
_ROW = re.compile(rb"""\sr\s*=\s*["'][A-Za-z]*([0-9]{1,12})""")
_STRING = re.compile(rb"<(?:\w{1,16}:)?si[\s/>]")
_STRING_USE = re.compile(rb"""t=["']s["'][^<>]{0,64}>\s*<(?:\w{1,16}:)?v>0*([0-9]+)""")
_DAMAGE = (
    CalamineError,
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    RuntimeError,
    ValueError,
)
_PIECE_BYTES = 2**20
_LONGEST_REFERENCE = 64


class ExcelGrid(Grid):
    def __init__(self, data: bytes, limits: Limits, sheet: str | None) -> None:
        super().__init__()
        try:
            if data.startswith(b"PK"):
                _check_archive(data, limits)
            with CalamineWorkbook.from_filelike(io.BytesIO(data)) as workbook:
                chosen = _choose_sheet(workbook, sheet)
        except BaseException as error:
            # A panic in the reader arrives as a BaseException whose class cannot be imported.
            if not isinstance(error, _DAMAGE) and type(error).__name__ != "PanicException":
                raise
            raise InvalidInput(
                f"The file cannot be read as an Excel workbook ({quote(str(error))}). "
                "Save it again as .xlsx, without a password."
            ) from None
        self._first_row = chosen.start[0] if chosen.start else 0
        enforce_size(limits, max(chosen.height - 1, 0), chosen.width)
        self._rows: list[list[Any]] = chosen.to_python(preserve_errors=True, empty_as_none=True)
        self.top = [[cell_text(_plain(cell)) for cell in row] for row in self._rows[:TOP_ROWS]]

    def columns(self, start: int, header: list[str] | None) -> list[Cells]:
        columns = []
        rows = self._rows[start:]
        for position in range(len(self.top[0]) if self.top else 0):
            values = [row[position] for row in rows]
            if not {CellError, datetime}.isdisjoint(map(type, values)):
                values = list(map(_plain, values))
            cells, pointed = to_arrow(values)
            if pointed:
                self.pointed.add(position)
            columns.append(pa.chunked_array([cells]))
        return columns

    def locate(self, row: int) -> str:
        line = self._first_row + row + 1
        return Place(f"row {line}", line=line)


def _plain(cell: object) -> object:
    if isinstance(cell, CellError):
        return cell.value
    return cell.date() if isinstance(cell, datetime) and cell.time() == time() else cell


def _check_archive(data: bytes, limits: Limits) -> None:
    """Refuse a workbook that would unpack, or spread its cells, past the limits.

    The reader lays out every cell between a sheet's first and last, so one stray cell in a far
    corner would ask for more memory than there is. It also copies a string that is stored once
    into every cell that uses it.
    """
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise UnsupportedFormat("The file holds a zip archive. Unpack it, and send one table.")
        unpacked = sum(member.file_size for member in archive.infolist())
        limits.enforce("max_unpacked_bytes", unpacked, "unpacked bytes")
        shared = b"".join(
            archive.read(member)
            for member in archive.infolist()
            if member.filename.lower().endswith("sharedstrings.xml")
        )
        sizes = {b"%d" % at: len(item) for at, item in enumerate(_STRING.split(shared)[1:])}
        for member in archive.infolist():
            if member.filename.endswith("calcChain.xml"):
                continue
            rows = columns = 0
            for piece in _pieces(archive, member):
                rows = max(rows, *map(int, set(_ROW.findall(piece))), 0)
                columns = max(columns, *map(_column_number, set(_COLUMN.findall(piece))), 0)
                if columns:
                    enforce_size(limits, rows - 1, columns)
                unpacked += sum(sizes.get(at, 0) for at in _STRING_USE.findall(piece))
                limits.enforce("max_unpacked_bytes", unpacked, "unpacked bytes")


def _pieces(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    """Pieces that overlap, so that no cell's reference is cut in two."""
    tail = b""
    with archive.open(member) as part:
        while piece := part.read(_PIECE_BYTES):
            yield tail + piece
            tail = piece[-_LONGEST_REFERENCE:]


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters.upper():
        number = 26 * number + letter - ord("A") + 1
    return number


def _choose_sheet(workbook: CalamineWorkbook, wanted: str | None) -> CalamineSheet:
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if wanted is not None:
        by_number = {str(number): name for number, name in enumerate(names, 1)}
        name = (by_number | {fold(name): name for name in names}).get(fold(wanted))
        if name is None:
            raise InvalidInput(
                f"`sheet` is {quote(wanted)}. Choose one of {quote_some(names)}.", field="sheet"
            )
        return workbook.get_sheet_by_name(name, load_merged_cells=False)
    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    filled: list[str] = []
    table = last = None
    for name in visible:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        if sheet.height:
            filled.append(name)
            last = sheet
        # A single row or column beside a table is a note.
        if sheet.height > 1 and sheet.width > 1:
            if table is not None:
                raise _several_sheets(visible)
            table = sheet
    if table is None and len(filled) > 1:
        raise _several_sheets(filled)
    if last is None:
        raise InvalidInput("The workbook has no rows. Add at least one.")
    return last if table is None else table


def _several_sheets(names: list[str]) -> InvalidInput:
    return InvalidInput(
        f"More than one sheet holds a table. Set `sheet` to one of {quote_some(names)}.",
        field="sheet",
    )
