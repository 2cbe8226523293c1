"""Ties a blob store to one registry, since a registry deletes the blobs that it no longer needs."""

import re

import sqlalchemy as sa
import structlog

from coverset.errors import Unavailable
from coverset.storage.database import Database
from coverset.storage.stores import MARK, Store
from coverset.storage.tables import blobs, state

_DIGEST = re.compile(r"[0-9a-f]{64}")
_ADVICE = "Give each registry a prefix or folder of its own in COVERSET_BLOB_URL."

log = structlog.get_logger()


def claim_store(database: Database, store: Store) -> None:
    """Mark the store as this registry's, or refuse one that is another's. May raise OSError."""
    with database.read() as connection:
        identity = identity_of(connection)
    if (owner := _owner(store)) is None:
        _mark(database, store, identity)
        owner = _owner(store)
    if owner != identity:
        raise Unavailable(
            f"The blob store belongs to another registry. {_ADVICE} If no other uses it, as after "
            f"restoring an older database, delete `{MARK}` from the store."
        )


def identity_of(connection: sa.Connection) -> str:
    return str(connection.execute(sa.select(state.c.identity)).scalar_one())


def _mark(database: Database, store: Store, identity: str) -> None:
    # The store is listed first, as a registry records a blob before it writes it.
    found = set(filter(_DIGEST.fullmatch, store.names()))
    with database.read() as connection:
        others = found.difference(connection.scalars(sa.select(blobs.c.digest)))
    if _owner(store) is not None:
        return  # Another process came first.
    if found and others == found:
        raise Unavailable(
            f"The blob store holds blobs of another registry, and none of this one's. {_ADVICE} "
            "If that registry is gone for good, empty the store."
        )
    if others:
        # A backup may have a few, so they are no reason to refuse.
        log.warning("unknown_blobs", count=len(others), advice=_ADVICE)
    store.write(MARK, identity.encode())


def _owner(store: Store) -> str | None:
    try:
        return store.read(MARK).decode(errors="replace").strip()
    except FileNotFoundError:
        return None
