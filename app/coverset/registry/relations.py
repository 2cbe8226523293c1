"""The registry's tables. A change here needs a migration. Times are Unix seconds."""

import sqlalchemy as sa

metadata = sa.MetaData()


def _model_name(primary_key: bool = False) -> sa.Column[str]:
    owner = sa.ForeignKey("models.name", ondelete="CASCADE")
    return sa.Column("model", sa.Text, owner, primary_key=primary_key, nullable=False)


# One row. Its revision rises whenever a name comes to mean another version.
state = sa.Table("state", metadata, sa.Column("revision", sa.BigInteger, primary_key=True))

models = sa.Table(
    "models",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    # Numbers are never reused, even after the newest version is deleted.
    sa.Column("last_number", sa.Integer, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
)

versions = sa.Table(
    "versions",
    metadata,
    sa.Column("uid", sa.Text, primary_key=True),
    _model_name(),
    sa.Column("number", sa.Integer, nullable=False),
    sa.Column("record", sa.Text, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.UniqueConstraint("model", "number", name="one_version_per_number"),
)

aliases = sa.Table(
    "aliases",
    metadata,
    _model_name(primary_key=True),
    sa.Column("alias", sa.Text, primary_key=True),
    sa.Column("number", sa.Integer, nullable=False),
    # The revision at which it last moved, so that a move there and back shows too.
    sa.Column("moved_at", sa.BigInteger, nullable=False),
)

blobs = sa.Table("blobs", metadata, sa.Column("digest", sa.Text, primary_key=True))

blob_holds = sa.Table(
    "blob_holds",
    metadata,
    # A version, a job, or a write in progress, whose hold expires.
    sa.Column("holder", sa.Text, primary_key=True),
    sa.Column("digest", sa.Text, primary_key=True, index=True),
    sa.Column("expires_at", sa.Double),
)

receipts = sa.Table(
    "receipts",
    metadata,
    _model_name(primary_key=True),
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("fingerprint", sa.Text, nullable=False),
    sa.Column("outcome", sa.Text, nullable=False),
)

admin_keys = sa.Table("admin_keys", metadata, sa.Column("digest", sa.Text, primary_key=True))

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    _model_name(),
    sa.Column("status", sa.Text, nullable=False, index=True),
    sa.Column("plan", sa.Text, nullable=False),
    sa.Column("attempt", sa.Integer, nullable=False),
    sa.Column("crashes", sa.Integer, nullable=False),
    sa.Column("lease_ends_at", sa.Double),
    sa.Column("done", sa.Integer, nullable=False),
    sa.Column("total", sa.Integer, nullable=False),
    sa.Column("version", sa.Integer),
    sa.Column("activated", sa.Boolean),
    sa.Column("error", sa.Text),
    sa.Column("error_code", sa.Text),
    sa.Column("warnings", sa.Text, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("finished_at", sa.Double),
)

checkpoints = sa.Table(
    "checkpoints",
    metadata,
    sa.Column("job", sa.Text, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("step", sa.Text, primary_key=True),
    sa.Column("outcome", sa.Text, nullable=False),
)
