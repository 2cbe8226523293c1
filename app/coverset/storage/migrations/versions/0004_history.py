"""Keep a history of events, who submitted each job, and the state of each version's alarm."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "events",
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("type", sa.Text, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
    )
    op.create_index("events_by_model", "events", ["model", "number"])
    op.create_table(
        "outbox",
        sa.Column("event", sa.Integer, sa.ForeignKey("events.number"), primary_key=True),
        sa.Column("due_at", sa.Double),
        sa.Column("attempts", sa.Integer, nullable=False),
    )
    op.create_index("ix_outbox_due_at", "outbox", ["due_at"])
    owner = sa.ForeignKey("versions.uid", ondelete="CASCADE")
    op.create_table(
        "alarms",
        sa.Column("version", sa.Text, owner, primary_key=True),
        sa.Column("raised", sa.Boolean, nullable=False),
        sa.Column("stamp", sa.BigInteger, nullable=False),
        sa.Column("free_at", sa.Double, nullable=False),
    )
    # Nobody is to be called about a version that was replaced long ago.
    op.execute(
        "INSERT INTO alarms SELECT uid, false, stamp, 0"
        " FROM ledgers JOIN versions ON uid = ledgers.version WHERE NOT EXISTS (SELECT 1"
        " FROM aliases WHERE aliases.model = versions.model AND aliases.number = versions.number)"
    )
    op.add_column("jobs", sa.Column("actor", sa.Text, nullable=False, server_default="local"))
    op.add_column("jobs", sa.Column("note", sa.Text))
