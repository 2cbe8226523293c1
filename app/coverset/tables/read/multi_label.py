"""Labels that are really lists of tags, such as `a|b`."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from coverset.errors import InvalidInput, quote
from coverset.tables.schema import Label, spell

NOT_SERVED = (
    "Multi-label classification is not served: each row has exactly one true label. "
    "Make a two-class model for each tag."
)

_SEPARATORS = "|;,+"
# Fewer combinations than this can be learnt as classes of their own.
_MANY_CLASSES = 50


def _tags(label: Label, separator: str) -> list[str]:
    return [tag.strip(" '\"[]") for tag in spell(label).split(separator)]


def joins_classes(label: Label, classes: Sequence[Label]) -> bool:
    known = set(map(spell, classes))
    splits = (_tags(label, separator) for separator in _SEPARATORS)
    return any(len(tags) > 1 and known.issuperset(tags) for tags in splits)


def refuse_tag_lists(labels: Collection[Label]) -> None:
    """`labels` are distinct. Paths such as `tools|saws` pass, as each word keeps its place."""
    if len(labels) < _MANY_CLASSES:
        return
    for separator in _SEPARATORS:
        joined = [label for label in labels if separator in spell(label)]
        if 2 * len(joined) < len(labels):
            continue
        places = defaultdict(set)
        for label in labels:
            for place, tag in enumerate(_tags(label, separator)):
                places[tag].add(place)
        moving = sum(len(each) > 1 for each in places.values())
        if 2 * len(places) <= len(labels) and 2 * moving > len(places):
            raise InvalidInput(
                f"Labels such as {quote(joined[0])} combine {len(places):,} tags into "
                f"{len(labels):,} classes. {NOT_SERVED}"
            )
