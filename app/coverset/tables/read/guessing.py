"""What a column of strings holds: dates, amounts, free text or categories."""

import re
from collections.abc import Sequence

from coverset.tables.read.amounts import is_known_unit, is_missing, is_sign, split_amount, unit_key
from coverset.tables.read.dates import is_date, is_no_date

FEW_LEVELS = 20
# Fewer rows than this cannot show that values never repeat.
ENOUGH_ROWS = 10
_SAMPLED = 500
_WORDS_IN_A_SENTENCE = 5
# Thai, Japanese and Chinese put no spaces between words, which have about two characters.
_WORD = re.compile(r"[\u0e00-\u0e7f]{1,4}|[\u3040-\u30ff\u3400-\u9fff]{1,2}|\S+")


def _some(texts: Sequence[str], counts: Sequence[int]) -> list[tuple[str, int]]:
    step = len(texts) // _SAMPLED + 1
    return list(zip(texts[::step], counts[::step], strict=True))


def are_dates(texts: Sequence[str], counts: Sequence[int]) -> bool:
    """Whether most cells, and most distinct ones, are dates."""
    found = [(is_date(text), n) for text, n in _some(texts, counts) if not is_no_date(text)]
    dated = [n for is_one, n in found if is_one]
    return 2 * len(dated) > len(found) and 2 * sum(dated) > sum(n for _, n in found)


def are_amounts(texts: Sequence[str], counts: Sequence[int]) -> bool:
    """Whether texts are numbers in a dress, such as $12, 4 kg or (3.5), but for a stray few."""
    present = [text for text, _ in _some(texts, counts) if not is_missing(text)]
    split = {text: amount for text in present if (amount := split_amount(text))}
    many = len(split) > FEW_LEVELS
    if not split or len(split) < (0.9 if many else 1) * len(present):
        return False
    units = [amount.unit for amount in split.values() if amount.unit]
    if not units:
        return many and any("(" in text for text in split)
    if all(map(is_sign, units)):
        return True
    if 2 * len(units) <= len(split):
        return False
    if all(map(is_known_unit, units)):
        # Sizes such as 500 ml and 1 l are a few categories.
        return many or any(not amount.digits.isdigit() for amount in split.values())
    # Seats and flats have many letters after their numbers.
    return many and len(set(map(unit_key, units))) <= 2


def words_per_text(texts: Sequence[str]) -> float:
    some = texts[:: len(texts) // _SAMPLED + 1]
    return sum(len(_WORD.findall(text)) for text in some) / max(len(some), 1)


def hardly_repeat(distinct: int, filled: int) -> bool:
    return distinct == filled >= ENOUGH_ROWS or distinct > max(filled / 2, FEW_LEVELS)


def are_free_text(texts: Sequence[str], filled: int) -> bool:
    """`texts` are the distinct ones among so many `filled` cells."""
    words = words_per_text(texts)
    if words >= _WORDS_IN_A_SENTENCE:
        return len(texts) > min(max(filled / 10, 5), FEW_LEVELS)
    return words > 2 and (
        hardly_repeat(len(texts), filled) or len(texts) > max(filled / 10, 5 * FEW_LEVELS)
    )
