"""Give the registry an identity, and each version the number of its first ancestor.

Also mend the late labels that were taken for misses because their version was newer than they.
"""

import json
import struct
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
        _mend_misses(connection, uid, record["box"]["classes"])


def _mend_misses(connection: sa.Connection, uid: str, classes: list[object]) -> None:
    misses = sa.text(
        "SELECT late.ledger, late.position, late.label, served.members FROM ledgers"
        " JOIN late_labels late ON late.ledger = ledgers.number"
        " JOIN served ON served.ledger = late.ledger AND served.position = late.position"
        " WHERE ledgers.version = :uid AND NOT late.covered"
    )
    mended = [
        {"ledger": ledger, "position": position}
        for ledger, position, label, members in connection.execute(misses, {"uid": uid})
        if json.loads(label) in [classes[at] for (at,) in struct.iter_unpack("<i", members)]
    ]
    if mended:
        mending = "UPDATE late_labels SET covered = TRUE WHERE ledger = :ledger"
        connection.execute(sa.text(f"{mending} AND position = :position"), mended)
