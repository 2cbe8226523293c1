"""The first layout."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _key(name: str, kind: Any, *references: sa.ForeignKey) -> sa.Column[Any]:
    return sa.Column(name, kind, *references, primary_key=True)


def _required(**kinds: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name, kind in kinds.items()]


def _optional(**kinds: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name, kind in kinds.items()]


def _owned_by(column: str = "models.name") -> sa.ForeignKey:
    return sa.ForeignKey(column, ondelete="CASCADE")


def upgrade() -> None:
    op.create_table("state", _key("revision", sa.BigInteger))
    op.execute("INSERT INTO state (revision) VALUES (0)")
    op.create_table("admin_keys", _key("digest", sa.Text))
    op.create_table("blobs", _key("digest", sa.Text))
    op.create_table(
        "blob_holds",
        _key("holder", sa.Text),
        _key("digest", sa.Text),
        *_optional(expires_at=sa.Double),
    )
    op.create_index("ix_blob_holds_digest", "blob_holds", ["digest"])
    op.create_table(
        "models", _key("name", sa.Text), *_required(last_number=sa.Integer, created_at=sa.Double)
    )
    op.create_table(
        "versions",
        _key("uid", sa.Text),
        sa.Column("model", sa.Text, _owned_by(), nullable=False),
        *_required(number=sa.Integer, record=sa.Text, created_at=sa.Double),
        sa.UniqueConstraint("model", "number", name="one_version_per_number"),
    )
    op.create_table(
        "aliases",
        _key("model", sa.Text, _owned_by()),
        _key("alias", sa.Text),
        *_required(number=sa.Integer, moved_at=sa.BigInteger),
    )
    op.create_table(
        "receipts",
        _key("model", sa.Text, _owned_by()),
        _key("key", sa.Text),
        *_required(fingerprint=sa.Text, outcome=sa.Text),
    )
    op.create_table(
        "jobs",
        _key("id", sa.Text),
        sa.Column("model", sa.Text, _owned_by(), nullable=False),
        *_required(status=sa.Text, plan=sa.Text, attempt=sa.Integer, crashes=sa.Integer),
        *_optional(lease_ends_at=sa.Double),
        *_required(done=sa.Integer, total=sa.Integer),
        *_optional(version=sa.Integer, activated=sa.Boolean, error=sa.Text, error_code=sa.Text),
        *_required(warnings=sa.Text, created_at=sa.Double),
        *_optional(finished_at=sa.Double),
    )
    op.create_index("ix_jobs_status", "jobs", ["status"])
    op.create_table(
        "checkpoints",
        _key("job", sa.Text, _owned_by("jobs.id")),
        _key("step", sa.Text),
        *_required(outcome=sa.Text),
    )
    op.create_table(
        "ledgers",
        _key("number", sa.Integer),
        sa.Column("version", sa.Text, sa.ForeignKey("versions.uid", ondelete="SET NULL")),
        *_required(served=sa.BigInteger, sizes=sa.BigInteger, expected_sizes=sa.Double),
        *_required(unseen=sa.BigInteger, served_at=sa.Double, stamp=sa.BigInteger),
        sa.UniqueConstraint("version", name="one_ledger_per_version"),
    )
    op.create_table(
        "served",
        _key("ledger", sa.Integer),
        _key("position", sa.BigInteger),
        *_required(key=sa.LargeBinary, fingerprint=sa.BigInteger, reused=sa.Boolean),
        *_required(served_at=sa.Double, alpha=sa.Double),
        *_required(members=sa.LargeBinary, cells=sa.LargeBinary),
        *_required(sizes=sa.BigInteger, expected_sizes=sa.Double, unseen=sa.BigInteger),
    )
    op.create_index("ix_served_key", "served", ["key"])
    op.create_table(
        "late_labels",
        _key("ledger", sa.Integer),
        _key("position", sa.BigInteger),
        *_required(served_at=sa.Double, alpha=sa.Double),
        *_required(label=sa.Text, covered=sa.Boolean, stamp=sa.BigInteger),
    )
    op.create_index("late_labels_by_stamp", "late_labels", ["ledger", "stamp"])
