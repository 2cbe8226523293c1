"""Signs that a column cannot help a model."""

import re
from collections.abc import Sequence

import numpy as np

from coverset.arrays import Floats
from coverset.tables.schema import Column
from coverset.tables.spelling import Coded

COUNTER = "a row counter"
_ID_NAME = re.compile(r"(^|[\W_])(?i:id|uuid|index)$|[a-z](Id|ID)$|^(?i:id)[\W_]")
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d"
    r"|\d\d?[ -][^\W\d]{3,9}[ -]\d{2,4}|[^\W\d]{3,9} \d\d?, \d{4})([ T]\d.*)?"
)
_AMOUNT = re.compile(r"-?(?P<before>[($€£¥₹] ?|)-?\d[\d,]*(\.\d+)?(?P<after> ?[^\d\s]{1,6}|)")
# Fewer rows than this cannot show that values never repeat.
_ENOUGH_ROWS = 10
FEW_LEVELS = 20
_WORDS_IN_A_SENTENCE = 5


def are_amounts(texts: Sequence[str]) -> bool:
    """Whether texts are many numbers in one dress: 4 kg, $12, (3.5), or a quoted 1.5."""
    if len(texts) <= FEW_LEVELS:
        return False
    dresses = set()
    for text in texts:
        amount = _AMOUNT.fullmatch(text)
        if not amount:
            return False
        dresses.add((amount["before"], amount["after"]))
    if dresses == {("", "")}:
        # Bare digits are codes.
        return any("." in text for text in texts)
    return len(dresses) <= 2


def why_useless(column: Column, cells: Floats | Coded) -> str | None:
    if isinstance(cells, Coded):
        return _why_useless_strings(column, cells)
    present = cells[~np.isnan(cells)]
    if not len(present):
        return "empty"
    if len(present) < len(cells):
        return _why_sparse(len(present), len(cells))
    if present.min() == present.max():
        return "constant"
    if len(cells) < _ENOUGH_ROWS or not np.array_equal(cells, np.floor(cells)):
        return None
    steps = np.mean(cells[1:] == cells[:-1] + 1)
    named_as_id = _ID_NAME.search(column.name)
    if steps < 0.9 and not named_as_id:
        return None
    distinct = len(np.unique(cells))
    if named_as_id and distinct > max(len(cells) / 2, _ENOUGH_ROWS - 1) and steps < 1:
        # An index of 0 to 100 is a measurement, but one that never repeats is a key.
        is_index = column.name.lower().endswith("index")
        return "an id" if distinct == len(cells) or not is_index else None
    restarting = steps >= 0.9 and distinct > max(len(cells) / 3, 3 * FEW_LEVELS)
    return COUNTER if steps == 1 or restarting else None


def _why_useless_strings(column: Column, cells: Coded) -> str | None:
    texts = [str(category) for category in column.categories]
    counts = zip(cells.values, cells.counts(), strict=True)
    filled = sum(count for value, count in counts if value is not None)
    if not filled:
        return "empty"
    if len(texts) == 1:
        return "constant" if filled == len(cells.codes) else _why_sparse(filled, len(cells.codes))
    if all(map(_DATE.fullmatch, texts)):
        return "dates"
    words = sum(len(text.split()) for text in texts) / len(texts)
    if words >= _WORDS_IN_A_SENTENCE and len(texts) > max(filled / 10, 5):
        return "free text"
    if len(texts) == filled >= _ENOUGH_ROWS or len(texts) > max(filled / 2, FEW_LEVELS):
        return "free text" if words > 2 else "an id"
    return None


def _why_sparse(filled: int, rows: int) -> str | None:
    return "empty but for one cell" if filled == 1 and rows >= _ENOUGH_ROWS else None
