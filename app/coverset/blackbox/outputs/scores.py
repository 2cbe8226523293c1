"""Scores by label, of which some may be left out, as a number for each class."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import exp, fsum, inf, log, log1p
from typing import Any

import numpy as np

from coverset.arrays import Bools, Floats
from coverset.blackbox.base import Locator
from coverset.errors import InvalidInput, UnknownLabel, quote, quote_some
from coverset.tables.read.builder import ALL_MASKED, LARGEST
from coverset.tables.schema import Label, spell
from coverset.tables.source import where
from coverset.tables.spelling import Vocabulary

# How far above 1 rounding may take the mass of a row of log-probabilities.
_MOST_MASS = 1.02
# What is left over where rounding has eaten it all.
_LEAST_MASS = 1e-12
# Keeps an unlisted label behind the last listed one, whatever the order of the classes.
_JUST_BELOW = 1e-6
_MINUS_INFINITY = ("-inf", "-infinity")
_FORMS = 'Send a list such as [{"label": "a", "score": 0.7}], or an object such as {"a": 0.7}.'

_Finder = Callable[[str], int | None]


@dataclass(frozen=True)
class Scores:
    # Both of shape (rows, classes). A label that alone was left out does not count as unlisted,
    # as its share is no guess.
    values: Floats
    unlisted: Bools
    # By row: its best token, where that is no class.
    strays: dict[int, str]


def from_one_number(numbers: Floats, *, logits: bool) -> Floats:
    """Two classes' columns, from the second's probability or log-odds."""
    return np.column_stack([np.zeros(len(numbers)) if logits else 1 - numbers, numbers])


@lru_cache(maxsize=64)
def _vocabulary(names: tuple[str, ...]) -> Vocabulary:
    return Vocabulary(names)


def read_scores(
    outputs: Sequence[Any], classes: Sequence[Label], locate: Locator, *, logits: bool
) -> Scores:
    names = tuple(map(spell, classes))
    find = lru_cache(maxsize=2**16)(_vocabulary(names).find)
    values = np.empty((len(outputs), len(names)))
    unlisted, strays = np.zeros(values.shape, np.bool_), {}
    for row, output in enumerate(outputs):
        try:
            if len(names) == 2 and type(output) in (int, float):
                number = np.array([_score(names[1], output, logits)])
                values[row] = from_one_number(number, logits=logits)
                continue
            pairs = [(name, _score(name, score, logits)) for name, score in _pairs(output, names)]
            listed, share = (_logits if logits else _probabilities)(pairs, find, names)
        except (InvalidInput, UnknownLabel) as error:
            place = locate(row)
            raise type(error)(f"{place}: {error}", **where(place)) from None
        positions = list(listed)
        values[row] = share
        values[row, positions] = list(listed.values())
        if len(listed) < len(names) - 1:
            unlisted[row] = True
            unlisted[row, positions] = False
        if logits and find(best := max(pairs, key=lambda pair: pair[1])[0]) is None:
            strays[row] = best
    return Scores(values, unlisted, strays)


def _pairs(output: Any, names: Sequence[str]) -> list[tuple[str, Any]]:
    if type(output) is dict and output:
        if "label" in names or output.keys() != {"label", "score"}:
            return list(output.items())
        output = [output]
    if type(output) is not list or not output:
        raise InvalidInput(f"{quote(output)} holds no scores by label. {_FORMS}")
    pairs = []
    for entry in output:
        fields = entry if type(entry) is dict else {}
        label, score = ("token", "logprob") if "logprob" in fields else ("label", "score")
        if not isinstance(fields.get(label), Label) or score not in fields:
            raise InvalidInput(f"{quote(entry)} is not a label with its score. {_FORMS}")
        pairs.append((spell(fields[label]), fields[score]))
    return pairs


def _score(name: str, score: Any, logits: bool) -> float:
    if logits and type(score) is str and score.lower() in _MINUS_INFINITY:
        return -LARGEST
    if type(score) not in (int, float) or score > LARGEST:
        fix = ' For a label that is ruled out, send "-inf".' if logits else ""
        shown = "null" if score is None else quote(score)
        raise InvalidInput(f"the score of {quote(name)} is {shown}. Send a finite number.{fix}")
    return float(max(score, -LARGEST))


def _probabilities(
    pairs: list[tuple[str, float]], find: _Finder, names: Sequence[str]
) -> tuple[dict[int, float], float]:
    """The listed classes' scores by position, and the score of each of the others."""
    listed: dict[int, float] = {}
    for name, score in pairs:
        if (position := find(name)) is None:
            raise UnknownLabel(
                f"{quote(name)} is not one of the model's classes, {quote_some(names)}. "
                "Register the classes as the model spells them."
            )
        if position in listed:
            raise InvalidInput(f"{quote(name)} is listed twice. List each label once.")
        listed[position] = score
    return listed, max(1 - fsum(listed.values()), 0) / max(len(names) - len(listed), 1)


def _logits(
    pairs: list[tuple[str, float]], find: _Finder, names: Sequence[str]
) -> tuple[dict[int, float], float]:
    """Likewise. Spellings of one class add up, and the mass of other tokens goes to no class."""
    listed: dict[int, float] = {}
    for name, score in pairs:
        if (position := find(name)) is not None:
            low, high = sorted((listed.get(position, -inf), score))
            listed[position] = high + log1p(exp(low - high))
    scores = [score for _, score in pairs if score > -LARGEST]
    n_unlisted = len(names) - len(listed)
    if not n_unlisted:
        if max(listed.values()) <= -LARGEST:
            raise InvalidInput(ALL_MASKED)
        return listed, -LARGEST
    if not scores:
        return listed, -log(n_unlisted)
    if (mass := fsum(exp(min(score, 1)) for score in scores)) <= _MOST_MASS:
        # What is left over may belong to other tokens, and a top k leaves out nothing likelier
        # than its last.
        share = log(max(1 - mass, _LEAST_MASS) / n_unlisted)
        return listed, min(share, min(scores) - _JUST_BELOW)
    if len(scores) == 1:
        raise InvalidInput(
            "one raw logit says nothing of the labels that are left out. Send more of them, or "
            "log-probabilities. With two classes, a number alone is the second's log-odds."
        )
    # Raw logits do not tell what is left over. The last one's mass is shared with the unlisted.
    return listed, min(scores) - log(n_unlisted + 1)
