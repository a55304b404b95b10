"""The first tables."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, ForeignKey, Integer, LargeBinary, String

revision = "0001"
down_revision = None


def _job_id() -> Column[str]:
    return Column("job_id", String, ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True)


def _create_jobs() -> None:
    op.create_table(
        "jobs",
        Column("id", String, primary_key=True),
        Column("owner", String, nullable=False),
        Column("analysis", String, nullable=False),
        Column("status", String, nullable=False),
        Column("lane", String, nullable=False),
        Column("turn", BigInteger, nullable=False),
        Column("attempt", Integer, nullable=False),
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
    )
    op.create_index("jobs_in_turn", "jobs", ["status", "lane", "turn", "created_at"])
    op.create_index("jobs_by_status", "jobs", ["owner", "status", "lane", "turn"])
    op.create_index("jobs_by_age", "jobs", ["owner", "created_at"])
    op.create_index("jobs_by_idempotency_key", "jobs", ["owner", "idempotency_key"], unique=True)


def upgrade() -> None:
    op.create_table(
        "keys",
        Column("name", String, primary_key=True),
        Column("hash", String, unique=True),
        Column("created_at", Double, nullable=False),
    )
    op.create_table(
        "datasets",
        Column("owner", String, primary_key=True),
        Column("id", String, primary_key=True),
        Column("rows", BigInteger, nullable=False),
        Column("bytes", BigInteger, nullable=False),
        Column("created_at", Double, nullable=False),
        Column("columns", LargeBinary, nullable=False),
        Column("parquet", LargeBinary, nullable=False),
    )
    _create_jobs()
    op.create_table("job_datasets", _job_id(), Column("dataset_id", String, primary_key=True, index=True))
    op.create_table(
        "job_files", _job_id(), Column("name", String, primary_key=True), Column("content", LargeBinary, nullable=False)
    )
    op.create_table(
        "callbacks",
        _job_id(),
        Column("url", String, nullable=False),
        Column("tries", Integer, nullable=False),
        Column("due_at", Double, nullable=False),
    )
