"""Copying the embedded registry, whole, to PostgreSQL and a blob store."""

import hashlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial

import sqlalchemy as sa

from coverset.errors import InUse, InvalidInput, NotFound, Unavailable
from coverset.registry import queries
from coverset.registry.registry import Registry
from coverset.settings import Settings
from coverset.storage.ownership import claim_store, identity_of
from coverset.storage.stores import MARK
from coverset.storage.tables import blob_holds, blobs, state

_ROWS_AT_ONCE = 1000
_BLOBS_AT_ONCE = 4


def copy_registry(settings: Settings) -> dict[str, int]:
    """Return each table's number of rows. The rows arrive all at once, or not at all."""
    if not (settings.database_url or "").startswith("postgres"):
        raise InvalidInput("Set COVERSET_DATABASE_URL to the postgresql:// URL to copy to.")
    if not (settings.state_dir / "registry.db").is_file():
        raise NotFound(f"{settings.models_dir} holds no registry. Name its folder with --models.")
    embedded = settings.model_copy(update={"database_url": None, "blob_url": None})
    with (
        closing(Registry(embedded)) as source,
        _alone(source) as reader,
        closing(Registry(settings)) as target,
    ):
        tables = _tables(reader)
        with target.database.read() as connection:
            _require_unused(connection, tables)
        _take_over_store(reader, target)
        _copy_blobs(reader, source, target)
        with target.database.write() as writer:
            _require_unused(writer, tables)
            writer.execute(state.delete())
            return {table.name: _copy_table(reader, writer, table) for table in tables}


@contextmanager
def _alone(source: Registry) -> Iterator[sa.Connection]:
    """Lock every other process out, as what it wrote from now on would be left behind."""
    with ExitStack() as stack:
        try:
            with ExitStack() as locking:
                connection = locking.enter_context(source.database.read())
                connection.exec_driver_sql("PRAGMA locking_mode=EXCLUSIVE")
                # Only a write takes the lock. It is never committed.
                connection.execute(state.update().values(revision=state.c.revision))
                stack.push(locking.pop_all())
        except Unavailable as error:
            raise InUse(f"Stop the server that uses this registry first. {error}") from error
        yield connection


def _tables(connection: sa.Connection) -> list[sa.Table]:
    """All that the file holds, parents first, whichever module declares them."""
    found = sa.MetaData()
    found.reflect(connection)
    return [table for table in found.sorted_tables if table.name != "alembic_version"]


def _require_unused(connection: sa.Connection, tables: list[sa.Table]) -> None:
    others = (table for table in tables if table.name != state.name)
    if queries.current_revision(connection) or any(
        connection.scalar(sa.select(table.select().exists())) for table in others
    ):
        raise InUse(
            "The target database is not empty. Copy to a new one, before any server starts on it."
        )


def _take_over_store(reader: sa.Connection, target: Registry) -> None:
    """Give the target and its store the source's identity, in steps that can be run again."""
    claim_store(target.database, target.store)
    if target.store.names() - set(reader.scalars(sa.select(blobs.c.digest))):
        raise InUse("The target blob store is not empty. Name a new bucket, prefix or folder.")
    with target.database.write() as writer:
        if identity_of(writer) != identity_of(reader):
            target.store.delete(MARK)
            writer.execute(state.update().values(identity=identity_of(reader)))
    target.store.write(MARK, identity_of(reader).encode())


def _copy_blobs(reader: sa.Connection, source: Registry, target: Registry) -> None:
    lasting = sa.select(blob_holds.c.digest).where(blob_holds.c.expires_at.is_(None)).distinct()
    with ThreadPoolExecutor(_BLOBS_AT_ONCE) as threads:
        list(threads.map(partial(_copy_blob, source, target), reader.scalars(lasting).all()))


def _copy_blob(source: Registry, target: Registry, digest: str) -> None:
    # It is there already after a copy that was cut short.
    with suppress(FileNotFoundError):
        if hashlib.sha256(target.store.read(digest)).hexdigest() == digest:
            return
    target.store.write(digest, source.blobs.read(digest))
    target.blobs.read(digest)


def _copy_table(reader: sa.Connection, writer: sa.Connection, table: sa.Table) -> int:
    copied = 0
    for rows in reader.execute(table.select()).partitions(_ROWS_AT_ONCE):
        writer.execute(table.insert(), [row._asdict() for row in rows])
        copied += len(rows)
    if (counter := table.autoincrement_column) is not None:
        sequence = sa.func.pg_get_serial_sequence(table.name, counter.name)
        following = sa.func.coalesce(sa.func.max(counter), 0) + 1
        writer.execute(sa.select(sa.func.setval(sequence, following, False)))
    return copied
