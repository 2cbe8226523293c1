"""Transactions on SQLite or PostgreSQL."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from filelock import FileLock
from sqlalchemy.dialects import postgresql, sqlite

from coverset.errors import Unavailable

_WAIT_SECONDS = 5
_WRITE_LOCK = int.from_bytes(b"coverset")


def _sqlite_engine(url: sa.URL) -> sa.Engine:
    # We begin transactions ourselves: the driver's own cannot take the write lock up front.
    arguments = {"timeout": _WAIT_SECONDS, "isolation_level": None}
    engine = sa.create_engine(url, connect_args=arguments, max_overflow=-1, hide_parameters=True)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: Any) -> None:
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _postgres_engine(url: sa.URL) -> sa.Engine:
    wait_ms = _WAIT_SECONDS * 1000
    # A paused process must lose the write lock before those waiting for it give up.
    limits = f"-c lock_timeout={3 * wait_ms} -c idle_in_transaction_session_timeout={2 * wait_ms}"
    return sa.create_engine(
        url.set(drivername="postgresql+psycopg"),
        connect_args={
            "connect_timeout": _WAIT_SECONDS,
            "tcp_user_timeout": wait_ms,
            "options": f"{limits} {url.query.get('options', '')}",
        },
        pool_pre_ping=True,
        pool_timeout=_WAIT_SECONDS,
        hide_parameters=True,
    )


class Database:
    def __init__(self, url: str) -> None:
        address = sa.make_url(url)
        self.file: Path | None = None
        if address.get_backend_name() == "sqlite":
            self.file = Path(address.database or "")
            self.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._engine = _sqlite_engine(address) if self.file else _postgres_engine(address)
        self._migrate()

    def close(self) -> None:
        self._engine.dispose()

    def insert(self, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
        """An insert that can say what to do on a conflict."""
        return sqlite.insert(table) if self.file else postgresql.insert(table)

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        with self._connect() as connection:
            if self.file:
                connection.exec_driver_sql("BEGIN")
            yield connection

    @contextmanager
    def write(self, *, exclusive: bool = True) -> Iterator[sa.Connection]:
        """A transaction that is durable on exit. Exclusive ones run one at a time, everywhere."""
        with self._connect() as connection:
            self._begin_writing(connection, exclusive)
            yield connection
            connection.commit()

    def _begin_writing(self, connection: sa.Connection, exclusive: bool) -> None:
        if self.file:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        elif exclusive:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_WRITE_LOCK)))

    @contextmanager
    def _connect(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except sa.exc.TimeoutError as error:
            raise Unavailable(
                "The registry's database has no free connection.", passing=True
            ) from error
        except (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.InternalError) as error:
            cause = str(error.orig).partition("\n")[0]
            raise Unavailable(
                f"The registry's database cannot be used: {cause}.", passing=True
            ) from error

    def _migrate(self) -> None:
        config = Config()
        config.set_main_option("script_location", "coverset.registry:migrations")
        # SQLite does not wait for others while it first switches a file to WAL.
        opening = FileLock(f"{self.file}.lock") if self.file else nullcontext()
        with opening, self._connect() as connection:
            if self.file:
                # With them on, rebuilding a table would delete its children.
                connection.exec_driver_sql("PRAGMA foreign_keys=OFF")
            self._begin_writing(connection, exclusive=True)
            config.attributes["connection"] = connection
            try:
                command.upgrade(config, "head")
            except CommandError as error:
                raise Unavailable(f"A newer coverset wrote this registry: {error}.") from error
            connection.commit()
        self._engine.dispose()
