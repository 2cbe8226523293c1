"""The registry's tables. A change here needs a migration. Times are Unix seconds."""

import sqlalchemy as sa

metadata = sa.MetaData()


def _model_name(primary_key: bool = False) -> sa.Column[str]:
    owner = sa.ForeignKey("models.name", ondelete="CASCADE")
    return sa.Column("model", sa.Text, owner, primary_key=primary_key, nullable=False)


def _count(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.BigInteger, nullable=False, server_default="0")


# One row.
state = sa.Table(
    "state",
    metadata,
    # Rises whenever a name comes to mean another version, or a policy changes.
    sa.Column("revision", sa.BigInteger, primary_key=True),
    # Tells this registry from others. A backup or a copy keeps it.
    sa.Column("identity", sa.Text),
)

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
    # By a policy. It has no blobs and no name, and stays to describe the rows that it served.
    sa.Column("pruned", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.UniqueConstraint("model", "number", name="one_version_per_number"),
)

aliases = sa.Table(
    "aliases",
    metadata,
    _model_name(primary_key=True),
    sa.Column("alias", sa.Text, primary_key=True),
    sa.Column("number", sa.Integer, nullable=False),
    # The revision at which it last moved, so that a move there and back shows too. A policy's
    # recalibration does not count, or no refit would ever go live beside it.
    sa.Column("moved_at", sa.BigInteger, nullable=False),
)

policies = sa.Table(
    "policies",
    metadata,
    _model_name(primary_key=True),
    # JSON of `registry.policy.Policy`.
    sa.Column("policy", sa.Text, nullable=False),
    sa.Column("audit_key", sa.LargeBinary, nullable=False),
    # JSON of `registry.policy.PolicyState`.
    sa.Column("state", sa.Text, nullable=False, server_default="{}"),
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
    # Who submitted it, and why.
    sa.Column("actor", sa.Text, nullable=False, server_default="local"),
    sa.Column("note", sa.Text),
    sa.Column("kind", sa.Text, nullable=False, server_default="refit"),
)

checkpoints = sa.Table(
    "checkpoints",
    metadata,
    sa.Column("job", sa.Text, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("step", sa.Text, primary_key=True),
    sa.Column("outcome", sa.Text, nullable=False),
)

events = sa.Table(
    "events",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    # No foreign key, since a model's history tells who deleted it.
    sa.Column("model", sa.Text, nullable=False),
    sa.Column("type", sa.Text, nullable=False),
    # JSON of `registry.history.Event`.
    sa.Column("body", sa.Text, nullable=False),
    sa.Index("events_by_model", "model", "number"),
)

# Events that are still to be logged or posted.
outbox = sa.Table(
    "outbox",
    metadata,
    sa.Column("event", sa.Integer, sa.ForeignKey("events.number"), primary_key=True),
    # When to post it next. Null until it is logged.
    sa.Column("due_at", sa.Double, index=True),
    sa.Column("attempts", sa.Integer, nullable=False),
)

# What the history last said of a version's alarm.
alarms = sa.Table(
    "alarms",
    metadata,
    sa.Column(
        "version", sa.Text, sa.ForeignKey("versions.uid", ondelete="CASCADE"), primary_key=True
    ),
    sa.Column("raised", sa.Boolean, nullable=False),
    # Its ledger's stamp at the last check, and the earliest time for the next.
    sa.Column("stamp", sa.BigInteger, nullable=False),
    sa.Column("free_at", sa.Double, nullable=False),
)

# A version's account of the rows that it answered with ids.
ledgers = sa.Table(
    "ledgers",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    # Null once the version is deleted. Its rows then go in batches, which block nobody for long.
    sa.Column("version", sa.Text, sa.ForeignKey("versions.uid", ondelete="SET NULL")),
    # Totals over every row that it ever held.
    sa.Column("served", sa.BigInteger, nullable=False),
    sa.Column("sizes", sa.BigInteger, nullable=False),
    sa.Column("expected_sizes", sa.Double, nullable=False),
    sa.Column("unseen", sa.BigInteger, nullable=False),
    # The rows that were served under a `max_error`, and those of them that were decided.
    _count("bounded"),
    _count("decided"),
    sa.Column("served_at", sa.Double, nullable=False),
    # Rises with each change to its labels.
    sa.Column("stamp", sa.BigInteger, nullable=False),
    # The stamps up to which the policy has taken its labels to recalibrate, and to check the alarm.
    _count("counted"),
    _count("checked"),
    sa.UniqueConstraint("version", name="one_ledger_per_version"),
)

served = sa.Table(
    "served",
    metadata,
    sa.Column("ledger", sa.Integer, primary_key=True),
    # Counts from 0 in the order of serving, with no gaps.
    sa.Column("position", sa.BigInteger, primary_key=True),
    # The model's name and the id. Bytes, since PostgreSQL's text cannot hold NUL.
    sa.Column("key", sa.LargeBinary, nullable=False, index=True),
    sa.Column("fingerprint", sa.BigInteger, nullable=False),
    # Whether its id was also given to another row.
    sa.Column("reused", sa.Boolean, nullable=False),
    sa.Column("served_at", sa.Double, nullable=False),
    sa.Column("alpha", sa.Double, nullable=False),
    sa.Column("members", sa.LargeBinary, nullable=False),
    sa.Column("cells", sa.LargeBinary, nullable=False),
    # The ledger's totals before this row, so that a sum over any stretch is one subtraction.
    sa.Column("sizes", sa.BigInteger, nullable=False),
    sa.Column("expected_sizes", sa.Double, nullable=False),
    sa.Column("unseen", sa.BigInteger, nullable=False),
    _count("bounded"),
    _count("decided"),
    # Null where its id was first served under no audit rate.
    sa.Column("audited", sa.Boolean),
    # Both null where no bound applied. A decision is a class's position, or -1 for a person.
    sa.Column("max_error", sa.Double),
    sa.Column("decision", sa.Integer),
    # Under the scope difficulty, its stratum.
    sa.Column("difficulty", sa.Integer),
    # Whether its set was empty until the top label was added.
    sa.Column("padded", sa.Boolean, nullable=False, server_default=sa.false()),
    # Whether the request named another version or alias than `live`.
    sa.Column("pinned", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Index(
        "audited_rows",
        "ledger",
        "position",
        sqlite_where=sa.text("audited = 1"),
        postgresql_where=sa.text("audited"),
    ),
)

late_labels = sa.Table(
    "late_labels",
    metadata,
    # Those of a served row. What monitoring reads of it is repeated, so that it needs no join.
    sa.Column("ledger", sa.Integer, primary_key=True),
    sa.Column("position", sa.BigInteger, primary_key=True),
    sa.Column("served_at", sa.Double, nullable=False),
    sa.Column("alpha", sa.Double, nullable=False),
    _count("size"),
    _count("decided"),
    sa.Column("audited", sa.Boolean),
    sa.Column("max_error", sa.Double),
    # As JSON, since it need not be among the version's classes.
    sa.Column("label", sa.Text, nullable=False),
    sa.Column("covered", sa.Boolean, nullable=False),
    # Null unless the row was decided.
    sa.Column("wrong", sa.Boolean),
    sa.Column("difficulty", sa.Integer),
    # The ledger's stamp when it last changed.
    sa.Column("stamp", sa.BigInteger, nullable=False),
    sa.Index("late_labels_by_stamp", "ledger", "stamp"),
)
