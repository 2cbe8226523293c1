"""Remembering what a request made, so that its retry makes nothing more."""

from dataclasses import dataclass

import sqlalchemy as sa

from coverset.errors import InvalidInput, quote
from coverset.storage.tables import receipts


@dataclass(frozen=True)
class Receipt:
    """A request's key, which is private to its model, and a hash of its contents."""

    model: str
    key: str
    fingerprint: str
    # A manifest keeps its key when its contents change.
    reusable: bool = False

    @property
    def _row(self) -> sa.ColumnElement[bool]:
        return (receipts.c.model == self.model) & (receipts.c.key == self.key)

    def outcome(self, connection: sa.Connection) -> str | None:
        """The version number or job id that this request made before."""
        row = connection.execute(receipts.select().where(self._row)).first()
        if row and row.fingerprint == self.fingerprint:
            return str(row.outcome)
        if row and not self.reusable:
            raise InvalidInput(
                f"Idempotency-Key {quote(self.key)} was used for another request. Send a new key."
            )
        return None

    def keep(self, connection: sa.Connection, outcome: str) -> None:
        self.forget(connection)
        connection.execute(
            receipts.insert().values(
                model=self.model, key=self.key, fingerprint=self.fingerprint, outcome=outcome
            )
        )

    def forget(self, connection: sa.Connection) -> bool:
        """Whether anything was kept under its key."""
        return bool(connection.execute(receipts.delete().where(self._row)).rowcount)
