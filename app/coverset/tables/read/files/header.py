"""Finds the header, and any rule or row of units below it, among a file's first rows."""

import re
from collections.abc import Collection, Sequence

from coverset.errors import InvalidInput, quote_some
from coverset.tables.read.amounts import has_known_unit, is_missing
from coverset.tables.read.binding import name_key
from coverset.tables.read.dates import is_date
from coverset.tables.read.files.numbers import is_number
from coverset.tables.schema import Column

_NAME_ROWS = 30
_MOST_SUBHEADERS = 3
# A rule, or a unit in brackets.
_ORNAMENT = re.compile(r":?[-\u2013\u2014=_][-\u2013\u2014=_+ ]*:?|[(\[]\D.*[)\]]")
_UNIT = re.compile(r"(1/)?[^\d<>~+\-$€£].{0,19}|[$€£]")
_SYMBOL = re.compile(r"[%$€£]|°[CF]?")


def _is_value(cell: str) -> bool:
    """Whether it is a number, an amount or a date, none of which names a column as a rule."""
    return is_number(cell) or has_known_unit(cell) or is_date(cell)


def find_header(
    top: list[list[str]],
    names: Collection[str],
    columns: Sequence[Column],
    known: set[str],
    stated: bool | None,
) -> int | None:
    """The header's row in `top`, or None for a file that has none.

    `names` are those that the caller expects, and `stated` says whether there is a header.
    `known` holds the model's categories and classes, which only a row of data would hold.
    """
    rows = {at: row for at, row in enumerate(top) if any(map(str.strip, row))}
    if stated is False or not rows:
        return None
    named = _by_names(rows, names)
    if named is None:
        named = _by_numerals(rows, names, stated)
    if named is not None:
        return named
    widest = max(map(_filled, rows.values()))
    # A title or a line of details has a cell or two, of which one may be a number.
    numbered = [at for at, row in rows.items() if _has_numbers(row) and _is_wide(row, widest)]
    above = [at for at in rows if not numbered or at < numbered[0]]
    fullest = max(above, key=lambda at: _filled(rows[at]), default=None)
    if fullest is None or 2 * _filled(rows[fullest]) < widest or _has_numbers(rows[fullest]):
        wide = (at for at, row in rows.items() if 2 * _filled(row) > widest)
        return next(wide) if stated else None
    below = [row for at, row in rows.items() if at > fullest]
    if not stated and not known.isdisjoint(map(str.strip, rows[fullest])):
        return None
    if stated or _words_over_numbers(rows[fullest], below):
        return fullest
    first = next(iter(rows))
    if numbered or _recurs(rows[first], below):
        return None
    if not below and any(column.kind == "number" for column in columns):
        return fullest
    raise InvalidInput(
        f"The first row, {quote_some(rows[first])}, could be names or values"
        + (f": it has none of the names {quote_some(list(names))}" if names else "")
        + ". Set `header` to true or false.",
        field="header",
    )


def count_titles(top: list[list[str]]) -> int:
    """How many rows stand above the data in a file that has no header."""
    widest = max(map(_filled, top), default=0)
    count = 0
    for at, row in enumerate(top):
        if _filled(row):
            # A word where numbers belong, with next to nothing beside it, cannot be data.
            if _is_wide(row, widest) or not _words_over_numbers(row[:1], top[at + 1 :]):
                break
            count = at + 1
    return count


def _filled(row: list[str]) -> int:
    return sum(map(bool, map(str.strip, row)))


def _has_numbers(row: list[str]) -> bool:
    return any(map(is_number, row))


def _is_wide(row: list[str], widest: int) -> bool:
    return _filled(row) > 2 or _filled(row) >= widest or any(map(str.strip, row[2:]))


def _by_names(rows: dict[int, list[str]], names: Collection[str]) -> int | None:
    """The row with the most of the expected names. Names that are numbers could be data."""
    words = {name for name in names if not is_number(name)}
    first = next(iter(rows))
    if not words:
        return None
    if words <= set(rows[first]) and _filled(rows[first]) > 1:
        return first
    keys = set(map(name_key, words)) - {""}
    scores = {
        at: (len(keys.intersection(name_key(c) for c in row if not is_number(c))), _filled(row))
        for at, row in list(rows.items())[:_NAME_ROWS]
    }
    best = max(scores, key=scores.__getitem__)
    if not scores[best][0]:
        return None
    # A value may happen to equal a name. Rows of data above it show that it is no header.
    full = max(_filled(rows[best]), 3)
    if any(at < best and _filled(row) >= full and _has_numbers(row) for at, row in rows.items()):
        return None
    # Above numbers in every other cell, a lone match is such a value too.
    lone = scores[best][0] == 1 and len(keys) > 1
    below = [row for at, row in rows.items() if at > best]
    if lone and _has_numbers(rows[best]) and not _words_over_numbers(rows[best], below):
        return None
    return best


def _by_numerals(
    rows: dict[int, list[str]], names: Collection[str], stated: bool | None
) -> int | None:
    """A header of numbers: the classes of a model, or the 0, 1, 2 that pandas writes."""
    widest = max(map(_filled, rows.values()))
    # Any title is passed over.
    at, row = next(
        (at, r) for at, r in rows.items() if _filled(r) > 1 or _has_numbers(r) or widest == 1
    )
    cells = [cell.strip() for cell in row if cell.strip()]
    counting = cells == [str(number) for number in range(len(cells))]
    if not counting and not (names and set(names) <= set(cells) and all(map(is_number, names))):
        return None
    others = [cell.strip() for other, r in rows.items() if other > at for cell in r]
    only_whole = all(cell.lstrip("-").isdigit() or not cell for cell in others)
    could_be_data = len(cells) == 1 or not others or (only_whole and len(cells) <= 4)
    if could_be_data and not stated and row[0].strip():
        raise InvalidInput(
            f"The first row, {quote_some(cells)}, could be names or values. "
            "Set `header` to true or false.",
            field="header",
        )
    return at


def _column(rows: list[list[str]], position: int) -> list[str]:
    return [row[position] for row in rows if position < len(row)]


def _words_over_numbers(row: list[str], below: list[list[str]]) -> bool:
    words = (at for at, cell in enumerate(row) if not _is_value(cell) and not is_missing(cell))
    return any(_are_numbers(_column(below, at)) for at in words)


def _recurs(row: list[str], below: list[list[str]]) -> bool:
    return any(cell.strip() and cell in _column(below, at) for at, cell in enumerate(row))


def find_subheaders(top: list[list[str]], start: int, known: Collection[str]) -> list[int]:
    """The rules and rows of units in `top`, from `start` on."""
    filled = [at for at in range(start, len(top)) if any(map(str.strip, top[at]))]
    found = []
    for rank, at in enumerate(filled[:_MOST_SUBHEADERS]):
        if _has_numbers(top[at]):
            break
        cells = {position: cell for position, cell in enumerate(map(str.strip, top[at])) if cell}
        below = [[cell.strip() for cell in top[other]] for other in filled[rank + 1 :]]
        columns = [(cell, _column(below, position)) for position, cell in cells.items()]
        if not _is_rule(columns, known) and not _holds_units(columns, known):
            break
        found.append(at)
    return found


def _is_rule(columns: list[tuple[str, list[str]]], known: Collection[str]) -> bool:
    if not all(_ORNAMENT.fullmatch(cell) for cell, _ in columns):
        return False
    if len(columns) == 1 and is_missing(columns[0][0]):
        return False
    # Where no column holds numbers, dashes may be values, as in a table of + and -.
    return any(_are_numbers(below) for _, below in columns) or not any(
        cell in known or any(map(_ORNAMENT.fullmatch, below)) for cell, below in columns
    )


def _holds_units(columns: list[tuple[str, list[str]]], known: Collection[str]) -> bool:
    words = [(cell, below) for cell, below in columns if not is_missing(cell)]
    if any(cell in known or cell in below for cell, below in words):
        return False
    if len(words) == 1 and _SYMBOL.fullmatch(words[0][0]):
        return _are_numbers(words[0][1])
    # One word among numbers may be a slip in a row of data.
    return sum(bool(_UNIT.fullmatch(cell)) and _are_numbers(below) for cell, below in words) > 1


def _are_numbers(cells: list[str]) -> bool:
    present = [cell for cell in cells if not is_missing(cell)]
    return 2 * sum(map(_is_value, present)) > len(present)
