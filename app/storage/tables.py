"""The tables. Times are seconds since 1970 on the database's clock."""

from typing import Any, ClassVar

from sqlalchemy import (
    JSON,
    BigInteger,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    MetaData,
    Text,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

UNFINISHED = ("queued", "running")


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "ix": "ix_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
        }
    )
    type_annotation_map: ClassVar = {
        str: Text,
        float: Double,
        dict[str, Any]: JSON(none_as_null=True),
        list[float]: JSON,
    }


class Blob(Base):
    """A large value. Until the row that owns it commits, it is hidden, and swept if abandoned."""

    __tablename__ = "blobs"
    id: Mapped[str] = mapped_column(primary_key=True)
    size: Mapped[int] = mapped_column(BigInteger)
    chunk_size: Mapped[int]
    published: Mapped[bool] = mapped_column(index=True)
    touched_at: Mapped[float]


class Chunk(Base):
    __tablename__ = "blob_chunks"
    blob_id: Mapped[str] = mapped_column(ForeignKey("blobs.id"), primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    data: Mapped[bytes]


class Dataset(Base):
    __tablename__ = "datasets"
    number: Mapped[int] = mapped_column(primary_key=True)
    id: Mapped[str] = mapped_column(unique=True)
    blob_id: Mapped[str] = mapped_column(ForeignKey("blobs.id"))
    """That of the first upload; `contents` names them all."""
    created_at: Mapped[float]
    summary: Mapped[dict[str, Any]]
    revision: Mapped[int]
    contents: Mapped[bytes] = mapped_column(deferred=True)


class ModelName(Base):
    """It outlives its versions, so that a number is never used twice."""

    __tablename__ = "model_names"
    number: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    last_version: Mapped[int]


class ModelVersion(Base):
    __tablename__ = "model_versions"
    name: Mapped[str] = mapped_column(ForeignKey("model_names.name"), primary_key=True)
    version: Mapped[int] = mapped_column(primary_key=True)
    blob_id: Mapped[str] = mapped_column(ForeignKey("blobs.id"))
    job_id: Mapped[str | None] = mapped_column(unique=True)
    created_at: Mapped[float]
    summary: Mapped[dict[str, Any]]
    details: Mapped[dict[str, Any]] = mapped_column(deferred=True)

    @property
    def ref(self) -> str:
        return f"{self.name}:{self.version}"


class Alias(Base):
    __tablename__ = "aliases"
    __table_args__ = (
        ForeignKeyConstraint(["name", "version"], [ModelVersion.name, ModelVersion.version]),
    )
    name: Mapped[str] = mapped_column(primary_key=True)
    alias: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[int]


class Job(Base):
    """`source`, `dataset_id` and `model` are records: they may outlive what they name."""

    __tablename__ = "jobs"
    number: Mapped[int] = mapped_column(primary_key=True)
    id: Mapped[str] = mapped_column(unique=True)
    status: Mapped[str] = mapped_column(index=True)
    name: Mapped[str]
    source: Mapped[str | None]
    dataset_id: Mapped[str | None]
    blob_id: Mapped[str]
    """The bags: the data set's, or the job's own, which go when it ends."""
    key_hash: Mapped[str | None] = mapped_column(unique=True)
    body_hash: Mapped[str | None]
    workflow_id: Mapped[str]
    """The job's current entry in the queue; an older entry does nothing when it runs."""
    claim: Mapped[str | None]
    """The attempt that may write to the job and publish its model."""
    attempts: Mapped[int] = mapped_column(default=0)
    progress: Mapped[float] = mapped_column(default=0.0)
    stage: Mapped[str | None]
    model: Mapped[str | None]
    error_code: Mapped[str | None]
    error: Mapped[str | None]
    created_at: Mapped[float]
    started_at: Mapped[float | None]
    finished_at: Mapped[float | None]
    recipe: Mapped[dict[str, Any]]
    objective: Mapped[list[float]] = mapped_column(default=list, deferred=True)
    report: Mapped[dict[str, Any] | None] = mapped_column(deferred=True)
    verdict: Mapped[str | None]
    actor: Mapped[str | None]
    contents: Mapped[bytes | None] = mapped_column(deferred=True)
    """Its bags as they were at submission, until it ends."""


class Worker(Base):
    __tablename__ = "workers"
    id: Mapped[str] = mapped_column(primary_key=True)
    seen_at: Mapped[float]


class Component(Base):
    """The version of a library whose own migrations have been run on this database."""

    __tablename__ = "components"
    name: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[str]
