"""Dates and times, as people and programs spell them, to seconds since 1970."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

from coverset.errors import quote
from coverset.tables.schema import EPOCH, DateOrder
from coverset.tables.spelling import MISSING_NUMBERS, BadValue

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {"sept": 9} | {
    spelt: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelt in (name, name[:3])
}
_NO_DATE = MISSING_NUMBERS | {"nat", "0000-00-00", "0000-00-00 00:00:00"}

_ISO = re.compile(r"\d{4}-\d\d-\d\d|\d{8}(T|$)")
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?,? )?"
_NAME, _DAY, _YEAR = r"(?P<month>[a-z]{3,9})\.?", r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"\d{4}|\d\d"
_TIME = (
    r"(?:(?:t|,? | at )(?P<hour>\d\d?)(?=:| ?[ap]\.?m)(?::(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d(?:[.,]\d+)?))?)? ?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?:z|utc|gmt|[a-z]{1,3}t)? ?(?:[+-]\d\d:?(?:\d\d)?)?)?"
)
# A library's parser fills in what is lacking and swaps day and month, both without a word.
_SPELLINGS = [
    re.compile(_WEEKDAY + date + _TIME, re.ASCII)
    for date in (
        r"(?P<first>\d\d?)(?P<mark>[-/.]) ?(?P<next>\d\d?)(?P=mark) ?"
        # With so few digits, 1.2.10 is a version.
        r"(?P<year>\d{4}|(?:(?<=/)|(?<=\d\d[-.]\d\d[-.]))\d\d)",
        r"(?P<year>\d{4})[-/.年](?P<month>\d\d?|[a-z]{3})[-/.月](?P<day>\d\d?)日?",
        rf"{_DAY}\.?[-/ ]?{_NAME},?[-/ ]?(?P<year>{_YEAR})",
        rf"{_NAME}[-/ ]{_DAY},?[-/ ](?P<year>{_YEAR})",
        r"(?P<year>(?:19|20)\d\d)[-/](?P<month>\d\d)",
        r"(?P<month>\d\d|[a-z]{3,9})[-/ ](?P<year>(?:19|20)\d\d)",
    )
]
_LONGEST = 64
# As C's and Python's own readers have it.
_FIRST_SHORT_YEAR = 69
_ORDER_WORDS = {"day_first": "day before month", "month_first": "month before day"}
WRITE_ISO = "Write dates like 2024-03-31"


class AmbiguousDate(BadValue):
    pass


def is_no_date(text: str) -> bool:
    return text.strip().lower() in _NO_DATE


def readings(text: str) -> tuple[float | None, float | None]:
    """The seconds with the day first, and with the month first. None where that is no date."""
    if _ISO.match(text):
        with suppress(ValueError):
            seconds = (datetime.fromisoformat(text).replace(tzinfo=None) - EPOCH).total_seconds()
            return seconds, seconds
    text = " ".join(text.lower().split()) if len(text) <= _LONGEST else ""
    for spelling in _SPELLINGS:
        if match := spelling.fullmatch(text):
            parts = match.groupdict()
            if "first" in parts:
                first, following = parts["first"], parts["next"]
                return _seconds(parts, following, first), _seconds(parts, first, following)
            either = _seconds(parts, parts["month"], parts.get("day", "1"))
            return either, either
    return None, None


def _seconds(parts: dict[str, str], month: str, day: str) -> float | None:
    year, hour = int(parts["year"]), int(parts["hour"] or 0)
    if len(parts["year"]) == 2:
        year += 1900 if year >= _FIRST_SHORT_YEAR else 2000
    if parts["half"] and hour <= 12:
        hour = hour % 12 + 12 * (parts["half"] == "p")
    try:
        number = _MONTHS.get(month) or int(month)
        moment = datetime(year, number, int(day), hour, int(parts["minute"] or 0))
    except ValueError:
        return None
    return (moment - EPOCH).total_seconds() + float((parts["second"] or "0").replace(",", "."))


def is_date(text: str) -> bool:
    """Whether a text shows by itself that it is a date, which eight digits do not."""
    return not text.strip().isdigit() and readings(text) != (None, None)


def read_dates(
    texts: Sequence[str], order: DateOrder | None, usual: DateOrder | None = None
) -> tuple[list[float | None], DateOrder | None]:
    """Each text's seconds, and the order of day and month. Raises `BadValue`.

    Without an `order` the texts settle it, or else `usual` does.
    """
    both = {at: readings(text) for at, text in enumerate(texts) if not is_no_date(text)}
    open_ones = [at for at, (one, other) in both.items() if one != other]
    if open_ones and order is None:
        day, month = (sum(both[at][way] is not None for at in open_ones) for way in (0, 1))
        if day != month or day < len(open_ones):
            order = "day_first" if day >= month else "month_first"
        elif usual is None and all("." in texts[at][:3] for at in open_ones):
            # No country writes the month first with dots.
            order = "day_first"
    order = order or usual
    seconds: list[float | None] = [None] * len(texts)
    for at, pair in both.items():
        if pair == (None, None):
            raise BadValue(at, f"{quote(texts[at])} is not a date. {WRITE_ISO}, or leave it empty.")
        seconds[at] = pair[order == "month_first"]
        if order and seconds[at] is None:
            problem = f"is not a date with the {_ORDER_WORDS[order]}, as this column has them"
            raise BadValue(at, f"{quote(texts[at])} {problem}. {WRITE_ISO}.")
    if open_ones and order is None:
        problem = f"{quote(texts[open_ones[0]])} could have the day or the month first"
        raise AmbiguousDate(open_ones[0], f"{problem}. {WRITE_ISO}.")
    return seconds, order
