"""Give the registry an identity, and each version the number of its first ancestor."""

import json
import uuid

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("state", sa.Column("identity", sa.Text()))
    connection = op.get_bind()
    connection.execute(sa.text("UPDATE state SET identity = :new"), {"new": uuid.uuid4().hex})

    origins: dict[tuple[str, int], int] = {}
    in_order = sa.text("SELECT uid, model, number, record FROM versions ORDER BY number")
    for uid, model, number, text in connection.execute(in_order).all():
        record = json.loads(text)
        if base := record["base_version"]:
            record["origin"] = origins[model, number] = origins.get((model, base), base)
            rewriting = sa.text("UPDATE versions SET record = :record WHERE uid = :uid")
            connection.execute(rewriting, {"record": json.dumps(record), "uid": uid})
