"""Request bodies to Python objects, large ones a piece at a time."""

import re
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from coverset.arrays import Ints, kernel
from coverset.errors import InvalidInput, TooLarge
from coverset.settings import Limits

LARGE_BODY_BYTES = 2**21
_PIECE_BYTES = 2**18
_ROW_FIELDS = ("rows", "records")
# With those, the fields that hold rows in other servers' protocols.
_CHECKED_AS_READ = (*_ROW_FIELDS, "inputs", "instances", "dataframe_split", "dataframe_records")
_CONTAINERS = frozenset({list, dict})
# Python writes a masked logit so. The number is as long, and too low for anything but a logit.
_STRING_OR_MASK = re.compile(rb'("(?:[^"\\]|\\.)*+"?)|-Infinity', re.DOTALL)
_LOWEST = b"-1.79e308"

_QUOTE, _BACKSLASH, _COMMA, _OPEN_LIST, _CLOSE_LIST, _OPEN_OBJECT, _CLOSE_OBJECT = b'"\\,[]{}'


@dataclass(frozen=True)
class LazyRows:
    """A long JSON list that is still text. Bad JSON in it shows when its piece is decoded."""

    body: bytes
    # For each bracket or comma that borders a piece: its offset, and the items before it.
    cuts: Ints
    limits: Limits

    def __len__(self) -> int:
        return int(self.cuts[-1, 1])

    def pieces(self) -> Iterator[list[Any]]:
        cuts = self.cuts.tolist()
        for (start, before), (stop, after) in pairwise(cuts):
            text = b"".join((b"[", memoryview(self.body)[start + 1 : stop], b"]"))
            items: list[Any] = _parse(text, self.limits, start)
            if len(items) != after - before and len(cuts) > 2:
                raise InvalidInput(f"The body is not valid JSON: a stray comma near byte {stop:,}.")
            yield items


def decode_body(body: bytes, limits: Limits) -> dict[str, Any]:
    """Decode a JSON object. In a large one, `rows` or `records` is a `LazyRows`."""
    if len(body) > LARGE_BODY_BYTES:
        return _decode_large(body, limits)
    fields = _parse_object(body, limits)
    for name, value in fields.items():
        # Cells are checked as they are read, which spares a pass over them.
        if type(value) in _CONTAINERS and name not in _CHECKED_AS_READ:
            enforce_nesting(value, 1, limits)
    return fields


def enforce_nesting(value: object, depth: int, limits: Limits) -> None:
    """Refuse a value that nests too deeply, given the `depth` of what holds it."""
    level: list[Any] = [value]
    while not _CONTAINERS.isdisjoint(map(type, level)):
        depth += 1
        if depth > limits.max_nesting:
            raise _too_deep(limits)
        inner = (i.values() if type(i) is dict else i for i in level if type(i) in _CONTAINERS)
        level = list(chain.from_iterable(inner))


def without_minus_infinity(text: bytes) -> bytes:
    if b"-Infinity" not in text:
        return text
    return _STRING_OR_MASK.sub(lambda found: found[1] or _LOWEST, text)


def _too_deep(limits: Limits) -> TooLarge:
    return TooLarge(f"The JSON is nested too deeply. {limits.describe('max_nesting')}")


def _parse(text: bytes, limits: Limits, offset: int | None = 0) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        if "depth limit" in error.msg:
            raise _too_deep(limits) from None
        if "memory" in error.msg.lower():
            raise MemoryError from None
        if (plain := without_minus_infinity(text)) != text:
            return _parse(plain, limits, offset)
        place = "" if offset is None else f" near character {offset + error.pos + 1:,}"
        near = error.doc[max(error.pos - 1, 0) : error.pos + 3]
        odd_number = "infinity" in error.msg or "NaN" in near or "Inf" in near
        fix = " Numbers must be finite; send null for a missing value." if odd_number else ""
        raise InvalidInput(f"The body is not valid JSON{place}: {error.msg}.{fix}") from None


def _parse_object(text: bytes, limits: Limits, offset: int | None = 0) -> dict[str, Any]:
    fields = _parse(text, limits, offset)
    if type(fields) is not dict:
        raise InvalidInput('The body must be a JSON object, such as {"rows": [[1.5, 2.0]]}.')
    return fields


def _decode_large(body: bytes, limits: Limits) -> dict[str, Any]:
    marks, depth, commas = _scan(np.frombuffer(body, np.uint8), _PIECE_BYTES)
    if depth > limits.max_nesting:
        raise _too_deep(limits)
    # Beside its cells, a row may have a label, a group, an id and a u.
    if commas > limits.max_cells + 4 * limits.max_rows + limits.max_columns:
        limits.enforce("max_cells", commas, "values")

    # Each long list gives way to a token that no sender can know, so the rest is quick to parse.
    lists: dict[str, Ints] = {}
    rest, done = [], 0
    for cuts in np.split(marks, np.flatnonzero(marks[:, 1] == 0))[1:]:
        token = secrets.token_hex()
        lists[token] = cuts
        rest += [body[done : cuts[0, 0]], orjson.dumps(token)]
        done = cuts[-1, 0] + 1
    fields = _parse_object(b"".join([*rest, body[done:]]), limits, None if lists else 0)
    for name, value in fields.items():
        if isinstance(value, str) and value in lists:
            rows = fields[name] = LazyRows(body, lists[value][:, :2], limits)
            if name in _ROW_FIELDS:
                limits.enforce("max_rows", len(rows), "rows")
                limits.enforce("max_columns", int(lists[value][-1, 2]), "columns")
            else:
                fields[name] = list(chain.from_iterable(rows.pieces()))
    return fields


@kernel
def _scan(body: NDArray[np.uint8], piece: int) -> tuple[Ints, int, int]:
    """Find where the long lists in the outer object can be cut.

    Returns the cuts, the greatest depth and the number of commas. A cut is its offset, the items
    before it in its list, and the most values in any one of those items.
    """
    marks = np.empty((3 * (len(body) // piece) + 3, 3), np.int64)
    kept = used = depth = deepest = commas = items = widest = commas_before = last_cut = at = 0
    in_list = False
    while at < len(body):
        byte = body[at]
        if _COMMA < byte < _OPEN_LIST:
            at += 1
            continue
        ends_item = False
        if byte == _COMMA:
            commas += 1
            ends_item = depth == 2
        elif byte == _QUOTE:
            at += 1
            while at < len(body) and body[at] != _QUOTE:
                at += 2 if body[at] == _BACKSLASH else 1
        elif byte in (_OPEN_LIST, _OPEN_OBJECT):
            depth += 1
            deepest = max(deepest, depth)
            if depth == 2:
                in_list = byte == _OPEN_LIST
                items, widest, commas_before, last_cut = 0, 0, commas, at
                marks[kept, 0], marks[kept, 1], marks[kept, 2] = at, 0, 0
                used = kept + 1
        elif byte in (_CLOSE_LIST, _CLOSE_OBJECT):
            ends_item = depth == 2 and byte == _CLOSE_LIST
            depth -= 1
        if ends_item and in_list:
            closes = byte == _CLOSE_LIST
            items += 1
            widest = max(widest, commas - commas_before + closes)
            commas_before = commas
            if at - (marks[kept, 0] if closes else last_cut) >= piece:
                marks[used, 0], marks[used, 1], marks[used, 2] = at, items, widest
                used, last_cut = used + 1, at
                if closes:
                    kept = used
        at += 1
    return marks[:kept], deepest, commas
