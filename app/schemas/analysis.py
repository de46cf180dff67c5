"""The questions beside prediction: how good, how far drifted, and what to label next."""

from pydantic import Field

from app.schemas.common import Label, Reply
from app.schemas.predictions import Answer, Question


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


class CalibrationBin(Reply):
    confidence: float
    accuracy: float
    count: int


class Evaluation(Answer):
    n_bags: int = Field(description="The labelled ones; the rest are skipped.")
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
