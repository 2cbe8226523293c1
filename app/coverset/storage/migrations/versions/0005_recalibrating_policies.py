"""Give policies a state and jobs of their own, and let them prune versions."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    for table, name, kind, default in (
        ("policies", "state", sa.Text(), "{}"),
        ("jobs", "kind", sa.Text(), "refit"),
        ("ledgers", "counted", sa.BigInteger(), "0"),
        ("ledgers", "checked", sa.BigInteger(), "0"),
    ):
        op.add_column(table, sa.Column(name, kind, nullable=False, server_default=default))
    for table, name in (("versions", "pruned"), ("served", "padded"), ("served", "pinned")):
        op.add_column(table, sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false()))
