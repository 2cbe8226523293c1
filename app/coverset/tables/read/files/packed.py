"""Compressed files, and archives that hold one table."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa

from coverset.errors import InvalidInput, UnsupportedFormat, quote_some
from coverset.settings import Limits

ZIP = b"PK\x03\x04"
_STREAMS: dict[bytes, tuple[str, Callable[[io.BytesIO], Any]]] = {
    rb"\x1f\x8b": ("gzip", gzip.open),
    rb"BZh\d1AY": ("bzip2", bz2.open),
    rb"\xfd7zXZ": ("xz", lzma.open),
    rb"\x28\xb5\x2f\xfd": ("Zstandard", lambda file: pa.input_stream(file, "zstd")),
}
_DAMAGE = (OSError, EOFError, RuntimeError, ValueError, zlib.error, lzma.LZMAError)
_PIECE_BYTES = 2**22


def unpack(data: bytes, limits: Limits) -> bytes:
    """What is inside, or `data` itself if it is not packed."""
    name = "zip"
    try:
        if data.startswith(ZIP):
            return _only_member(data, limits)
        for signature, (name, opened) in _STREAMS.items():  # noqa: B007
            if re.match(signature, data):
                with opened(io.BytesIO(data)) as file:
                    return _read(file, limits)
    except (*_DAMAGE, zipfile.BadZipFile):
        what = "zip archive or Excel workbook" if name == "zip" else f"{name} file"
        raise InvalidInput(f"The {what} is damaged or has a password. Save it again.") from None
    return data


def _only_member(data: bytes, limits: Limits) -> bytes:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        names = archive.namelist()
        if "xl/workbook.xml" in names:
            return data
        # macOS adds hidden files of its own.
        files = [n for n in names if n[-1:] != "/" and not PurePosixPath(n).name.startswith(".")]
        if len(files) != 1:
            what = "an OpenDocument file" if "mimetype" in names else "a zip archive"
            raise UnsupportedFormat(
                f"The file is {what}, which holds {quote_some(files) or 'nothing'}. "
                "Send one table, as CSV, Excel (.xlsx or .xls), Parquet or JSON Lines."
            )
        member = archive.getinfo(files[0])
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            # The library would unpack the others without a bound.
            raise UnsupportedFormat("The zip archive uses a method other than Deflate. Unpack it.")
        with archive.open(member) as file:
            return _read(file, limits)


def _read(file: Any, limits: Limits) -> bytes:
    unpacked = io.BytesIO()
    while piece := file.read(_PIECE_BYTES):
        limits.enforce("max_unpacked_bytes", unpacked.tell() + len(piece), "unpacked bytes")
        unpacked.write(piece)
    return unpacked.getvalue()
