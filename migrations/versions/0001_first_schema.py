"""Blobs, data sets, models, aliases, jobs and workers."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _required(name: str, kind: Any, *rest: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, *rest, nullable=False, **options)


def upgrade() -> None:
    op.create_table(
        "blobs",
        _required("id", sa.Text, primary_key=True),
        _required("size", sa.BigInteger),
        _required("chunk_size", sa.Integer),
        _required("published", sa.Boolean, index=True),
        _required("touched_at", sa.Double),
    )
    op.create_table(
        "blob_chunks",
        _required("blob_id", sa.Text, sa.ForeignKey("blobs.id"), primary_key=True),
        _required("position", sa.Integer, primary_key=True),
        _required("data", sa.LargeBinary),
    )
    if op.get_bind().dialect.name == "postgresql":
        # Floats barely compress, and trying is slow.
        op.execute("ALTER TABLE blob_chunks ALTER COLUMN data SET STORAGE EXTERNAL")
    op.create_table(
        "datasets",
        _required("number", sa.Integer, primary_key=True),
        _required("id", sa.Text, unique=True),
        _required("blob_id", sa.Text, sa.ForeignKey("blobs.id")),
        _required("created_at", sa.Double),
        _required("summary", sa.JSON),
    )
    op.create_table(
        "model_names",
        _required("number", sa.Integer, primary_key=True),
        _required("name", sa.Text, unique=True),
        _required("last_version", sa.Integer),
    )
    op.create_table(
        "model_versions",
        _required("name", sa.Text, sa.ForeignKey("model_names.name"), primary_key=True),
        _required("version", sa.Integer, primary_key=True),
        _required("blob_id", sa.Text, sa.ForeignKey("blobs.id")),
        sa.Column("job_id", sa.Text, unique=True),
        _required("created_at", sa.Double),
        _required("summary", sa.JSON),
        _required("details", sa.JSON),
    )
    op.create_table(
        "aliases",
        _required("name", sa.Text, primary_key=True),
        _required("alias", sa.Text, primary_key=True),
        _required("version", sa.Integer),
        sa.ForeignKeyConstraint(
            ["name", "version"], ["model_versions.name", "model_versions.version"]
        ),
    )
    op.create_table(
        "jobs",
        _required("number", sa.Integer, primary_key=True),
        _required("id", sa.Text, unique=True),
        _required("status", sa.Text, index=True),
        _required("name", sa.Text),
        sa.Column("source", sa.Text),
        sa.Column("dataset_id", sa.Text),
        _required("blob_id", sa.Text),
        sa.Column("key_hash", sa.Text, unique=True),
        sa.Column("body_hash", sa.Text),
        _required("workflow_id", sa.Text),
        sa.Column("claim", sa.Text),
        _required("attempts", sa.Integer),
        _required("progress", sa.Double),
        sa.Column("stage", sa.Text),
        sa.Column("model", sa.Text),
        sa.Column("error_code", sa.Text),
        sa.Column("error", sa.Text),
        _required("created_at", sa.Double),
        sa.Column("started_at", sa.Double),
        sa.Column("finished_at", sa.Double),
        _required("recipe", sa.JSON),
        _required("objective", sa.JSON),
        sa.Column("report", sa.JSON),
    )
    op.create_table(
        "workers", _required("id", sa.Text, primary_key=True), _required("seen_at", sa.Double)
    )
    op.create_table(
        "components", _required("name", sa.Text, primary_key=True), _required("version", sa.Text)
    )
