"""Predictions, and what every question to a model about bags has."""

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
    by: Literal["bag", "group"] | None = Field(None, description="`group` answers once a group.")
    record: bool | None = Field(
        None, description="Keep the answers, for feedback. The service's setting is the default."
    )


class Answer(Reply):
    model: str = Field(description="The exact version that answered.")
    warnings: list[str] = Field(description="About how a file was read, and about the answer.")


class Contribution(Reply, json_schema_serialization_defaults_required=False):
    index: int
    contribution: float
    coords: list[float] | None = Field(None, description="Present if the bag has coordinates.")


class Prediction(Reply, json_schema_serialization_defaults_required=False):
    id: str | None
    label: Label
    scores: list[float]
    probabilities: list[float] | None = Field(description="Null if the model is not calibrated.")
    prediction_id: str | None = Field(None, description="Present if the answer is recorded.")
    group: str | None = Field(None, description="Present if any bag has a group.")
    bags: list[int] | None = Field(None, description="With `by`: the bags that it answers for.")
    review: bool | None = Field(
        None, description="Present for a model with `max_error`: whether a person should decide."
    )
    threshold: float | None = Field(
        None, description="The second class is chosen from this probability on. Absent at one half."
    )
    task: str | None = Field(
        None, description="Present for a model with tasks; null where the shared weights were used."
    )
    instances: list[Contribution] | None = Field(None, description="With `explain`; largest first.")
    baseline: float | None = Field(None, description="The score, less all instances' shares.")


class Predictions(Answer):
    classes: list[Label]
    predictions: list[Prediction]
