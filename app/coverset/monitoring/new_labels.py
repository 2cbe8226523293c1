"""The labels for `live`'s answers that a policy has yet to take."""

from collections.abc import Sequence
from typing import Any, Literal

import sqlalchemy as sa

from coverset.monitoring.ledger_queries import Moment
from coverset.monitoring.served_rows import lock_model
from coverset.storage.tables import late_labels, ledgers, served, versions

_Row = sa.Row[*tuple[Any, ...]]
# A ledger's column that holds the last stamp that was taken.
Cursor = Literal["counted", "checked"]


def behind(connection: sa.Connection, model: str, cursor: Cursor) -> Sequence[_Row]:
    """The ledgers with new labels. The one that served last comes first."""
    query = ledgers.select().join(versions).where(versions.c.model == model)
    query = query.where(ledgers.c.stamp > ledgers.c[cursor])
    return connection.execute(query.order_by(ledgers.c.served_at.desc())).all()


def stamps(connection: sa.Connection, model: str) -> int:
    """It rises whenever the model gets labels."""
    query = sa.select(sa.func.sum(ledgers.c.stamp)).join_from(ledgers, versions)
    return int(connection.scalar(query.where(versions.c.model == model)) or 0)


def _new(ledger: _Row, cursor: Cursor, *columns: Any) -> sa.Select[*tuple[Any, ...]]:
    # Adding zero makes SQLite start from the stamps.
    its_row = (served.c.ledger == late_labels.c.ledger) & (
        served.c.position == late_labels.c.position + 0
    )
    return (
        sa.select(*columns)
        .join_from(late_labels, served, its_row)
        .where(late_labels.c.ledger == ledger.number, ~served.c.pinned)
        .where(late_labels.c.stamp.between(getattr(ledger, cursor) + 1, ledger.stamp))
    )


def at_least(connection: sa.Connection, model: str, cursor: Cursor, n: int) -> bool:
    keys: set[bytes] = set()
    for ledger in behind(connection, model, cursor):
        keys.update(connection.scalars(_new(ledger, cursor, served.c.key).limit(n)))
        if len(keys) >= n:
            return True
    return False


def uncounted(connection: sa.Connection, own: Sequence[_Row], limit: int) -> list[_Row]:
    """The newest ones of these ledgers in the order of serving, each id once."""
    columns = (
        *served.c[(*Moment._fields, "key", "cells", "padded", "audited")],
        *late_labels.c["label", "alpha", "covered"],
    )
    rows: dict[bytes, _Row] = {}
    for ledger in own:
        query = _new(ledger, "counted", *columns).order_by(late_labels.c.stamp.desc())
        for row in connection.execute(query.limit(limit - len(rows))):
            rows.setdefault(row.key, row)
    return sorted(rows.values(), key=lambda row: row[:3])


def take(connection: sa.Connection, model: str, cursor: Cursor, own: Sequence[_Row]) -> None:
    """Up to where these ledgers stood when they were read."""
    lock_model(connection, model)
    for ledger in own:
        this = (ledgers.c.number == ledger.number) & (ledgers.c[cursor] < ledger.stamp)
        connection.execute(ledgers.update().where(this).values({cursor: ledger.stamp}))
