"""The lines of a text file."""

from collections.abc import Iterator

import numpy as np

_PIECE_BYTES = 2**18
_LF, _CR = b"\n\r"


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
