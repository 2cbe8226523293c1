"""Rules and rows of units, which stand between a header and its data."""

import re
from collections.abc import Collection

from coverset.tables.read.files.numbers import is_missing, is_number

_MOST_ROWS = 3
# A rule, or a unit in brackets.
_ORNAMENT = re.compile(r":?[-\u2013\u2014=_][-\u2013\u2014=_+ ]*:?|[(\[]\D.*[)\]]")
_UNIT = re.compile(r"(1/)?[^\d<>~+\-$€£].{0,19}|[$€£]")
_SYMBOL = re.compile(r"[%$€£]|°[CF]?")


def find_subheaders(top: list[list[str]], start: int, known: Collection[str]) -> list[int]:
    """Such rows of `top` from `start` on. `known` holds the model's categories and classes."""
    filled = [at for at in range(start, len(top)) if any(map(str.strip, top[at]))]
    found = []
    for rank, at in enumerate(filled[:_MOST_ROWS]):
        if any(map(is_number, top[at])):
            break
        cells = {position: cell for position, cell in enumerate(map(str.strip, top[at])) if cell}
        below = [[cell.strip() for cell in top[other]] for other in filled[rank + 1 :]]
        columns = [(cell, [row[p] for row in below if p < len(row)]) for p, cell in cells.items()]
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
    return 2 * sum(map(is_number, present)) > len(present)
