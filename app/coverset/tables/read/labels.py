"""Labels to positions among a model's classes."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from coverset.arrays import Ints
from coverset.errors import InvalidInput, ResultWarning, UnknownLabel, quote, quote_some
from coverset.settings import Limits
from coverset.tables.read.builder import LARGEST
from coverset.tables.read.multi_label import NOT_SERVED, joins_classes, refuse_tag_lists
from coverset.tables.schema import Label, spell
from coverset.tables.source import entries_of, where
from coverset.tables.spelling import (
    MISSING,
    Coded,
    Vocabulary,
    missing_spellings,
    placeholders,
    tidy,
    usual_spellings,
)

NO_LABEL = -1

_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


def match_json_labels(
    labels: Sequence[object], classes: Sequence[Label], limits: Limits, *, new_classes: bool
) -> tuple[Ints, tuple[Label, ...]]:
    """Each label's position, and the classes that the positions refer to."""
    cells = scalars(labels, "labels")
    known = {spell(label): position for position, label in enumerate(classes)}
    exact = {(isinstance(label, bool), label): at for at, label in enumerate(classes)}
    found: list[int] = []
    new: dict[int, Label] = {}
    for at, label in enumerate(cells.values):
        assert label is not None
        position = exact.get((isinstance(label, bool), label), known.get(spell(label)))
        if position is None:
            new[at] = label
        found.append(NO_LABEL if position is None else position)
    return _extend(cells, found, new, classes, limits, new_classes, entries_of("labels"))


def match_file_labels(
    cells: Coded,
    classes: Sequence[Label],
    limits: Limits,
    locate: Callable[[int], str],
    *,
    new_classes: bool,
) -> tuple[Ints, tuple[Label, ...], list[ResultWarning]]:
    """As for JSON, but by spelling. A row without a label gets `NO_LABEL`."""
    texts = cells.texts()
    if new_classes:
        refuse_tag_lists(texts)
        limits.enforce("max_classes", len({tidy(text) for text in texts} - MISSING), "classes")
    vocabulary = Vocabulary([spell(label) for label in classes])
    numbered = bool(classes) and not isinstance(classes[0], str)
    missing = missing_labels(texts, vocabulary.texts, words=new_classes and not numbered)
    found: list[int] = []
    unknown: dict[int, str] = {}
    counts: Counter[str] = Counter()
    for at, (text, count) in enumerate(zip(texts, cells.counts(), strict=True)):
        position = vocabulary.find(text, missing)
        found.append(NO_LABEL if position is None else position)
        if position is None and tidy(text) not in missing:
            unknown[at] = tidy(text)
            counts[unknown[at]] += count
    usual = usual_spellings(counts)
    integers = all(map(_PLAIN_INTEGER.fullmatch, counts)) and not any(
        isinstance(label, str | bool) for label in classes
    )
    new: dict[int, Label] = {
        at: int(text) if integers else usual[text] for at, text in unknown.items()
    }
    labels, extended = _extend(cells, found, new, classes, limits, new_classes, locate)
    merged = sorted(text for text in usual if usual[text] != text)
    if not merged:
        return labels, extended, []
    message = (
        f"The labels {quote_some(merged)} were read as {quote_some([usual[t] for t in merged])}, "
        "from which they differ only by letter case or spacing."
    )
    return labels, extended, [ResultWarning("labels_merged", message)]


def missing_labels(
    texts: Sequence[str], classes: Sequence[str] = (), *, words: bool = True
) -> frozenset[str]:
    """The spellings that mean no label, unless a class has one. With `words`, `None` and `NA`
    may be new classes."""
    tidied = set(map(tidy, texts))
    marks = placeholders(tidied, classes)
    return marks | (missing_spellings(tidied - marks) if words else MISSING)


def scalars(cells: Sequence[object], field: str) -> Coded:
    """A JSON list that must hold only strings, finite numbers and booleans."""
    if not set(map(type, cells)) <= {str, int, bool}:
        for row, cell in enumerate(cells):
            if not isinstance(cell, Label) or (isinstance(cell, float) and not abs(cell) < LARGEST):
                raise InvalidInput(
                    f"{field}[{row}] is {'null' if cell is None else quote(cell)}. "
                    "Send a string, a number or a boolean, or leave the row out.",
                    field=field,
                    row=row,
                )
    return Coded.of(cells)  # type: ignore[arg-type]


def _extend(
    cells: Coded,
    found: list[int],
    new: dict[int, Label],
    classes: Sequence[Label],
    limits: Limits,
    allowed: bool,
    locate: Callable[[int], str],
) -> tuple[Ints, tuple[Label, ...]]:
    """Complete `found`, a class for each distinct cell, with classes for the `new` ones."""
    if new and not allowed:
        at, label = next(iter(new.items()))
        place = locate(cells.first_row(at))
        fix = "Correct it, or refit the model with this class."
        fix = NOT_SERVED if joins_classes(label, classes) else fix
        raise UnknownLabel(
            f"{place}: the label {quote(label)} is not one of the model's "
            f"classes, {quote_some(classes)}. {fix}",
            **where(place),
        )
    refuse_tag_lists(new.values())
    limits.enforce("max_classes", len(classes) + len(set(new.values())), "classes")
    for at, label in new.items():
        other = classes[0] if classes else next(iter(new.values()))
        if _json_type(label) != _json_type(other):
            place = locate(cells.first_row(at))
            raise InvalidInput(
                f"{place}: the label {quote(label)} is a "
                f"{_json_type(label)}, but {quote(other)} is a {_json_type(other)}. "
                "Use one type for all labels.",
                **where(place),
            )
    added = sorted(set(new.values()))
    positions = {label: len(classes) + rank for rank, label in enumerate(added)}
    for at, label in new.items():
        found[at] = positions[label]
    return np.array(found, dtype=np.int64)[cells.codes], (*classes, *added)


def _json_type(label: Label) -> str:
    return {bool: "boolean", str: "string"}.get(type(label), "number")
