"""Text in any encoding, as UTF-8."""

import codecs
import re
from email.message import Message
from itertools import islice

from coverset.errors import InvalidInput, quote

_MARKS = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "utf-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "utf-16",
}
# Codecs that no file is saved in. The first two take quadratic time.
_NOT_FOR_FILES = {"punycode", "idna", "unicode-escape", "raw-unicode-escape"}
# What Excel saves plain CSV in, where the script is not Latin.
_OTHER_SCRIPTS = ["cp1251", "cp1253", "cp1255", "cp1256", "cp932", "gb18030", "cp949", "cp950"]
# Letters of Central Europe, which cp1252 lacks or would show as signs within a word.
_CENTRAL = re.compile(rb"[\x8d\x8f\x9d]|[a-z][\xb3\xb9\xbe\xbf][a-z]")
_FOREIGN_CELL = re.compile(rb"[ A-Za-z]{0,40}[\x80-\xff][^,;\t\r\n]{0,200}")
_SAMPLED_CELLS = 300
_PIECE_BYTES = 2**22


def charset_of(content_type: str | None) -> str | None:
    message = Message()
    message["Content-Type"] = content_type or ""
    return message.get_content_charset() or None


def to_utf8(
    data: bytes, encoding: str | None = None, charset: str | None = None
) -> tuple[bytes, str | None]:
    """The text, and its encoding if that was a guess.

    A `charset` counts only where the text is not UTF-8, since many clients send one by habit.
    """
    name = encoding or next((n for marks, n in _MARKS.items() if data.startswith(marks)), None)
    guess = None
    if name is None and charset and charset.startswith(("utf-16", "utf-32")):
        name = charset
    if name is None and not data.startswith(codecs.BOM_UTF8) and not _is_utf8(data):
        # By the web's rule, these names mean Windows' superset.
        name = "cp1252" if charset in ("iso-8859-1", "latin1") else charset
        if name in (None, "utf-8", "utf8", "us-ascii"):
            name = guess = _guess(data)
    return (_recode(data, name) if name else data).removeprefix(codecs.BOM_UTF8), guess


def json_as_utf8(body: bytes, content_type: str) -> bytes:
    """JSON is UTF-8 unless it says otherwise, so nothing is guessed."""
    if "utf-8" in content_type.lower() or not (charset := charset_of(content_type)):
        return body
    text, guess = to_utf8(body, None, charset)
    return body if guess else text


def _is_utf8(data: bytes) -> bool:
    if data.isascii():
        return True
    pieces = (data[at : at + _PIECE_BYTES] for at in range(0, len(data), _PIECE_BYTES))
    try:
        for _ in codecs.iterdecode(pieces, "utf-8"):
            pass
    except UnicodeDecodeError:
        return False
    return True


def _guess(data: bytes) -> str | None:
    from charset_normalizer import from_bytes

    lines = (line for line in re.finditer(rb"[^\r\n]+", data) if not line[0].isascii())
    cells = (cell[0] for line in lines for cell in _FOREIGN_CELL.finditer(line[0]))
    sample = b" ".join(islice(cells, _SAMPLED_CELLS))
    as_utf8 = sample.decode(errors="replace")
    if 2 * as_utf8.count("\ufffd") <= sum(not letter.isascii() for letter in as_utf8):
        # UTF-8 with a flaw, whose other letters any guess would garble.
        return None
    runs = re.findall(rb"[\x80-\xff]+", sample)
    if 2 * sum(len(run) for run in runs if len(run) > 2) < sum(map(len, runs)):
        # Accents among plain letters. The library tells these apart no better than chance.
        return "cp1250" if _CENTRAL.search(sample) else "cp1252"
    best = from_bytes(sample, cp_isolation=_OTHER_SCRIPTS, preemptive_behaviour=False).best()
    return best.encoding if best else None


def _recode(data: bytes, name: str) -> bytes:
    try:
        if codecs.lookup(name).name in _NOT_FOR_FILES:
            raise LookupError(name)
        return data.decode(name).encode()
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
