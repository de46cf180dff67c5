"""Predictions, and what every question to a model about bags has."""

from typing import Annotated, Literal

from pydantic import Field

from app.schemas.bags import WithBagsOrDataset
from app.schemas.common import Id, Label, Outcome, Ref, Reply


class Question(WithBagsOrDataset):
    model: Ref
    outcome: Outcome = None


class PredictRequest(Question):
    explain: int | None = Field(None, ge=0, description="How many instances to name for each bag.")
    indices: list[Annotated[int, Field(ge=0)]] | None = Field(
        None, min_length=1, max_length=10_000, description="Predict only these bags, from 0."
    )
    output: Literal["json", "csv", "geojson", "instances"] | None = Field(
        None,
        description="`csv` gives a table, as does `Accept: text/csv`. `geojson` gives a bag's heat "
        "map for QuPath, or a zip of several; `instances` a table with a row for each instance.",
    )
    label: Label | None = Field(
        None, description="The class that a heat map is for; by default each bag's predicted one."
    )
    patch_size: float | None = Field(
        None, gt=0, le=1e12, description="A tile's side in the units of `coords`, for `geojson`."
    )
    pixel_size: float | None = Field(
        None, ge=1e-9, description="For `geojson`, where `coords` are not pixels: one pixel's side."
    )
    by: Literal["bag", "group"] | None = Field(None, description="`group` answers once a group.")
    record: bool | None = Field(
        None, description="Keep the answers, for feedback. The service's setting is the default."
    )
    keep_in: Id | None = Field(
        None, description="Record, and add the bags to this data set, where feedback labels them."
    )


class Answer(Reply):
    model: str = Field(description="The exact version that answered.")
    warnings: list[str] = Field(description="About how a file was read, and about the answer.")


class Contribution(Reply, json_schema_serialization_defaults_required=False):
    index: int
    contribution: float
    coords: list[float] | None = Field(None, description="Present if the bag has coordinates.")


class Decision(Reply, json_schema_serialization_defaults_required=False):
    """What a model of one outcome says. For several, these fields are under `outcomes`."""

    label: Label | None = None
    scores: list[float] | None = None
    probabilities: list[float] | None = Field(None, description="Null if not calibrated.")
    unfamiliar: bool | None = Field(
        description="Whether the bag is unlike those that the model was fitted on; null if the "
        "model cannot tell."
    )
    review: bool | None = Field(
        None, description="Whether a person should decide. Absent if the model never says so."
    )
    threshold: float | None = Field(
        None, description="The second class is chosen from this probability on. Absent at one half."
    )
    task: str | None = Field(
        None, description="Present for a model with tasks; null where the shared weights were used."
    )
    instances: list[Contribution] | None = Field(None, description="With `explain`; largest first.")
    baseline: float | None = Field(None, description="The score, less all instances' shares.")


class Prediction(Decision, json_schema_serialization_defaults_required=False):
    id: str | None
    index: int | None = Field(
        None, description="Present where removed bags have left gaps in a data set's indices."
    )
    prediction_id: str | None = Field(None, description="Present if the answer is recorded.")
    group: str | None = Field(None, description="Present if any bag has a group.")
    bags: list[int] | None = Field(None, description="With `by`: the bags that it answers for.")
    outcomes: dict[str, Decision] | None = Field(
        None, description="Present for several outcomes. `unfamiliar` and `review` are then of any."
    )


class OutcomeClasses(Reply):
    classes: list[Label]


class Predictions(Answer, json_schema_serialization_defaults_required=False):
    classes: list[Label] = Field(description="Empty for several outcomes.")
    outcomes: dict[str, OutcomeClasses] | None = None
    predictions: list[Prediction]
