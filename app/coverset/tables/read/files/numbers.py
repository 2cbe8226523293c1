"""Columns of text to numbers, under either decimal mark."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coverset.arrays import Bools, Floats
from coverset.errors import quote
from coverset.tables.read.amounts import GRAMMARS, OTHER_MARK, SPACERS, Marks, is_missing
from coverset.tables.read.files.grid import Cells, is_text, to_coded
from coverset.tables.spelling import MISSING, MISSING_NUMBERS, BadValue

_PROBE_ROWS = 32


# Whole numbers under one mark, and a thousand times smaller under the other.
_EITHER_WAY = re.compile(r"\s*[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}\s*$")


class AmbiguousNumber(BadValue):
    pass


def is_number(text: str) -> bool:
    text = text.strip()
    return bool(GRAMMARS["."].match(text) or GRAMMARS[","].match(text))


def marks_shown_by(columns: Iterable[Sequence[str]], delimiter: str | None) -> Marks:
    """What a sample of the file's number columns says."""
    shown = set()
    for column in columns:
        joined = "".join(column)
        for mark, other in OTHER_MARK.items():
            if mark in joined and mark not in shown:
                fitting = (text for text in map(str.strip, column) if GRAMMARS[mark].match(text))
                if any(not GRAMMARS[other].match(text) for text in fitting):
                    shown.add(mark)
    if not shown:
        return Marks(None if delimiter == ";" else ".", None)
    if len(shown) > 1:
        return Marks(None, None)
    mark = shown.pop()
    return Marks(None if mark == delimiter else mark, mark)


def parse_numbers(cells: Cells, marks: Marks) -> Floats:
    """Floats, with NaN for a missing cell. Raises `BadValue`."""
    if pa.types.is_dictionary(cells.type):
        coded = to_coded(cells)
        try:
            distinct = pa.chunked_array([pa.array(coded.values, pa.large_string())])
            return parse_numbers(distinct, marks)[coded.codes]
        except BadValue as bad:
            raise type(bad)(coded.first_row(bad.at), bad.problem) from None
    if not is_text(cells):
        return np.asarray(cells.cast(pa.float64(), safe=False).to_numpy())
    numbers = _parse_plain(cells, marks)
    return _parse_any(cells, marks) if numbers is None else numbers


def _cast(cells: Cells) -> Floats | None:
    try:
        # A cast runs on after a failure, and each one is slow.
        if len(cells) > 8 * _PROBE_ROWS:
            cells.slice(0, _PROBE_ROWS).cast(pa.float64())
        return np.asarray(cells.cast(pa.float64()).to_numpy())
    except pa.ArrowInvalid:
        return None


def _blank(cells: Cells, keys: Cells, spellings: frozenset[str]) -> Cells:
    missing = pc.is_in(keys, value_set=pa.array(spellings, keys.type))
    return pc.if_else(missing, pa.scalar(None, cells.type), cells)


def _parse_plain(cells: Cells, marks: Marks) -> Floats | None:
    """The quick way, for columns with one mark and no thousands separators."""
    head = [text or "" for text in cells.slice(0, _PROBE_ROWS).to_pylist()]
    joined = "".join(head)
    mark = marks.fixed or ("," if "," in joined else "." if "." in joined else marks.dotted or ".")
    if mark != (marks.dotted if mark == "." else marks.commaed):
        shown = any(mark in text and not _EITHER_WAY.match(text) for text in head)
        if not shown and _holds(cells, mark):
            return None
    if mark == ",":
        if _holds(cells, "."):
            return None
        cells = pc.replace_substring(cells, ",", ".")
    numbers = _cast(cells) if MISSING.isdisjoint(head) else None
    return _cast(_blank(cells, cells, MISSING)) if numbers is None else numbers


def _holds(cells: Cells, mark: str) -> bool:
    return bool(pc.any(pc.match_substring(cells, mark)).as_py())


def _matches(cells: Cells, pattern: str) -> Bools:
    return np.asarray(pc.match_substring_regex(cells, pattern).fill_null(True).to_numpy())


def _parse_any(cells: Cells, marks: Marks) -> Floats:
    for row, text in enumerate(cells.slice(0, _PROBE_ROWS).to_pylist()):
        if text and not is_number(text) and not is_missing(text):
            raise _not_a_number(row, text)
    lower = pc.utf8_lower(pc.utf8_trim_whitespace(cells))
    texts = _blank(lower, lower, MISSING_NUMBERS)
    fits = {mark: _matches(texts, grammar.pattern) for mark, grammar in GRAMMARS.items()}
    if not (either := fits["."] | fits[","]).all():
        row = int(np.argmin(either))
        raise _not_a_number(row, cells[row].as_py())
    mark = marks.fixed or _choose_mark(texts, fits, marks)
    if not fits[mark].all():
        row = int(np.argmin(fits[mark]))
        problem = f"{quote(cells[row].as_py())} is not a number with the decimal mark {mark!r}"
        why = "" if marks.fixed else ", which other cells of this column use"
        raise AmbiguousNumber(row, f"{problem}{why}. Write all of them in one way.")
    if marks.commaed is None and marks.fixed and not (plain := _matches(texts, "^[^,]*$")).all():
        row = int(np.argmin(plain))
        problem = "is text among cells that are stored as numbers. Store it as a number too."
        raise AmbiguousNumber(row, f"{quote(cells[row].as_py())} {problem}")
    texts = pc.replace_substring_regex(texts, f"[{OTHER_MARK[mark]}{SPACERS}]", "")
    for old, new in ((",", "."), ("\u2212", "-"), ("true", "1"), ("false", "0")):
        texts = pc.replace_substring(texts, old, new)
    return np.asarray(texts.cast(pa.float64()).to_numpy())


def _choose_mark(texts: Cells, fits: dict[str, Bools], marks: Marks) -> str:
    if not (fits["."].all() and fits[","].all()):
        return max(fits, key=lambda mark: int(fits[mark].sum()))
    dotted, commaed = ~_matches(texts, r"^[^.]*$"), ~_matches(texts, r"^[^,]*$")
    if not (dotted | commaed).any():
        return "."
    mark = marks.commaed if commaed.any() else marks.dotted
    if mark is not None:
        return mark
    row = int(np.argmax(commaed if commaed.any() else dotted))
    text = texts[row].as_py()
    sign = "," if "," in text else "."
    whole, fraction = re.sub("[.,]", "", text), text.replace(",", ".")
    raise AmbiguousNumber(
        row,
        f"{quote(text)} could be {quote(fraction)} or {quote(whole)}. Set `decimal` to {sign!r} "
        f"for the first, or to {OTHER_MARK[sign]!r} for the second.",
    )


def _not_a_number(row: int, text: str) -> BadValue:
    return BadValue(row, f"{quote(text)} is not a number. Correct it, or leave the cell empty.")
