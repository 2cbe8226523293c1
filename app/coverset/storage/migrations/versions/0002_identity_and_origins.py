"""Give the registry an identity, and each version its first ancestor and what it inherits.

Also mend the late labels that were taken for misses because their version was newer than they.
"""

import json
import struct
import uuid
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("state", sa.Column("identity", sa.Text()))
    connection = op.get_bind()
    connection.execute(sa.text("UPDATE state SET identity = :new"), {"new": uuid.uuid4().hex})

    records: dict[tuple[str, int], dict[str, Any]] = {}
    in_order = sa.text("SELECT uid, model, number, record FROM versions ORDER BY number")
    for uid, model, number, text in connection.execute(in_order).all():
        record = records[model, number] = json.loads(text)
        base = records.get((model, record["base_version"]), {})
        if record["base_version"]:
            record["origin"] = base.get("origin") or record["base_version"]
        _note_why_unproven(record, base)
        rewriting = sa.text("UPDATE versions SET record = :record WHERE uid = :uid")
        connection.execute(rewriting, {"record": json.dumps(record), "uid": uid})
        _mend_misses(connection, uid, record["box"]["classes"])

    unfinished = sa.text("SELECT id, plan FROM jobs WHERE plan != ''")
    for job, text in connection.execute(unfinished).all():
        plan = json.loads(text)
        # `activate: true` left the move to the service, which null now says.
        plan["activate"] = None if plan["activate"] else False
        plan["picked_labels"] = not plan.pop("exchangeable")
        rewriting = sa.text("UPDATE jobs SET plan = :plan WHERE id = :id")
        connection.execute(rewriting, {"plan": json.dumps(plan), "id": job})


def _note_why_unproven(record: dict[str, Any], base: dict[str, Any]) -> None:
    """Record whether its rows had groups, and whether its labels were picked."""
    if (calibration := record["calibration"]) is None:
        return
    base_picked = (base.get("calibration") or {}).get("picked_labels", False)
    base_grouped = (base.get("training") or {}).get("grouped", False)
    warned = any(warning["code"] == "partly_labelled" for warning in record["warnings"])
    picked = calibration["picked_labels"] = warned or (record["appended"] and base_picked)
    if record["training"] is not None:
        inherits = record["appended"] or not record["refitted"]
        own = record["refitted"] and not calibration["exchangeable"] and not picked
        record["training"]["grouped"] = own or (inherits and base_grouped)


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
