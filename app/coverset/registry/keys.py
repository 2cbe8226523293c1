"""The admin key that the service makes for itself. Only its hash is stored."""

import hashlib
import secrets

import sqlalchemy as sa

from coverset.storage.database import Database
from coverset.storage.tables import admin_keys


def key_digest(key: bytes) -> str:
    return hashlib.sha256(key).hexdigest()


def stored_digests(database: Database) -> list[str]:
    with database.read() as connection:
        return list(connection.scalars(sa.select(admin_keys.c.digest)))


def make_first_key(database: Database) -> str | None:
    """A new key, unless one was made before."""
    with database.write() as connection:
        if connection.execute(admin_keys.select()).first():
            return None
        key = f"coverset_{secrets.token_urlsafe(32)}"
        connection.execute(admin_keys.insert().values(digest=key_digest(key.encode())))
    return key
