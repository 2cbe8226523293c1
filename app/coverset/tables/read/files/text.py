"""Text files as UTF-8 bytes, and their lines."""

import codecs
from collections.abc import Iterator

import numpy as np

from coverset.errors import InvalidInput, quote

UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)

_PIECE_BYTES = 2**18
_LF, _CR = b"\n\r"
# Codecs that no file is saved in. The first two take quadratic time.
_NOT_FOR_FILES = {"punycode", "idna", "unicode-escape", "raw-unicode-escape"}


def to_utf8(data: bytes, encoding: str | None) -> bytes:
    if encoding is None and not data.startswith(UTF16_MARKS):
        return data.removeprefix(codecs.BOM_UTF8)
    name = encoding or "utf-16"
    try:
        if codecs.lookup(name).name in _NOT_FOR_FILES:
            raise LookupError(name)
        return data.decode(name).encode().removeprefix(codecs.BOM_UTF8)
    except UnicodeError:
        raise InvalidInput(
            f"The file is not {quote(name)} text. Save it as UTF-8, or name its `encoding`.",
            field="encoding",
        ) from None
    except (LookupError, ValueError):
        raise InvalidInput(
            f"`encoding` is {quote(name)}. Name a text encoding, such as cp1252 or shift_jis.",
            field="encoding",
        ) from None


def lines_of(data: bytes, offset: int) -> Iterator[bytes]:
    """Lines with their ends, of whichever kind."""
    size = _PIECE_BYTES
    while offset < len(data):
        lines = data[offset : offset + size].splitlines(keepends=True)
        if offset + size < len(data):
            lines.pop()
        if not lines:
            size *= 4
        offset += sum(map(len, lines))
        yield from lines


def count_lines(data: bytes, offset: int) -> int:
    """The number of lines from `offset` on."""
    if offset >= len(data):
        return 0
    text = np.frombuffer(data, np.uint8, offset=offset)
    count = int(text[-1] not in (_LF, _CR))
    for start in range(0, len(text), _PIECE_BYTES):
        stop = start + _PIECE_BYTES
        count += int(np.count_nonzero(text[start:stop] == _LF))
        if data.find(b"\r", offset + start, offset + stop) >= 0:
            after = np.flatnonzero(text[start:stop] == _CR) + (start + 1)
            count += int(np.count_nonzero(text.take(after, mode="clip") != _LF))
    return count
