"""The tables of what happens in service: a model's history, and its recorded answers."""

from sqlalchemy import JSON, BigInteger, Index, Integer
from sqlalchemy.orm import Mapped, mapped_column

from app.storage.tables import Base


class Event(Base):
    """One entry of a model's history."""

    __tablename__ = "history"
    number: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(index=True)
    action: Mapped[str]
    alias: Mapped[str | None]
    version: Mapped[int | None]
    previous_version: Mapped[int | None]
    actor: Mapped[str | None]
    reason: Mapped[str | None] = mapped_column(JSON(none_as_null=True))
    """As JSON, which unlike PostgreSQL's text can hold any character."""
    created_at: Mapped[float]


class Prediction(Base):
    """A recorded answer. Labels and probabilities are JSON text; the time is the API process's."""

    __tablename__ = "predictions"
    __table_args__ = (
        Index("ix_predictions_name", "name", "version", "number"),
        # PostgreSQL's usual index refuses long values.
        Index("ix_predictions_bag_id", "bag_id", postgresql_using="hash"),
    )
    number: Mapped[int] = mapped_column(
        BigInteger().with_variant(Integer, "sqlite"), primary_key=True
    )
    id: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str]
    version: Mapped[int]
    request_id: Mapped[str | None] = mapped_column(index=True)
    created_at: Mapped[float]
    bag_id: Mapped[str | None]
    label: Mapped[str]
    score: Mapped[float]
    """That of the label. With the bag's id, it tells a bag that was sent again from a new one."""
    confidence: Mapped[float | None]
    probabilities: Mapped[str | None]
    true_label: Mapped[str | None]
