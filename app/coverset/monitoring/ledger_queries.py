"""Reading what a version has served, and the labels that came for it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa

from coverset.monitoring.served_rows import MEMBER
from coverset.storage.group_commit import ROWS_AT_ONCE
from coverset.storage.tables import late_labels, ledgers, served, versions

_Row = sa.Row[*tuple[Any, ...]]
_FETCH_ROWS = 20_000
_LABEL_OF_ROW = (late_labels.c.ledger == served.c.ledger) & (
    late_labels.c.position == served.c.position
)


@dataclass(frozen=True)
class Totals:
    """Sums over some rows of a ledger, up to its newest."""

    rows: int = 0
    sizes: int = 0
    expected_sizes: float = 0
    unseen: int = 0


def ledger_of(connection: sa.Connection, uid: str) -> _Row | None:
    return connection.execute(ledgers.select().where(ledgers.c.version == uid)).first()


def ledger_numbers(connection: sa.Connection, model: str | None = None) -> dict[str, int]:
    """By version uid."""
    query = sa.select(versions.c.uid, ledgers.c.number).join(ledgers)
    if model is not None:
        query = query.where(versions.c.model == model)
    return dict(connection.execute(query).all())


def totals(connection: sa.Connection, ledger: _Row, start: int = 0) -> Totals:
    """Over the rows that are still kept, from position `start` on."""
    query = sa.select(*served.c["position", "sizes", "expected_sizes", "unseen"]).where(
        served.c.ledger == ledger.number, served.c.position.between(start, ledger.served - 1)
    )
    if (first := connection.execute(query.order_by(served.c.position).limit(1)).first()) is None:
        return Totals()
    return Totals(
        ledger.served - first.position,
        ledger.sizes - first.sizes,
        ledger.expected_sizes - first.expected_sizes,
        ledger.unseen - first.unseen,
    )


def changed_labels(
    connection: sa.Connection, ledger: _Row, after: int, spans: Sequence[slice] = ()
) -> Iterator[Sequence[_Row]]:
    """Pieces of (position, served_at, alpha, label, covered), for what is newer than a stamp.

    Each of `spans` adds those bytes of the row's cells.
    """
    query = sa.select(*late_labels.c["position", "served_at", "alpha", "label", "covered"]).where(
        late_labels.c.ledger == ledger.number, late_labels.c.stamp.between(after + 1, ledger.stamp)
    )
    if spans:
        query = query.join(served, _LABEL_OF_ROW).add_columns(*map(_part_of_cells, spans))
    return connection.execute(query).partitions(_FETCH_ROWS)


def _part_of_cells(span: slice) -> sa.ColumnElement[bytes]:
    length = () if span.stop is None else (span.stop - span.start,)
    return sa.func.substr(served.c.cells, span.start + 1, *length, type_=sa.LargeBinary)


def set_sizes(connection: sa.Connection, ledger: int, positions: Sequence[int]) -> list[_Row]:
    """The position, alpha and set size of those of these rows that are still kept."""
    size = sa.func.length(served.c.members, type_=sa.Integer) // MEMBER.itemsize
    wanted = served.c.position.in_(sa.bindparam("positions", expanding=True))
    query = sa.select(served.c.position, served.c.alpha, size).order_by(served.c.position)
    query = query.where(served.c.ledger == ledger, wanted)
    rows: list[_Row] = []
    for start in range(0, len(positions), ROWS_AT_ONCE):
        some = positions[start : start + ROWS_AT_ONCE]
        rows += connection.execute(query, {"positions": some}).all()
    return rows


class Moment(NamedTuple):
    """A row's place in the order of serving, over all of a model's versions."""

    served_at: float
    ledger: int = -1
    position: int = -1


def _between(ledger: int, first: Moment, last: Moment) -> sa.ColumnElement[bool]:
    moment = sa.tuple_(*served.c[Moment._fields])
    return (served.c.ledger == ledger) & (moment >= tuple(first)) & (moment <= tuple(last))


def newest_labelled(
    connection: sa.Connection, ledger: int, first: Moment, last: Moment, limit: int
) -> Sequence[_Row]:
    """A `Moment`, then the key, fingerprint, cells and label of each."""
    query = (
        sa.select(*served.c[(*Moment._fields, "key", "fingerprint", "cells")], late_labels.c.label)
        .join_from(late_labels, served, _LABEL_OF_ROW)
        .where(late_labels.c.ledger == ledger, _between(ledger, first, last))
    )
    return connection.execute(query.order_by(late_labels.c.position.desc()).limit(limit)).all()


def labelled_positions(
    connection: sa.Connection, ledger: int, first: Moment, last: Moment
) -> Sequence[int]:
    query = (
        sa.select(late_labels.c.position)
        .join(served, _LABEL_OF_ROW)
        .where(late_labels.c.ledger == ledger, _between(ledger, first, last))
    )
    return connection.scalars(query.order_by(late_labels.c.position)).all()


def unlabelled_keys(
    connection: sa.Connection, ledger: int, first: Moment, last: Moment, limit: int
) -> Sequence[bytes]:
    query = sa.select(served.c.key).where(
        _between(ledger, first, last), ~sa.exists().where(_LABEL_OF_ROW)
    )
    return connection.scalars(query.limit(limit)).all()
