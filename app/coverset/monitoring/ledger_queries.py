"""Reading what a version has served, and the labels that came for it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa

from coverset.monitoring.served_rows import MEMBER, key_of
from coverset.storage.group_commit import ROWS_AT_ONCE
from coverset.storage.tables import late_labels, ledgers, served, versions

_Row = sa.Row[*tuple[Any, ...]]
_FETCH_ROWS = 20_000
_LABEL_OF_ROW = (late_labels.c.ledger == served.c.ledger) & (
    late_labels.c.position == served.c.position
)
# Spelt as in the index of audited rows, or SQLite would not use it.
_AUDITED = served.c.audited == sa.true()
_IS_DECIDED = sa.func.coalesce(served.c.decision, -1) >= 0
_TOTALS = ("sizes", "expected_sizes", "unseen", "bounded", "decided")


@dataclass(frozen=True)
class Totals:
    """Sums over some rows of a ledger, up to its newest."""

    rows: int = 0
    sizes: int = 0
    expected_sizes: float = 0
    unseen: int = 0
    # The rows that were served under a `max_error`, and those of them that were decided.
    bounded: int = 0
    decided: int = 0


def ledger_of(connection: sa.Connection, uid: str) -> _Row | None:
    return connection.execute(ledgers.select().where(ledgers.c.version == uid)).first()


def ledger_numbers(connection: sa.Connection, model: str | None = None) -> dict[str, int]:
    """By version uid."""
    query = sa.select(versions.c.uid, ledgers.c.number).join(ledgers)
    if model is not None:
        query = query.where(versions.c.model == model)
    return dict(connection.execute(query).all())


def ledgers_of(connection: sa.Connection, model: str) -> Sequence[_Row]:
    """The one that served last comes first."""
    query = ledgers.select().join(versions).where(versions.c.model == model)
    return connection.execute(query.order_by(ledgers.c.served_at.desc())).all()


def start_of_newest(
    connection: sa.Connection, latest_first: Sequence[_Row], n: int, audited: bool = False
) -> float:
    """When the oldest of the n newest labelled rows was served, or 0 if there are fewer."""
    times: list[float] = []
    for ledger in latest_first:
        if len(times) == n and ledger.served_at < times[-1]:
            break
        query = sa.select(late_labels.c.served_at).where(
            late_labels.c.ledger == ledger.number, late_labels.c.audited if audited else sa.true()
        )
        own = connection.scalars(query.order_by(late_labels.c.position.desc()).limit(n))
        times = sorted([*times, *own], reverse=True)[:n]
    return times[-1] if len(times) == n else 0


def totals(connection: sa.Connection, ledger: _Row, start: int = 0) -> Totals:
    """Over the rows that are still kept, from position `start` on."""
    query = sa.select(*served.c[("position", *_TOTALS)]).where(
        served.c.ledger == ledger.number, served.c.position.between(start, ledger.served - 1)
    )
    if (first := connection.execute(query.order_by(served.c.position).limit(1)).first()) is None:
        return Totals()
    sums = {total: getattr(ledger, total) - getattr(first, total) for total in _TOTALS}
    return Totals(ledger.served - first.position, **sums)


def changed_labels(
    connection: sa.Connection, ledger: _Row, after: int, spans: Sequence[slice] = ()
) -> Iterator[Sequence[_Row]]:
    """Pieces of the labels that are newer than a stamp.

    Each of `spans` adds those bytes of the row's cells.
    """
    query = sa.select(
        *late_labels.c["alpha", "label", "position", "served_at", "covered", "size"],
        *late_labels.c["audited", "max_error", "wrong", "decided"],
        sa.func.coalesce(late_labels.c.difficulty, 0),
    ).where(
        late_labels.c.ledger == ledger.number, late_labels.c.stamp.between(after + 1, ledger.stamp)
    )
    if spans:
        query = query.join(served, _LABEL_OF_ROW).add_columns(*map(_part_of_cells, spans))
    return connection.execute(query).partitions(_FETCH_ROWS)


def _part_of_cells(span: slice) -> sa.ColumnElement[bytes]:
    length = () if span.stop is None else (span.stop - span.start,)
    return sa.func.substr(served.c.cells, span.start + 1, *length, type_=sa.LargeBinary)


def answers(connection: sa.Connection, ledger: int, positions: Sequence[int]) -> list[_Row]:
    """Of those of these rows that are still kept: position, alpha, set size, and if decided."""
    size = sa.func.length(served.c.members, type_=sa.Integer) // MEMBER.itemsize
    wanted = served.c.position.in_(sa.bindparam("positions", expanding=True))
    query = sa.select(served.c.position, served.c.alpha, size, _IS_DECIDED).order_by(
        served.c.position
    )
    query = query.where(served.c.ledger == ledger, wanted)
    rows: list[_Row] = []
    for start in range(0, len(positions), ROWS_AT_ONCE):
        some = positions[start : start + ROWS_AT_ONCE]
        rows += connection.execute(query, {"positions": some}).all()
    return rows


def audited_rows(connection: sa.Connection, ledger: int, start: int = 0) -> Sequence[_Row]:
    """From position `start` on: the position of each, and whether it was decided."""
    query = sa.select(served.c.position, _IS_DECIDED).order_by(served.c.position)
    own = served.c.ledger == ledger, served.c.position >= start
    return connection.execute(query.where(*own, _AUDITED)).all()


def waiting_audits(
    connection: sa.Connection, model: str, ledger: int, start: int, others: list[int], limit: int
) -> Sequence[_Row]:
    """Audited rows that a label can reach and has not, unless they wait in `others` too."""
    prefix, twin = key_of(model, ""), served.alias()
    its_label = (late_labels.c.ledger == twin.c.ledger) & (
        late_labels.c.position == twin.c.position
    )
    # Adding zero makes SQLite start from the key.
    elsewhere = sa.exists().where(
        twin.c.key == served.c.key, (twin.c.ledger + 0).in_(others), ~sa.exists().where(its_label)
    )
    query = sa.select(*served.c["ledger", "position", "key"]).where(
        served.c.ledger == ledger,
        served.c.position >= start,
        _AUDITED,
        sa.func.substr(served.c.key, 1, len(prefix), type_=sa.LargeBinary) == prefix,
        ~sa.exists().where(_LABEL_OF_ROW),
        ~elsewhere,
    )
    return connection.execute(query.order_by(served.c.position).limit(limit)).all()


class Moment(NamedTuple):
    """A row's place in the order of serving, over all of a model's versions."""

    served_at: float
    ledger: int = -1
    position: int = -1


class Window(NamedTuple):
    """The rows that were served from one moment to another, or the audited ones among them."""

    first: Moment
    last: Moment
    audited: bool = False

    def within(self, ledger: int) -> sa.ColumnElement[bool]:
        moment = sa.tuple_(*served.c[Moment._fields])
        between = (moment >= tuple(self.first)) & (moment <= tuple(self.last))
        return (served.c.ledger == ledger) & between & (_AUDITED if self.audited else sa.true())


def newest_labelled(
    connection: sa.Connection, ledger: int, window: Window, limit: int
) -> Sequence[_Row]:
    """A `Moment`, then the key, fingerprint, cells, label and result of each."""
    query = (
        sa.select(
            *served.c[(*Moment._fields, "key", "fingerprint", "cells")],
            *late_labels.c["label", "alpha", "covered"],
        )
        .join_from(late_labels, served, _LABEL_OF_ROW)
        .where(late_labels.c.ledger == ledger, window.within(ledger))
    )
    return connection.execute(query.order_by(late_labels.c.position.desc()).limit(limit)).all()


def labelled_positions(connection: sa.Connection, ledger: int, window: Window) -> Sequence[int]:
    query = (
        sa.select(late_labels.c.position)
        .join(served, _LABEL_OF_ROW)
        .where(late_labels.c.ledger == ledger, window.within(ledger))
    )
    return connection.scalars(query.order_by(late_labels.c.position)).all()


def newest_unlabelled(
    connection: sa.Connection, ledger: int, window: Window, limit: int
) -> Sequence[_Row]:
    """A `Moment`, then the key of each."""
    query = sa.select(*served.c[(*Moment._fields, "key")]).where(
        window.within(ledger), ~sa.exists().where(_LABEL_OF_ROW)
    )
    return connection.execute(query.order_by(served.c.position.desc()).limit(limit)).all()


def unlabelled_keys(
    connection: sa.Connection, ledger: int, window: Window, limit: int | None
) -> Sequence[bytes]:
    query = sa.select(served.c.key).where(window.within(ledger), ~sa.exists().where(_LABEL_OF_ROW))
    return connection.scalars(query.limit(limit)).all()
