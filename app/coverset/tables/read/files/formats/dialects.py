"""Rewrites single quotes and columns between spaces as the CSV that Arrow reads, line for line."""

import re
from itertools import islice

from coverset.tables.read.files.grid import TOP_ROWS
from coverset.tables.read.files.numbers import is_number
from coverset.tables.read.files.text import lines_of

_SAMPLE_BYTES = 2**18
_DELIMITER = re.compile(rb"[\t;,|]")
_DOUBLE_QUOTED = rb'"(?:[^"]|"")*+"'
_ANY_QUOTED = re.compile(rb""""[^"]*"|(?<![^ ])'[^']*'""")
_MARGINS = re.compile(rb"(?<![^\r\n]) ++|(?<! ) ++(?![^\r\n])")


def to_plain_csv(data: bytes) -> bytes:
    if b"'" in data[:_SAMPLE_BYTES]:
        data = _with_double_quotes(data)
    lines = _first_lines(data)
    if lines and not _has_delimiter(lines[0]):
        # Where cells hold single spaces, it takes two to end one.
        for gap in (rb"[ \t]+", rb" {2,}"):
            if _cuts_evenly(lines, gap):
                return _with_tabs(data, gap)
    return data


def _first_lines(data: bytes) -> list[bytes]:
    lines = islice(lines_of(data[:_SAMPLE_BYTES], 0), TOP_ROWS)
    filled = [line.strip(b" \r\n") for line in lines if not line.isspace()]
    return filled[:-1] if len(data) > _SAMPLE_BYTES and len(filled) > 1 else filled


def _has_delimiter(line: bytes) -> bool:
    return bool(_DELIMITER.search(_ANY_QUOTED.sub(b"q", line)))


def _with_double_quotes(data: bytes) -> bytes:
    lines = _first_lines(data)
    if not lines:
        return data
    ends = rb"\t;,|" if any(map(_has_delimiter, lines[:3])) else b" "
    start = rb"(?<![^%b\r\n])( ?)" % ends
    # Bounded, or a long line of quotes that never close would take quadratic time.
    cell = re.compile(start + rb"(?:%b|'([^\r\n]{0,4000}?)'(?![^%b\r\n]))" % (_DOUBLE_QUOTED, ends))
    left_open = re.compile(start + b"'")
    quoted = 0
    for line in lines:
        if left_open.search(cell.sub(b"q", line)):
            return data
        quoted += any(match[2] is not None for match in cell.finditer(line))
    return cell.sub(_requote, data) if 2 * quoted >= len(lines) else data


def _requote(cell: re.Match[bytes]) -> bytes:
    if cell[2] is None:
        return cell[0]
    text = cell[2].replace(b"''", b"'").replace(b"\\'", b"'").replace(b'"', b'""')
    return b'%b"%b"' % (cell[1], text)


def _cuts_evenly(lines: list[bytes], gap: bytes) -> bool:
    """Whether the lines are a table, and not one column of phrases."""
    bare = [re.sub(_DOUBLE_QUOTED, b'"', line) for line in lines]
    first, *rest = rows = [re.split(gap, line) for line in bare]
    body = rest or rows
    widths = set(map(len, body))
    if len(first) < 2 or widths not in ({len(first)}, {len(first) + 1}):
        return False
    if any(_DELIMITER.match(cell[-1:]) for row in rows for cell in row):
        return False
    return all(b"  " in line for line in bare[1:] or bare) or any(
        all(cell in (b'"', b"NA") or is_number(cell.decode(errors="replace")) for cell in column)
        for column in zip(*body, strict=True)
    )


def _with_tabs(data: bytes, gap: bytes) -> bytes:
    data = _MARGINS.sub(b"", data)
    if b'"' not in data:
        return re.sub(gap, b"\t", data)
    return re.sub(rb"(%b)|%b" % (_DOUBLE_QUOTED, gap), lambda match: match[1] or b"\t", data)
