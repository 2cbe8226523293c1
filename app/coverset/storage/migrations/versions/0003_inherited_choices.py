"""Record why a version proves nothing: its rows had groups, or its labels were picked.

In a queued refit, `activate: true` left the move to the service, which null now says.
"""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    connection = op.get_bind()
    records: dict[tuple[str, int], dict[str, Any]] = {}
    in_order = sa.text("SELECT uid, model, number, record FROM versions ORDER BY number")
    for uid, model, number, text in connection.execute(in_order).all():
        record = records[model, number] = json.loads(text)
        _complete(record, records.get((model, record["base_version"]), {}))
        rewriting = sa.text("UPDATE versions SET record = :record WHERE uid = :uid")
        connection.execute(rewriting, {"record": json.dumps(record), "uid": uid})

    for job, text in connection.execute(
        sa.text("SELECT id, plan FROM jobs WHERE plan != ''")
    ).all():
        plan = json.loads(text)
        plan["activate"] = None if plan["activate"] else False
        plan["picked_labels"] = not plan.pop("exchangeable")
        rewriting = sa.text("UPDATE jobs SET plan = :plan WHERE id = :id")
        connection.execute(rewriting, {"plan": json.dumps(plan), "id": job})


def _complete(record: dict[str, Any], base: dict[str, Any]) -> None:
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
