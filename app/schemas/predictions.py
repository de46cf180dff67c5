"""Predictions, and the other questions that are put to a model about bags."""

from typing import Annotated, Literal

from pydantic import Field

from app.schemas.bags import WithBagsOrDataset
from app.schemas.common import Label, Ref, Reply


class Question(WithBagsOrDataset):
    model: Ref


class PredictRequest(Question):
    explain: int | None = Field(None, ge=0, description="How many instances to name for each bag.")
    indices: list[Annotated[int, Field(ge=0)]] | None = Field(
        None, min_length=1, max_length=10_000, description="Predict only these bags, from 0."
    )
    output: Literal["json", "csv"] | None = Field(
        None, description="`csv` gives a table, as does `Accept: text/csv`."
    )


class SuggestRequest(Question):
    count: int = Field(10, ge=1, le=10_000)
    seed: int = Field(0, ge=0, lt=2**32)


class Answer(Reply):
    model: str = Field(description="The exact version that answered.")
    warnings: list[str] = Field(description="About how a file was read.")


class Contribution(Reply, json_schema_serialization_defaults_required=False):
    index: int
    contribution: float
    coords: list[float] | None = Field(None, description="Present if the bag has coordinates.")


class Prediction(Reply, json_schema_serialization_defaults_required=False):
    id: str | None
    label: Label
    scores: list[float]
    probabilities: list[float] | None = Field(description="Null if the model is not calibrated.")
    task: str | None = Field(
        None, description="Present for a model with tasks; null where the shared weights were used."
    )
    instances: list[Contribution] | None = Field(None, description="With `explain`; largest first.")
    baseline: float | None = Field(None, description="The score, less all instances' shares.")


class Predictions(Answer):
    classes: list[Label]
    predictions: list[Prediction]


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
