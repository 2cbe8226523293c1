"""Request bodies that come with a Content-Encoding."""

import asyncio
import zlib
from collections.abc import Callable

from starlette.types import Message, Receive

from coverset.errors import InvalidInput, UnsupportedFormat, quote
from coverset.settings import Limits

_PIECE_BYTES = 2**18
# Takes a gzip or a zlib header.
_EITHER_HEADER = zlib.MAX_WBITS + 32


def inflating(
    receive: Receive, encoding: bytes, limits: Limits, hold: Callable[[int], None]
) -> Receive:
    """`receive`, unpacked a piece at a time. `hold` is told the size of each piece."""
    name = encoding.decode("latin-1").strip().lower()
    if name in ("", "identity"):
        return receive
    if name not in ("gzip", "x-gzip", "deflate"):
        raise UnsupportedFormat(f"The Content-Encoding is {quote(name)}. Use gzip, or none.")
    stream, packed, more, size = zlib.decompressobj(_EITHER_HEADER), b"", True, 0

    async def receive_unpacked() -> Message:
        nonlocal stream, packed, more, size
        if packed:
            # Other requests get their turn.
            await asyncio.sleep(0)
        elif more or stream.eof:
            message = await receive()
            if message["type"] != "http.request":
                return message
            packed, more = message.get("body", b""), message.get("more_body", False)
        if stream.eof and packed:
            stream = zlib.decompressobj(_EITHER_HEADER)
        try:
            piece = stream.decompress(packed, _PIECE_BYTES)
        except zlib.error:
            raise InvalidInput(f"The body is not {name}, as its Content-Encoding says.") from None
        packed = stream.unused_data if stream.eof else stream.unconsumed_tail
        if not (piece or packed or more or stream.eof):
            raise InvalidInput(f"The {name} body is cut short. Send it again.")
        size += len(piece)
        limits.enforce("max_unpacked_bytes", size, "unpacked bytes")
        hold(len(piece))
        unfinished = bool(more or packed or not stream.eof)
        return {"type": "http.request", "body": piece, "more_body": unfinished}

    return receive_unpacked
