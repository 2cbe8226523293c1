"""Numbers as people write them: with either decimal mark, a currency or a unit."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from coverset.errors import quote
from coverset.tables.spelling import MISSING_NUMBERS, BadValue

SPACERS = " '\u2019\u00a0\u202f\u2009"
OTHER_MARK = {".": ",", ",": "."}


def _grammar(mark: str) -> str:
    """Numbers with this decimal mark, in a syntax that Python and Arrow share."""
    other = OTHER_MARK[mark]
    grouped = rf"[1-9][0-9]{{0,2}}([{other}{SPACERS}][0-9]{{3}})+"
    lakhs = rf"[1-9][0-9]?([{other}][0-9]{{2}})+[{other}][0-9]{{3}}"
    digits = rf"([0-9]+|{grouped}|{lakhs})([{mark}][0-9]*)?|[{mark}][0-9]+"
    return f"(?i)^([-+\u2212]?(({digits})(e[-+]?[0-9]+)?|inf|infinity)|true|false)$"


GRAMMARS = {mark: re.compile(_grammar(mark)) for mark in OTHER_MARK}

_CODES = "USD|EUR|GBP|JPY|CNY|INR|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|BRL|MXN|ZAR|KRW|SGD|HKD"
_CURRENCY = rf"[A-Z]{{0,2}}[$¢£¥\u20a0-\u20bf]|{_CODES}|kr\.?|zł|Kč|Rs\.?"
_SIGN = re.compile(rf"{_CURRENCY}|[%‰]")
_MEASURE = re.compile(
    r"(?i)[kmμ]?g|[kcmμn]?m[23]?|[mcd]?l|lbs?|oz|ft|in|mi|m?s|sec|min|hr?s?|[kmgt]b|k?wh?|°[cf]?"
    r"|km/h|mph|(second|minute|hour|day|week|month|year)s?"
)
_AMOUNT = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<before>{_CURRENCY}|%|) ?(?P<open>\(?)(?P<late_sign>-?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,'\u2019 ]*[0-9])?(?:[eE][-+]?[0-9]+)?)"
    r" ?(?P<after>(?:[^\W\d_]|[$¢£¥\u20a0-\u20bf%‰°])[^\d\s()]{0,7}[23]?|)(?P<close>\)?)"
)
# How spreadsheets write nothing in a column of money.
_ZERO = re.compile(rf"({_CURRENCY}) ?-|- ?({_CURRENCY})")
_NO_SEPARATORS = {mark: str.maketrans(mark, ".", OTHER_MARK[mark] + SPACERS) for mark in OTHER_MARK}
_LONGEST = 48


class Amount(NamedTuple):
    negative: bool
    digits: str
    unit: str
    unit_first: bool


@dataclass(frozen=True)
class Marks:
    """The decimal mark of a column whose own cells leave it open. None where nothing tells."""

    # For cells like 1.234, and for cells like 1,234.
    dotted: str | None = "."
    commaed: str | None = None
    # Set where the mark is not up to the cells at all.
    fixed: str | None = None

    @classmethod
    def of(cls, mark: str) -> "Marks":
        return cls(mark, mark, mark)


@dataclass(frozen=True)
class Amounts:
    numbers: list[float | None]
    # Empty where no text has one.
    unit: str
    decimal: str | None


def is_missing(text: str) -> bool:
    return text.strip().lower() in MISSING_NUMBERS


def is_sign(unit: str) -> bool:
    """Whether it is a currency or a percent sign, which nothing but a number carries."""
    return bool(_SIGN.fullmatch(unit))


def is_known_unit(unit: str) -> bool:
    return is_sign(unit) or bool(_MEASURE.fullmatch(unit))


def split_amount(text: str) -> Amount | None:
    if len(text) > _LONGEST:
        return None
    text = unicodedata.normalize("NFKC", text).strip().replace("\u2212", "-")
    if zero := _ZERO.fullmatch(text):
        return Amount(False, "0", zero[1] or zero[2], bool(zero[1]))
    bracketed = text.startswith("(") and text.endswith(")")
    match = _AMOUNT.fullmatch(text[1:-1] if bracketed else text)
    if not match or bool(match["open"]) != bool(match["close"]):
        return None
    digits, before, after = match["digits"], match["before"], match["after"]
    if (before and after) or not (GRAMMARS["."].match(digits) or GRAMMARS[","].match(digits)):
        return None
    negative = bracketed or bool(match["open"]) or "-" in (match["sign"], match["late_sign"])
    return Amount(negative, digits, before or after, bool(before))


def has_known_unit(text: str) -> bool:
    amount = split_amount(text)
    return amount is not None and is_known_unit(amount.unit)


def unit_key(unit: str) -> str:
    """`1 day` and `2 Days` have one unit, but `m` and `ms`, or `mW` and `MW`, do not."""
    return unit.lower().removesuffix("s") if len(unit) > 2 else unit.replace("K", "k")


def read_amounts(
    texts: Sequence[str], unit: str | None, decimal: str | None, marks: Marks
) -> Amounts:
    """Numbers that all have `unit` or none, or else any one unit. Raises `BadValue`.

    `decimal` is the mark that the column had before.
    """
    amounts: dict[int, Amount] = {}
    for at, text in enumerate(texts):
        if is_missing(text):
            continue
        if (amount := split_amount(text)) is None:
            raise BadValue(at, f"{quote(text)} is not a number. Correct it, or leave it empty.")
        unit = unit or amount.unit
        if amount.unit and amount.unit != unit and unit_key(amount.unit) != unit_key(unit):
            problem = f"is in {quote(amount.unit)}, and the column is in {quote(unit)}"
            raise BadValue(at, f"{quote(text)} {problem}. Convert it to that unit.")
        amounts[at] = amount
    mark = marks.fixed or _choose_mark(texts, amounts, decimal, marks)
    grammar, table = GRAMMARS[mark or "."], _NO_SEPARATORS[mark or "."]
    numbers: list[float | None] = [None] * len(texts)
    for at, amount in amounts.items():
        if not grammar.match(amount.digits):
            problem = f"is not a number with the decimal mark {mark!r}, which this column has"
            raise BadValue(at, f"{quote(texts[at])} {problem}. Write all of them in one way.")
        number = float(amount.digits.translate(table))
        numbers[at] = -number if amount.negative else number
    return Amounts(numbers, unit or "", mark or decimal)


def _choose_mark(
    texts: Sequence[str], amounts: dict[int, Amount], before: str | None, marks: Marks
) -> str | None:
    marked = {at: each for at, each in amounts.items() if "." in each.digits or "," in each.digits}
    if not marked:
        return None
    fits = {
        mark: sum(bool(grammar.match(each.digits)) for each in marked.values())
        for mark, grammar in GRAMMARS.items()
    }
    if min(fits.values()) < len(marked):
        return max(fits, key=fits.__getitem__)
    at, first = next(iter(marked.items()))
    if "," in first.digits:
        mark = marks.commaed or ("." if first.unit_first else None)
    else:
        # Where the currency comes last, 1.250 is as likely to be over a thousand.
        trailing_money = not first.unit_first and is_sign(first.unit) and first.unit not in "%‰"
        mark = marks.commaed if trailing_money else marks.dotted
    if chosen := before or mark:
        return chosen
    raise BadValue(
        at,
        f"{quote(texts[at])} could have a decimal mark or a thousands separator. "
        "Write a plain number, or for a file set `decimal` to '.' or ','.",
    )
