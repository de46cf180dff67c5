"""The questions beside prediction: how good, how far drifted, and what to label next."""

from typing import Annotated, Literal

from pydantic import Field

from app.schemas.bags import LabelCount
from app.schemas.common import Id, Label, Reply
from app.schemas.predictions import Answer, Question


class EvaluateRequest(Question):
    class_shares: dict[str, Annotated[float, Field(ge=0, le=1)]] | None = Field(
        None, description="How common each class is at the site, which the figures are then for."
    )
    by: Literal["bag", "group"] | None = Field(None, description="`group` counts a group once.")


class DriftRequest(Question):
    reference: Id | None = Field(
        None, description="A data set to compare with, in place of the model's own statistics."
    )


class SuggestRequest(Question):
    count: int = Field(10, ge=1, le=10_000)
    seed: int = Field(0, ge=0, lt=2**32)


class ClassResult(Reply):
    label: Label
    count: int
    recall: float | None
    precision: float | None


class RocCurve(Reply):
    label: Label
    fpr: list[float]
    tpr: list[float]
    thresholds: list[float] = Field(description="Each point calls the bags from this score on.")
    probabilities: list[float] | None = Field(
        description="The same as the class's probabilities, for a calibrated model of two classes."
    )


class ReviewResult(Reply):
    kept: float = Field(description="The share of bags that are not sent to a person.")
    error: float | None = Field(description="Among those.")


class CalibrationBin(Reply):
    confidence: float
    accuracy: float
    count: int


class Evaluation(Answer):
    n_bags: int = Field(description="The labelled bags, or groups, that the figures rest on.")
    n_seen: int = Field(
        description="The labelled bags that the model was fitted on, or whose group it was. They "
        "are left out, unless there are no others."
    )
    unknown_labels: list[LabelCount] = Field(description="These count as wrong.")
    classes: list[Label]
    accuracy: float
    low: float = Field(description="With `high`, the accuracy's 95% interval.")
    high: float
    balanced_accuracy: float
    auc: float | None
    confusion_matrix: list[list[int]] = Field(description="Rows are true, columns predicted.")
    per_class: list[ClassResult]
    roc: list[RocCurve]
    calibration: list[CalibrationBin] | None
    ece: float | None = Field(description="The expected calibration error.")
    review: ReviewResult | None = Field(description="For a model with `max_error`.")


class FeatureShift(Reply):
    index: int
    name: str | None
    shift: float = Field(description="In standard deviations of the model's own data.")
    kind: str = Field(description="Whether its `level` or its `spread` moved.")


class Drift(Answer):
    drifted: bool | None = Field(description="Null if that cannot be told; `message` says why.")
    score: float | None
    threshold: float | None
    features: list[FeatureShift]
    message: str


class SuggestedBag(Reply):
    index: int
    id: str | None


class Suggestions(Answer):
    bags: list[SuggestedBag]
