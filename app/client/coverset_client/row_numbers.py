"""Rows in the server's messages, renumbered as the caller has them."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from coverset_client.errors import CoversetError, ResultWarning

# Only where the server puts a place, so that the caller's own quoted values stay as they are.
_PLACE = re.compile(
    r"(?:^|(?<=`)|(?<=first at )|(?<=first on )|(?<=, but ))"
    r"(?:(?P<list>rows|records|ids|u)\[(?P<index>\d+)\]|row (?P<line>\d+))"
)


def _renumber(message: str, start: int) -> str:
    def place(match: re.Match[str]) -> str:
        index = int(match["index"]) if match["list"] else int(match["line"]) - 1
        return f"{match['list'] or 'rows'}[{start + index}]"

    return _PLACE.sub(place, message)


def renumbered(warnings: Iterable[ResultWarning], start: int) -> list[ResultWarning]:
    return [ResultWarning(warning.code, _renumber(warning.message, start)) for warning in warnings]


@contextmanager
def rows_from(start: int) -> Iterator[None]:
    """For a request whose first row is the caller's row `start`."""
    try:
        yield
    except CoversetError as error:
        error.args = (_renumber(error.detail, start),)
        raise
