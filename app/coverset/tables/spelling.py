"""Which spellings mean the same value."""

import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

import numpy as np

from coverset.arrays import Ints
from coverset.tables.schema import Label, spell

# What exports write for a missing cell, in a column of any kind.
MISSING = frozenset(
    {"", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "#N/A", "<NA>", "\\N"}
)
# A number column can afford more, and in any letter case.
MISSING_NUMBERS = frozenset(
    {text.lower() for text in MISSING} | {"-", "--", "–", "—", "?", ".", "-nan", "n.a.", "missing"}
)
# What people type for a label that they lack.
_DASHES = frozenset({"-", "--", "---", "\u2013", "\u2014"})
_MARKS = _DASHES | {"?", "??", "???", ".", "..", "...", "\u2026"}
_NO_ANSWER = frozenset({"n/a", "n.a.", "n.a", "#n/a", "<na>", "(null)", "(blank)"})

_NUMBER = re.compile(r"[+-]?([0-9]{1,40}([.,][0-9]{0,40})?|\.[0-9]{1,40})([eE][+-]?[0-9]{1,3})?")
_WHOLE = re.compile(r"(-?(?:0|[1-9][0-9]*))\.0")
_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2},[0-9]{3}")
_COUNTRY_CODE = re.compile(r"[A-Z]{2}")
_LONGEST_SYMBOL = 2

Index = dict[Hashable, list[int]]


class BadValue(Exception):
    """The one at position `at` among the values of a column cannot be read."""

    def __init__(self, at: int, problem: str) -> None:
        super().__init__(at, problem)
        self.at = at
        self.problem = problem


@dataclass(slots=True)
class Coded:
    """A column as its distinct values, in order of first appearance, and each row's position
    among them. None is the missing value."""

    values: Sequence[Label | None]
    codes: Ints

    @classmethod
    def of(cls, cells: Sequence[Label | None]) -> "Coded":
        # True == 1 in Python, so a boolean needs a key of its own.
        keys: Sequence[Hashable] = cells
        if bool in set(map(type, cells)):
            keys = [(cell,) if isinstance(cell, bool) else cell for cell in cells]
        distinct = dict(zip(keys, cells, strict=True))
        positions = {key: position for position, key in enumerate(distinct)}
        codes = np.fromiter(map(positions.__getitem__, keys), np.int64, len(cells))
        return cls(list(distinct.values()), codes)

    @classmethod
    def join(cls, pieces: Sequence["Coded"]) -> "Coded":
        merged = cls.of([value for piece in pieces for value in piece.values])
        starts = np.cumsum([0, *(len(piece.values) for piece in pieces[:-1])])
        codes = [merged.codes[p.codes + start] for p, start in zip(pieces, starts, strict=True)]
        return cls(merged.values, np.concatenate(codes))

    def texts(self, clean: Callable[[str], str] = str) -> list[str]:
        """The distinct values as text, which is empty for the missing one."""
        return ["" if value is None else clean(spell(value)) for value in self.values]

    def strings(self) -> list[str]:
        """The distinct values, with an empty string for each that is none."""
        return [value if isinstance(value, str) else "" for value in self.values]

    def counts(self) -> list[int]:
        return list(np.bincount(self.codes, minlength=len(self.values)).tolist())

    def first_row(self, position: int) -> int:
        return int(np.argmax(self.codes == position))


def positions_of(keys: Iterable[Hashable]) -> Index:
    index: Index = {}
    for position, key in enumerate(keys):
        if key is not None:
            index.setdefault(key, []).append(position)
    return index


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip()


def fold(text: str) -> str:
    """Text without its letter case, width and spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def unquoted(text: str) -> str:
    """Older models know the quotes of a file in single quotes as part of its values."""
    return text[1:-1] if len(text) > 2 and text[0] == text[-1] == "'" else text


def category_text(value: Label) -> str:
    """The spelling of a new category, which is the same for JSON's 4.0 or true and a file's."""
    text = tidy(spell(value))
    if text.lower() in ("true", "false"):
        return text.lower()
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else text


def _numeric_value(text: str) -> Decimal | None:
    text = text.strip()
    if not _NUMBER.fullmatch(text) or _THOUSANDS.fullmatch(text):
        return None
    return Decimal(text.replace(",", "."))


def missing_spellings(texts: Iterable[str]) -> frozenset[str]:
    """Those that mean a missing cell in a column of a file that no model knows yet."""
    others = [text for text in texts if text not in MISSING]
    among_codes = bool(others) and all(map(_COUNTRY_CODE.fullmatch, others))
    return MISSING - ({"None", "NA"} if among_codes else {"None"})


def placeholders(texts: Iterable[str], classes: Iterable[str] = ()) -> frozenset[str]:
    """The marks among a file's labels that stand for no label, rather than for a class."""
    found = set(texts)
    absent = {text for text in found if text.lower() in _NO_ANSWER}
    marks = found & _MARKS
    others = found.union(classes) - _MARKS - MISSING - absent
    symbols = {text for text in others if not any(map(str.isalnum, text))}
    if any(text.strip("+-/±") for text in symbols) or (not others and len(marks) > 1):
        # Punctuation is what is being told apart.
        return frozenset(absent)
    # A dash is the opposite of a plus, or of the only other class.
    return frozenset(absent | (marks - _DASHES if symbols or len(others) < 2 else marks))


def usual_spellings(counts: dict[str, int]) -> dict[str, str]:
    """Map each text to the most frequent of those that differ from it by case or spacing.

    Symbols and mixed case can carry meaning (a and A, AaBb and AABB), so there it takes a
    spelling that is rare enough to be a slip.
    """
    first: dict[str, str] = {}
    usual = {}
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        other = first.setdefault(fold(text), text)
        is_slip = counts[text] <= min(2, counts[other] / 5)
        usual[text] = other if other == text or is_slip or _is_plain_word(text) else text
    return usual


def _is_plain_word(text: str) -> bool:
    cases = (text.lower(), text.upper(), text.title(), text.capitalize())
    return len(text) > _LONGEST_SYMBOL and (text in cases or " " in fold(text))


class Vocabulary:
    """Finds a text among known ones: as it is, or by the first looser reading that fits."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = texts
        self.exact = {text: position for position, text in enumerate(texts)}

    @cached_property
    def _readings(self) -> list[tuple[Callable[[str], Hashable], Index]]:
        keys = (tidy, category_text, fold, _numeric_value, unquoted)
        return [(key, index) for key in keys if (index := positions_of(map(key, self.texts)))]

    def find(self, text: str, missing: frozenset[str] = frozenset()) -> int | None:
        """The position of the one text that fits. A spelling in `missing` must be known in its
        own case, so that `NA` is never taken for sodium."""
        if text in self.exact:
            return self.exact[text]
        keeps_case = text.strip() in missing and text.strip() != "None"
        for key, index in self._readings[:1] if keeps_case else self._readings:
            if fitting := index.get(key(text)):
                return fitting[0] if len(fitting) == 1 else None
        return None
