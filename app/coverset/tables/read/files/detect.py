"""Tells a file's format by its content."""

import re

from coverset.errors import InvalidInput, ResultWarning, UnsupportedFormat, quote
from coverset.settings import Limits
from coverset.tables.read.encodings import to_utf8
from coverset.tables.read.files.formats.delimited import DelimitedGrid
from coverset.tables.read.files.formats.dialects import to_plain_csv
from coverset.tables.read.files.formats.excel import ExcelGrid
from coverset.tables.read.files.formats.json_lines import JsonLinesGrid
from coverset.tables.read.files.formats.npy import NpyGrid
from coverset.tables.read.files.formats.parquet import ParquetGrid
from coverset.tables.read.files.grid import Grid
from coverset.tables.read.files.packed import ZIP, unpack

_WORKBOOKS = (ZIP, b"\xd0\xcf\x11\xe0")
_OTHER_FILES = {
    "a pickle": rb"\x80[\x02-\x05]|\([dl]p[01]\n|c[\w.]+\n\w+\n(p0\n|q\x00|\()|[\]}]q\x00",
    "compressed twice": rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd",
    "a 7z or RAR archive": rb"7z\xbc\xaf|Rar!\x1a",
    "a tar archive": rb"(?s).{257}ustar[\x00 ][0 ][0\x00]",
    "an SPSS file": rb"\$FL[23]@",
    "a Stata file": rb"<stata_dta>|[\x6e-\x73][\x01\x02]\x01\x00",
    "a SAS file": rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}",
    "an R data file": rb"RD[XA][23]\n|X\n\x00\x00\x00",
    "a MATLAB file": rb"MATLAB \d\.\d MAT-file",
    "an Arrow or Feather file": rb"ARROW1\x00|FEA1\x00|\xff{4}",
    "an Avro or ORC file": rb"Obj\x01|ORC[\x00-\x1f]",
    "an HDF5 file": rb"\x89HDF",
    "an SQLite database": rb"SQLite format 3\x00",
    "an image": rb"\x89PNG|\xff\xd8\xff",
    "a PDF document": rb"%PDF-",
}
_OTHER_TEXTS = {
    "a JSON list": rb'\s*\[\s*([\[{"\]]|-?\d[\d.]*\s*,)',
    "ARFF": rb"(?i)(?:\s++|%[^\r\n]*+)*+@relation\s",
    "a JSON document": rb'\s*\{[ \t]*[\r\n]\s*"',
    "HTML or XML": rb"(?i)\s*<(\?xml|!doctype|html|table)",
}
_CONTROL = bytes([*range(9), *range(14, 26), *range(28, 32)])
_HEAD_BYTES = 4096
# An ARFF file may open with pages of comments.
_SIGNATURE_BYTES = 2**16


def open_grid(
    data: bytes,
    limits: Limits,
    filename: str | None,
    sheet: str | None,
    encoding: str | None,
    charset: str | None,
) -> Grid:
    name = f"The file {quote(filename)}" if filename else "The file"
    data = unpack(data, limits)
    if data.startswith(b"\x93NUMPY"):
        return NpyGrid(data, limits)
    if data.startswith(b"PAR1") and not data[4:5].decode("latin-1").isprintable():
        return ParquetGrid(data, limits)
    if data.startswith(_WORKBOOKS):
        return ExcelGrid(data, limits, sheet)
    _refuse_any(_OTHER_FILES, data, name)
    text, guess = to_utf8(data, encoding, charset)
    limits.enforce("max_unpacked_bytes", len(text), "unpacked bytes")
    if not re.search(rb"\S", text):
        raise InvalidInput(f"{name} is empty. Send at least one row.")
    _refuse_any(_OTHER_TEXTS, text, name)
    head = text[:_HEAD_BYTES]
    if len(head.translate(None, _CONTROL)) < 0.97 * len(head):
        raise _unsupported(name, "not text, or text that needs its `encoding` named")
    is_json = re.match(rb'\s*\{\s*["}]', head)
    grid = JsonLinesGrid(text, limits) if is_json else DelimitedGrid(to_plain_csv(text), limits)
    if guess:
        example = re.search(
            r"\w{0,12}[^\x00-\x7f]\w{0,12}", text[:_SIGNATURE_BYTES].decode(errors="ignore")
        )
        shown = f", as in {quote(example[0])}" if example else ""
        message = f"{name} was read as {guess}{shown}. If that is wrong, name its `encoding`."
        grid.warnings.append(ResultWarning("encoding_guessed", message, {"field": "encoding"}))
    return grid


def _refuse_any(signatures: dict[str, bytes], data: bytes, name: str) -> None:
    for what, signature in signatures.items():
        if re.match(signature, data[:_SIGNATURE_BYTES]):
            raise _unsupported(name, what)


def _unsupported(name: str, what: str) -> UnsupportedFormat:
    return UnsupportedFormat(
        f"{name} is {what}. Send the rows as CSV, TSV, Excel, Parquet or JSON Lines."
    )
