"""Recorded predictions, their true labels, and how a model has done in service."""

from typing import Literal

from pydantic import Field

from app.schemas.common import Label, Paging, Ref, Reply, Request, Time


class RecordPaging(Paging):
    model: Ref | None = Field(None, description="A bare name means all its versions.")
    id: str | None = Field(None, description="The bag's id.")
    request_id: str | None = Field(None, pattern="^[A-Za-z0-9._-]{1,64}$")
    labelled: bool | None = Field(None, description="Only those with, or without, a true label.")


class Record(Reply):
    prediction_id: str
    id: str | None
    model: str
    label: Label
    probabilities: list[float] | None
    true_label: Label | None
    request_id: str | None
    created_at: Time


class TrueLabel(Request):
    prediction_id: str | None = None
    id: str | int | None = Field(None, description="The bag's id; this needs `model`.")
    label: Label | float | None = Field(description="Null takes a label back.")


class Feedback(Request):
    model: Ref | None = Field(
        None, description="Whose predictions the bags' ids name: all its versions', or `name:3`'s."
    )
    labels: list[TrueLabel] | None = None


class FeedbackResult(Reply):
    n_matched: int = Field(description="How many of the labels found a prediction.")
    n_predictions: int = Field(description="How many they found; a bag may have several.")
    unmatched: list[str] = Field(description="The ids that found none.")
    warnings: list[str] = Field(description="About how a table was read, and ids that were reused.")


class PerformanceQuery(Request, defer_build=False):
    period: Literal["hour", "day", "week"] = Field("day", description="In UTC; from Monday.")


class Period(Reply):
    start: Time
    n_predictions: int
    class_shares: dict[str, float] = Field(description="Of the predicted labels.")
    mean_confidence: float | None = Field(description="The predicted label's mean probability.")
    n_labelled: int
    accuracy: float | None
    low: float | None = Field(description="With `high`, the accuracy's 95% interval.")
    high: float | None


class Decline(Reply):
    since: Time = Field(description="The likeliest time of the fall.")
    accuracy_before: float
    accuracy_after: float


class Performance(Reply):
    model: str
    period: str
    periods: list[Period] = Field(description="Those with predictions, oldest first.")
    n_predictions: int
    n_labelled: int
    declining: bool = Field(
        description="Whether the accuracy has fallen. Ask as often as you like."
    )
    decline: Decline | None
