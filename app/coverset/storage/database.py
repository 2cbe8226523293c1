"""Transactions on SQLite or PostgreSQL."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from filelock import FileLock
from sqlalchemy.dialects import postgresql, sqlite

from coverset.errors import InvalidInput, Unavailable
from coverset.storage.breaker import Breaker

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
    try:
        from coverset.storage.postgres import postgres_engine
    except ImportError as error:
        raise Unavailable(
            "PostgreSQL needs its driver. Run: pip install 'coverset[postgres]'"
        ) from error
    return postgres_engine(url)


def _parse(url: str) -> sa.URL:
    # The URL holds a password, so no message quotes it.
    with suppress(sa.exc.ArgumentError, ValueError):
        address = sa.make_url(url)
        backend = address.get_backend_name()
        if backend in ("postgresql", "postgres") or (backend == "sqlite" and address.database):
            return address
    raise InvalidInput("COVERSET_DATABASE_URL must look like postgresql://USER:PASSWORD@HOST/NAME.")


def _cause(error: Exception) -> str:
    return str(getattr(error, "orig", error)).partition("\n")[0]


def _outage(error: Exception) -> Unavailable:
    return Unavailable(f"The registry's database cannot be used: {_cause(error)}.", passing=True)


class Database:
    def __init__(self, url: str) -> None:
        address = _parse(url)
        self._breaker = Breaker()
        self.file: Path | None = None
        if address.get_backend_name() == "sqlite":
            self.file = Path(address.database or "")
            self.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._engine = _sqlite_engine(address) if self.file else _postgres_engine(address)
        try:
            self._migrate()
        finally:
            # Its connection had other settings than the rest are to have.
            self.close()

    def close(self) -> None:
        self._engine.dispose()

    def insert(self, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
        """An insert that can say what to do on a conflict."""
        return sqlite.insert(table) if self.file else postgresql.insert(table)

    def now(self) -> sa.ColumnElement[float]:
        """Unix seconds by the database's clock, the one that all machines agree on."""
        if self.file:
            return sa.literal(time.time())
        return sa.cast(sa.extract("epoch", sa.func.statement_timestamp()), sa.Double)

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """A transaction whose queries all see the same moment."""
        with self._connect() as connection:
            if self.file:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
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
            with self._check_out() as connection:
                yield connection
        except sa.exc.TimeoutError as error:
            raise Unavailable(
                "The registry's database has no free connection.", passing=True
            ) from error
        except (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.InternalError) as error:
            raise _outage(error) from error
        except sa.exc.DatabaseError as error:
            # Its subclasses are our own mistakes.
            if type(error) is not sa.exc.DatabaseError:
                raise
            raise Unavailable(
                f"The registry's database is damaged: {_cause(error)}. Restore it from a backup."
            ) from error

    def _check_out(self) -> sa.Connection:
        if self.file:
            return self._engine.connect()
        try:
            with self._breaker.attempt():
                try:
                    return self._engine.connect()
                except sa.exc.OperationalError as error:
                    raise ConnectionError(_cause(error)) from error
        except ConnectionError as error:
            raise _outage(error) from error

    def _migrate(self) -> None:
        config = Config()
        config.set_main_option("script_location", "coverset.storage:migrations")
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
            except sa.exc.ProgrammingError as error:
                raise Unavailable(
                    f"The registry's tables cannot be made: {_cause(error)}. "
                    "Give coverset an empty database that its user owns."
                ) from error
            connection.commit()
