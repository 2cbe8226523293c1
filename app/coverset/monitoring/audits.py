"""The rows that were picked to be labelled whatever was decided for them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import sqlalchemy as sa

from coverset.arrays import Bools, Ints
from coverset.monitoring import ledger_queries
from coverset.monitoring.served_rows import id_of
from coverset.registry import queries
from coverset.storage.database import Database

CURSOR_PATTERN = r"^[0-9]{1,9}-[0-9]{1,18}$"


@dataclass(frozen=True)
class AuditPage:
    """`next` is the `after` of the following page, and null on the last."""

    ids: list[str]
    next: str | None


def waiting_audits(database: Database, name: str, limit: int, after: str | None) -> AuditPage:
    first_ledger, last_position = map(int, after.split("-")) if after else (-1, -1)
    rows: list[sa.Row[*tuple[Any, ...]]] = []
    with database.read() as connection:
        queries.require_model(connection, name)
        ledgers = sorted(ledger_queries.ledger_numbers(connection, name).values())
        for at, ledger in enumerate(ledgers):
            if ledger >= first_ledger and (room := limit + 1 - len(rows)):
                start = last_position + 1 if ledger == first_ledger else 0
                rows += ledger_queries.waiting_audits(
                    connection, name, ledger, start, ledgers[:at], room
                )
    last = rows[limit - 1] if len(rows) > limit else None
    following = None if last is None else f"{last.ledger}-{last.position}"
    return AuditPage([id_of(row.key) for row in rows[:limit]], following)


class AuditedRows:
    """A ledger's audited rows, labelled or not. Each look reads only those served since."""

    def __init__(self) -> None:
        self.positions: Ints = np.empty(0, np.int64)
        self.decided: Bools = np.empty(0, np.bool_)
        self._read_up_to = 0

    def between(self, first: int, last: int) -> int:
        return int(self.positions.searchsorted(last, "right") - self.positions.searchsorted(first))

    def catch_up(
        self, connection: sa.Connection, ledger: sa.Row[*tuple[Any, ...]], first_kept: int
    ) -> None:
        if ledger.served > self._read_up_to:
            rows = ledger_queries.audited_rows(connection, ledger.number, self._read_up_to)
            if rows:
                positions, decided = zip(*rows, strict=True)
                self.positions = np.append(self.positions, positions)
                self.decided = np.append(self.decided, np.array(decided, np.bool_))
            self._read_up_to = ledger.served
        expired = np.searchsorted(self.positions, first_kept)
        self.positions, self.decided = self.positions[expired:], self.decided[expired:]
