"""Tells a file's format by its content."""

import re

from coverset.errors import InvalidInput, UnsupportedFormat, quote
from coverset.settings import Limits
from coverset.tables.read.files.delimited import DelimitedGrid
from coverset.tables.read.files.excel import ExcelGrid
from coverset.tables.read.files.grid import Grid
from coverset.tables.read.files.json_lines import JsonLinesGrid
from coverset.tables.read.files.parquet import ParquetGrid
from coverset.tables.read.files.text import to_utf8

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_OTHER_FILES = {
    "a pickle": rb"\x80[\x02-\x05]|\([dl]p[01]\n|c[\w.]+\n\w+\n(p0\n|q\x00|\()|[\]}]q\x00",
    "a compressed file": rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf",
    "a NumPy array": rb"\x93NUMPY",
    "a PDF document": rb"%PDF-",
}
_OTHER_TEXTS = {
    "a JSON list": rb'\s*\[\s*([\[{"\]]|-?\d[\d.]*\s*,)',
    "HTML or XML": rb"(?i)\s*<(\?xml|!doctype|html|table)",
}
_CONTROL = bytes([*range(9), *range(14, 26), *range(28, 32)])
_HEAD_BYTES = 4096


def open_grid(
    data: bytes, limits: Limits, filename: str | None, sheet: str | None, encoding: str | None
) -> Grid:
    name = f"The file {quote(filename)}" if filename else "The file"
    if data.startswith(b"PAR1") and not data[4:5].decode("latin-1").isprintable():
        return ParquetGrid(data, limits)
    if data.startswith(_WORKBOOKS):
        return ExcelGrid(data, limits, sheet)
    _refuse_any(_OTHER_FILES, data, name)
    text = to_utf8(data, encoding)
    limits.enforce("max_unpacked_bytes", len(text), "unpacked bytes")
    if not re.search(rb"\S", text):
        raise InvalidInput(f"{name} is empty. Send at least one row.")
    _refuse_any(_OTHER_TEXTS, text, name)
    head = text[:_HEAD_BYTES]
    if len(head.translate(None, _CONTROL)) < 0.97 * len(head):
        raise _unsupported(name, "not text, or text that needs its `encoding` named")
    if re.match(rb'\s*\{\s*["}]', head):
        return JsonLinesGrid(text, limits)
    return DelimitedGrid(text, limits)


def _refuse_any(signatures: dict[str, bytes], data: bytes, name: str) -> None:
    for what, signature in signatures.items():
        if re.match(signature, data[:_HEAD_BYTES]):
            raise _unsupported(name, what)


def _unsupported(name: str, what: str) -> UnsupportedFormat:
    return UnsupportedFormat(
        f"{name} is {what}. Send the rows as CSV, TSV, Excel, Parquet or JSON Lines."
    )
