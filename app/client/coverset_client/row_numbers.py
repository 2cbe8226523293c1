"""The rows that errors and warnings name, renumbered as the caller has them."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from coverset_client.errors import CoversetError, Location, ResultWarning


def _renumber(
    message: str, at: Location | None, start: int, split: Callable[[str, str, int], list[str]]
) -> tuple[str, Location | None]:
    if not at or "row" not in at:
        return message, at
    # Rows that are in no field went as a file, whose messages count from 1.
    sent = f"{at['field']}[{at['row']}]" if "field" in at else f"row {at['row'] + 1}"
    if sent not in message and "line" in at:
        sent = f"line {at['line']}"
    at = {"field": "rows", **at, "row": start + at["row"]}
    return f"{at['field']}[{at['row']}]".join(split(message, sent, 1)), at


def renumbered(warnings: Iterable[ResultWarning], start: int) -> list[ResultWarning]:
    # A warning names its row after it quotes the caller's values, and an error before.
    return [
        ResultWarning(each.code, *_renumber(each.message, each.location, start, str.rsplit))
        for each in warnings
    ]


@contextmanager
def rows_from(start: int) -> Iterator[None]:
    """For a request whose first row is the caller's row `start`."""
    try:
        yield
    except CoversetError as error:
        detail, error.location = _renumber(error.detail, error.location, start, str.split)
        error.args = (detail,)
        raise
