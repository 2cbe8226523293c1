"""The lists that come beside the rows, with one entry for each."""

from collections.abc import Callable, Sequence, Sized
from typing import Any

import numpy as np

from coverset.arrays import Floats
from coverset.errors import InvalidInput
from coverset.tables.read.builder import LARGEST, bad_cell
from coverset.tables.read.labels import scalars
from coverset.tables.schema import spell
from coverset.tables.source import Reading


def check_length(field: str, entries: Sized, rows: int) -> None:
    if len(entries) != rows:
        raise InvalidInput(
            f"`{field}` has {len(entries):,} entries for {rows:,} rows. Send one for each row.",
            field=field,
        )


def listed_weights(weights: Sequence[float], rows: int) -> Floats:
    check_length("weights", weights, rows)
    return np.array(weights, np.float64)


def checked_weights(weights: Floats, column: str, locate: Callable[[int], str]) -> Floats:
    if not (fit := (weights >= 0) & (weights <= LARGEST)).all():
        row = int(np.argmin(fit))
        found = "missing" if np.isnan(weights[row]) else spell(float(weights[row]))
        problem = f"the weight is {found}. Give each row a finite number, 0 or above."
        raise bad_cell(locate(row), column, problem)
    return weights


def attach_side_lists(
    reading: Reading,
    rows: int,
    groups: Sequence[Any] | None,
    ids: Sequence[str] | None,
    u: Sequence[float] | None,
) -> None:
    """Check each list that was sent against the number of `rows`, and put it in `reading`."""
    if groups is not None:
        check_length("groups", groups, rows)
        scalars(groups, "groups")
        reading.groups = [spell(group) for group in groups]
    if ids is not None:
        check_length("ids", ids, rows)
        reading.ids = list(ids)
    if u is not None:
        check_length("u", u, rows)
        for row, draw in enumerate(u):
            if not 0 <= draw <= 1:
                raise InvalidInput(
                    f"u[{row}] is {draw}. Send a number from 0 to 1.", field="u", row=row
                )
        reading.u = np.array(u, dtype=np.float64)
