"""Rare spellings that are probably slips for a frequent one."""

from collections.abc import Iterator, Mapping

from coverset.tables.spelling import fold

_RAREST = 2
_TIMES_AS_FREQUENT = 15
# Shorter words are often one letter apart and both meant.
_SHORTEST_WORD = 5
_LONGEST = 60


def find_slips(counts: Mapping[str, int]) -> dict[str, str]:
    """Each rare text that differs from a frequent one by case, punctuation or one letter."""
    rare = [text for text, count in counts.items() if 0 < count <= _RAREST]
    frequent = [text for text, count in counts.items() if count >= _TIMES_AS_FREQUENT]
    if not rare:
        return {}
    usual = {key: text for text in sorted(frequent, key=counts.__getitem__) for key in _keys(text)}
    slips = {}
    for text in rare:
        meant = next((usual[key] for key in _keys(text) if key in usual), None)
        if meant is not None and counts[meant] >= _TIMES_AS_FREQUENT * counts[text]:
            slips[text] = meant
    return slips


def _keys(text: str) -> Iterator[str]:
    """Texts that are a slip apart share one. Signs and digits mean something: A+, C#, 1.5."""
    bare = "".join(each for each in fold(text).strip(".,;:!?'\"`* ") if each not in " _")
    if not bare or len(bare) > _LONGEST:
        return
    yield bare
    if sum(map(str.isalpha, bare)) >= _SHORTEST_WORD:
        yield from (bare[:at] + bare[at + 1 :] for at in range(len(bare)) if not bare[at].isdigit())
