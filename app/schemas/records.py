"""Recorded predictions, their true labels, and how a model has done in service."""

from typing import Literal

from pydantic import Field

from app.schemas.changes import ChangeOptions, Changes
from app.schemas.common import Label, Outcome, Paging, Ref, Reply, Request, Time


class RecordFilter(Request, defer_build=False):
    model: Ref | None = Field(None, description="A bare name means all its versions.")
    outcome: Outcome = None
    id: str | None = Field(None, description="The bag's id.")
    search: str | None = Field(None, max_length=1000, description="Part of the bag's id.")
    group: str | None = None
    request_id: str | None = Field(None, pattern="^[A-Za-z0-9._-]{1,64}$")
    labelled: bool | None = Field(None, description="Only those with, or without, a true label.")
    unfamiliar: bool | None = None


class RecordPaging(RecordFilter, Paging):
    output: Literal["json", "csv"] = Field(
        "json", description="`csv` gives every page as one table, which /feedback takes back."
    )


class RecordRemoval(RecordFilter):
    all: bool = Field(False, description="Needed to remove records without any filter.")
    dry_run: bool = Field(False, description="Count them, and remove nothing.")


class RecordsRemoved(Reply):
    n_predictions: int = Field(description="A prediction counts once for each of its outcomes.")
    n_labelled: int


class Record(Reply):
    prediction_id: str
    id: str | None
    group: str | None
    model: str
    outcome: str | None = Field(
        description="A prediction of several outcomes has a record of each."
    )
    label: Label
    probabilities: list[float] | None
    unfamiliar: bool | None
    true_label: Label | None
    dataset: str | None = Field(description="Where `keep_in` has put the bag.")
    request_id: str | None
    created_at: Time


class TrueLabel(Request):
    prediction_id: str | None = None
    id: str | int | None = Field(None, description="The bag's id; this needs `model`.")
    label: Label | float | None = Field(None, description="Null takes a label back.")
    outcomes: dict[str, Label | float | None] | None = Field(
        None, description="In place of `label`, for a model of several outcomes."
    )


class Feedback(ChangeOptions):
    model: Ref | None = Field(
        None, description="Whose predictions the bags' ids name: all its versions', or `name:3`'s."
    )
    outcome: Outcome = None
    labels: list[TrueLabel] | None = None


class FeedbackResult(Reply):
    n_matched: int = Field(description="How many of the labels found a prediction.")
    n_predictions: int = Field(description="How many they found; a bag may have several.")
    changes: Changes = Field(description="Of the records' true labels.")
    dry_run: bool
    unmatched: list[str] = Field(description="The ids that found none.")
    warnings: list[str]


class PerformanceQuery(Request, defer_build=False):
    period: Literal["hour", "day", "week"] = Field("day", description="In UTC; from Monday.")
    outcome: Outcome = None


class ClassRecall(Reply):
    label: Label
    count: int = Field(description="The predictions whose true label this is.")
    recall: float | None


class Figures(Reply):
    n_predictions: int
    n_labelled: int
    accuracy: float | None
    low: float | None = Field(description="With `high`, the accuracy's 95% interval.")
    high: float | None
    per_class: list[ClassRecall]


class Period(Figures):
    start: Time
    class_shares: dict[str, float] = Field(description="Of the predicted labels.")
    mean_confidence: float | None = Field(description="The predicted label's mean probability.")
    unfamiliar_share: float | None


class Decline(Reply):
    since: Time = Field(description="The likeliest time of the fall.")
    accuracy_before: float
    accuracy_after: float
    label: Label | None = Field(description="The class whose recall fell; null for a general fall.")
    recall_before: float | None
    recall_after: float | None


class OutcomePerformance(Figures):
    model: str
    period: str
    periods: list[Period] = Field(description="Those with predictions, oldest first.")
    declining: bool = Field(
        description="Whether the accuracy or a class's recall has fallen. Ask as often as you like."
    )
    decline: Decline | None


class Performance(OutcomePerformance, json_schema_serialization_defaults_required=False):
    outcomes: dict[str, OutcomePerformance] | None = Field(
        None, description="For several outcomes, the figures are here, and `declining` is of any."
    )
