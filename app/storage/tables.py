"""The tables. Times are seconds since 1970 on the database's clock."""

from typing import Any, ClassVar

from sqlalchemy import (
    JSON,
    BigInteger,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    MetaData,
    Text,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

UNFINISHED = ("queued", "running")
IN_DATABASE = "database"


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


class Store(Base):
    """A place that holds, or has held, instances."""

    __tablename__ = "stores"
    id: Mapped[str] = mapped_column(primary_key=True)
    """A file in the store holds it too, which tells the store from an empty folder."""
    url: Mapped[str]
    """A relative path starts at the folder of the SQLite file."""
    is_current: Mapped[bool]
    """Whether new files go there. If no store is, they go to the database."""


class Blob(Base):
    """A large value. Until the row that owns it commits, it is hidden, and swept if abandoned."""

    __tablename__ = "blobs"
    id: Mapped[str] = mapped_column(primary_key=True)
    size: Mapped[int] = mapped_column(BigInteger)
    chunk_size: Mapped[int]
    published: Mapped[bool] = mapped_column(index=True)
    touched_at: Mapped[float]
    store_id: Mapped[str] = mapped_column(server_default=IN_DATABASE)
    checksum: Mapped[str | None]
    """XXH3 of 128 bits. A model has none, since its file has checksums of its own."""


class Chunk(Base):
    __tablename__ = "blob_chunks"
    blob_id: Mapped[str] = mapped_column(ForeignKey("blobs.id"), primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    data: Mapped[bytes]


class Dataset(Base):
    __tablename__ = "datasets"
    number: Mapped[int] = mapped_column(primary_key=True)
    id: Mapped[str] = mapped_column(unique=True)
    state: Mapped[str] = mapped_column(index=True)
    """`listed`; `job` for the bags that came with a job; `hidden` while it comes or goes."""
    touched_at: Mapped[float]
    created_at: Mapped[float]
    summary: Mapped[dict[str, Any]]
    revision: Mapped[int]
    next_index: Mapped[int]
    form: Mapped[dict[str, Any]] = mapped_column(deferred=True)
    """What all its bags share: see `bag_files.Form`."""
    tally: Mapped[bytes | None] = mapped_column(deferred=True)
    """The counts behind the summary. A migrated data set gets them at its first change."""


class BagFile(Base):
    """A blob with the numbers of some bags. The files of a data set do not overlap."""

    __tablename__ = "bag_files"
    __table_args__ = (Index("ix_bag_files_dataset", "dataset", "last"),)
    blob_id: Mapped[str] = mapped_column(ForeignKey("blobs.id"), primary_key=True)
    dataset: Mapped[int]
    first: Mapped[int]
    last: Mapped[int]
    members: Mapped[bytes]
    """Each bag's index and number of instances, as 32-bit integers."""
    layout: Mapped[dict[str, Any]]
    due_at: Mapped[float | None] = mapped_column(index=True)
    """When to write it anew: it holds removed bags, lies in another store, or is tiny."""


class Bag(Base):
    __tablename__ = "bags"
    __table_args__ = (
        Index("ix_bags_labelled", "labelled", "dataset", "position"),
        {"sqlite_with_rowid": False},
    )
    dataset: Mapped[int] = mapped_column(primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    """Its index, which no other bag of the data set ever gets."""
    size: Mapped[int]
    content: Mapped[int | None] = mapped_column(BigInteger)
    """The hash of its numbers. A migrated bag gets it when bags are first appended."""
    fields: Mapped[bytes]
    """A JSON object with those of `BAG_FIELDS` that it has."""
    labelled: Mapped[bool]


class BagKey(Base):
    """Finds bags by the hash of an id, a group or their numbers: see `bag_rows.KINDS`.

    An index of `bags` would be filled in random order, and each batch would rewrite most of its
    pages. This is filled in its own order.
    """

    __tablename__ = "bag_keys"
    __table_args__ = ({"sqlite_with_rowid": False},)
    dataset: Mapped[int] = mapped_column(primary_key=True)
    kind: Mapped[int] = mapped_column(primary_key=True)
    hash: Mapped[int] = mapped_column(BigInteger, primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)


class PastBag(Base):
    """A bag's fields before a change or its removal, while a job still needs them."""

    __tablename__ = "past_bags"
    dataset: Mapped[int] = mapped_column(primary_key=True)
    until: Mapped[int] = mapped_column(primary_key=True)
    """The revision that changed them. Zero marks those of release 0.1, which stay."""
    position: Mapped[int] = mapped_column(primary_key=True)
    fields: Mapped[bytes]


class Append(Base):
    """An append that came with an idempotency key, and what its reply said."""

    __tablename__ = "appends"
    dataset: Mapped[int] = mapped_column(primary_key=True)
    key_hash: Mapped[str] = mapped_column(primary_key=True)
    body_hash: Mapped[str]
    counts: Mapped[dict[str, Any]]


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
    bags: Mapped[int | None] = mapped_column(index=True)
    """Until it ends, the number of its data set, or of the one that holds its own bags."""
    next_index: Mapped[int | None]
    """That of the data set at submission. The revision is in the recipe."""


class Worker(Base):
    __tablename__ = "workers"
    id: Mapped[str] = mapped_column(primary_key=True)
    seen_at: Mapped[float]


class Component(Base):
    """The version of a library whose own migrations have been run on this database."""

    __tablename__ = "components"
    name: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[str]
