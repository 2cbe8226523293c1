"""CSV that is safe to open in a spreadsheet."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from coverset.tables.schema import spell

_NUMBER = r"-[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?\Z"
# A spreadsheet may be set to split at semicolons or tabs, so a cell can start after one too.
_CELL_START = rf"\A(?!{_NUMBER})|(?<=[;\t\r\n])"
# Text with apostrophes of its own before a formula gets one more, so that it can be undone.
_FORMULA = r"""(?=(?:["']|[^\S\t\r\n])*+[-=+@\uff1d\uff0b\uff0d\uff20])"""
_FORMULA_START = re.compile(rf"({_CELL_START}){_FORMULA}")
_GUARD = re.compile(rf"(?<![^;\t\r\n])'{_FORMULA}")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')
_PIECE_CELLS = 2**16


def write_csv(columns: Mapping[str, Sequence[Any] | NDArray[Any]]) -> bytes:
    """UTF-8 CSV with a header. None and NaN become empty cells, and text that a spreadsheet
    would run as a formula gets an apostrophe before it."""
    lengths = {len(cells) for cells in columns.values()}
    if len(lengths) > 1:
        raise ValueError("Columns must be of one length.")
    parts = [",".join(map(_escape, columns))]
    step = _PIECE_CELLS // max(len(columns), 1) + 16
    for start in range(0, max(lengths, default=0), step):
        spelt = [_spell_all(cells[start : start + step]) for cells in columns.values()]
        # A blank line would be taken for no row at all.
        parts.append("\r\n".join([",".join(row) or '""' for row in zip(*spelt, strict=True)]))
    return "\r\n".join([*parts, ""]).encode(errors="replace")


def without_guards(texts: list[str]) -> list[str]:
    """A column as it was before `write_csv`, or as it is if `write_csv` cannot have written it."""
    if "'" not in "".join(texts):
        return texts
    bare = [_GUARD.sub("", text) for text in texts]
    return bare if [_FORMULA_START.sub("'", text) for text in bare] == texts else texts


def _spell_all(cells: Sequence[Any] | NDArray[Any]) -> list[str]:
    values = cells.tolist() if isinstance(cells, np.ndarray) else list(cells)
    types = set(map(type, values))
    if types <= {float, bool, type(None)}:
        return orjson.dumps(values)[1:-1].replace(b"null", b"").decode().split(",")
    if types == {int}:
        return list(map(str, values))
    if types != {str}:
        values = ["" if value is None or value != value else spell(value) for value in values]
    escaped = {text: _escape(text) for text in set(values)}
    return list(map(escaped.__getitem__, values))


def _escape(text: str) -> str:
    text = _FORMULA_START.sub("'", text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
