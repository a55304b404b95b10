"""The database's tables. A change here needs a migration. Times are seconds since 1970."""

from sqlalchemy import BigInteger, Column, Double, ForeignKey, Index, Integer, LargeBinary, MetaData, String, Table

REVISION = "0001"
"""The newest migration."""

LOCAL_OWNER = ""
"""Owns whatever was sent without a key. Every other owner is a key's name."""

metadata = MetaData()


def _job_id() -> Column[str]:
    return Column("job_id", String, ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True)


keys = Table(
    "keys",
    metadata,
    Column("name", String, primary_key=True),
    Column("hash", String, unique=True),  # null once revoked
    Column("created_at", Double, nullable=False),
)

# Bulky columns come last, so that SQLite reads the others without passing through them.
datasets = Table(
    "datasets",
    metadata,
    Column("owner", String, primary_key=True),
    Column("id", String, primary_key=True),
    Column("rows", BigInteger, nullable=False),
    Column("bytes", BigInteger, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("columns", LargeBinary, nullable=False),
    Column("parquet", LargeBinary, nullable=False),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", String, primary_key=True),
    Column("owner", String, nullable=False),
    Column("analysis", String, nullable=False),
    Column("status", String, nullable=False),
    Column("lane", String, nullable=False),
    Column("turn", BigInteger, nullable=False),  # place in the lane's fair order
    Column("attempt", Integer, nullable=False),  # fences off the writes of earlier attempts
    Column("crashes", Integer, nullable=False),
    Column("lease_until", Double),
    Column("progress", Double, nullable=False),
    Column("step", String),
    Column("created_at", Double, nullable=False),
    Column("started_at", Double),
    Column("finished_at", Double),
    Column("idempotency_key", String),
    Column("fingerprint", String),
    Column("made_dataset", String),
    Column("file_names", LargeBinary),
    Column("error", LargeBinary),
    Column("request", LargeBinary, nullable=False),
    Column("result", LargeBinary),
    Index("jobs_in_turn", "status", "lane", "turn", "created_at"),
    Index("jobs_by_status", "owner", "status", "lane", "turn"),
    Index("jobs_by_age", "owner", "created_at"),
    Index("jobs_by_idempotency_key", "owner", "idempotency_key", unique=True),
)

job_datasets = Table(
    "job_datasets",
    metadata,
    _job_id(),
    Column("dataset_id", String, primary_key=True, index=True),
)

job_files = Table(
    "job_files",
    metadata,
    _job_id(),
    Column("name", String, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

callbacks = Table(
    "callbacks",
    metadata,
    _job_id(),
    Column("url", String, nullable=False),
    Column("tries", Integer, nullable=False),
    Column("due_at", Double, nullable=False),
)
