"""Blobs, named by their SHA-256 and kept for as long as something holds them."""

import hashlib
import time
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

import sqlalchemy as sa
import structlog
from prometheus_client import Counter

from coverset.errors import NotFound, Unavailable
from coverset.storage.database import Database
from coverset.storage.ownership import claim_store
from coverset.storage.stores import Store
from coverset.storage.tables import blob_holds, blobs

_LONGEST_WRITE_SECONDS = 3600
_SWEEP_BATCH = 32
_UNHELD = sa.select(blobs.c.digest).where(~sa.exists().where(blob_holds.c.digest == blobs.c.digest))
_FAILED_DELETES = Counter(
    "coverset_blob_delete_failures", "Deletes from the blob store that failed.", ("cause",)
)

log = structlog.get_logger()


class Draft(dict[str, bytes]):
    """Blobs that are not stored yet, by digest."""

    def add(self, data: bytes) -> str:
        digest = hashlib.sha256(data).hexdigest()
        self[digest] = data
        return digest


@contextmanager
def _reporting(action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        outage = isinstance(error, ConnectionError)
        raise Unavailable(f"Cannot {action}: {error.strerror or error}.", passing=outage) from error


class Blobs:
    def __init__(self, database: Database, store: Store) -> None:
        self._database = database
        self._store = store

    def claim(self) -> None:
        """Refuse another registry's store. One that is down is checked before it is changed."""
        try:
            claim_store(self._database, self._store)
        except OSError as error:
            log.warning("blob_store_unchecked", reason=str(error))

    def read(self, digest: str) -> bytes:
        with _reporting(f"read blob {digest}"):
            data = self._store.read(digest)
        if hashlib.sha256(data).hexdigest() != digest:
            raise Unavailable(f"Blob {digest} is corrupt. Restore it from a backup.")
        return data

    @contextmanager
    def storing(self, draft: Draft) -> Iterator[sa.Connection]:
        """Store the blobs, then open the transaction in which to `hold` them.

        They are listed before they are written, so that a sweep finds them after a crash.
        """
        writer = uuid.uuid4().hex
        if draft:
            with _reporting("write to the blob store"):
                claim_store(self._database, self._store)
            with self._database.write() as connection:
                listing = self._database.insert(blobs).on_conflict_do_nothing()
                connection.execute(listing, [{"digest": digest} for digest in draft])
                self._add_holds(connection, writer, draft, time.time() + _LONGEST_WRITE_SECONDS)
        try:
            for digest, data in draft.items():
                with _reporting("write to the blob store"):
                    self._store.write(digest, data)
            with self._database.write() as connection:
                yield connection
                self.release(connection, [writer])
        except BaseException as error:
            # Also for a cancelled job. On a full disk, what was written is the room that is left.
            if draft:
                self._abandon(writer, outage=isinstance(error, Unavailable) and error.passing)
            raise

    def _abandon(self, writer: str, outage: bool) -> None:
        with suppress(Unavailable):
            with self._database.write() as connection:
                self.release(connection, [writer])
            # A store that is not answering may carry out a delete after the client's retry.
            if not outage:
                self.sweep()

    def hold(self, connection: sa.Connection, holder: str, digests: Collection[str]) -> None:
        """Keep stored blobs until `holder` releases them."""
        held = sa.select(sa.func.count(blob_holds.c.digest.distinct()))
        if connection.scalar(held.where(blob_holds.c.digest.in_(digests))) != len(set(digests)):
            raise NotFound("The base version was deleted meanwhile.")
        self._add_holds(connection, holder, digests, None)

    def _add_holds(
        self, connection: sa.Connection, holder: str, digests: Collection[str], until: float | None
    ) -> None:
        if digests:
            rows = [{"holder": holder, "digest": each, "expires_at": until} for each in digests]
            connection.execute(self._database.insert(blob_holds).on_conflict_do_nothing(), rows)

    def release(self, connection: sa.Connection, holders: Collection[str] | sa.Select[str]) -> None:
        connection.execute(blob_holds.delete().where(blob_holds.c.holder.in_(holders)))

    def sweep(self) -> None:
        """Delete what nothing holds. What cannot be deleted now waits for the next sweep."""
        # The database's own outages are reported by whatever else needs it.
        with suppress(Unavailable):
            with self._database.write() as connection:
                connection.execute(blob_holds.delete().where(blob_holds.c.expires_at < time.time()))
                if connection.scalar(_UNHELD.limit(1)) is None:
                    return
            try:
                claim_store(self._database, self._store)
            except (OSError, Unavailable) as error:
                _report_failed_delete(error)
                return
            failed: list[str] = []
            while self._sweep_batch(failed):
                pass

    def _sweep_batch(self, failed: list[str]) -> bool:
        """Add to `failed` what stays, and say whether to go on."""
        due = _UNHELD.where(blobs.c.digest.not_in(failed)).limit(_SWEEP_BATCH)
        # Under the write lock, so that nobody takes hold of a blob while it goes.
        with self._database.write() as connection:
            digests = connection.scalars(due).all()
            for digest in digests:
                # First, so that a process that was paused, and so lost the lock, stops here.
                connection.execute(blobs.delete().where(blobs.c.digest == digest))
                try:
                    self._store.delete(digest)
                except OSError as error:
                    _report_failed_delete(error, blob=digest)
                    connection.execute(blobs.insert().values(digest=digest))
                    failed.append(digest)
                    if isinstance(error, ConnectionError) or len(failed) >= _SWEEP_BATCH:
                        return False
        return len(digests) == _SWEEP_BATCH


def _report_failed_delete(error: Exception, **details: str) -> None:
    _FAILED_DELETES.labels("outage" if isinstance(error, ConnectionError) else "refused").inc()
    log.warning("blob_delete_failed", reason=str(error), **details)
