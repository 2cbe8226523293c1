"""Give models a policy, and served rows their decision and whether they are audited."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    owner = sa.ForeignKey("models.name", ondelete="CASCADE")
    op.create_table(
        "policies",
        sa.Column("model", sa.Text, owner, primary_key=True),
        sa.Column("policy", sa.Text, nullable=False),
        sa.Column("audit_key", sa.LargeBinary, nullable=False),
    )
    for table in ("ledgers", "served"):
        for total in ("bounded", "decided"):
            op.add_column(table, _count(total))
    for table in ("served", "late_labels"):
        op.add_column(table, sa.Column("audited", sa.Boolean))
        op.add_column(table, sa.Column("max_error", sa.Double))
        op.add_column(table, sa.Column("difficulty", sa.Integer))
    op.add_column("served", sa.Column("decision", sa.Integer))
    op.add_column("late_labels", sa.Column("wrong", sa.Boolean))
    op.add_column("late_labels", _count("decided"))
    op.add_column("late_labels", _count("size"))
    # Each member of a set takes four bytes.
    op.execute(
        "UPDATE late_labels SET size = coalesce((SELECT length(members) / 4 FROM served"
        " WHERE served.ledger = late_labels.ledger AND served.position = late_labels.position), 0)"
    )
    op.create_index(
        "audited_rows",
        "served",
        ["ledger", "position"],
        sqlite_where=sa.text("audited = 1"),
        postgresql_where=sa.text("audited"),
    )


def _count(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.BigInteger, nullable=False, server_default="0")
