"""A model as a user uploads it."""

from typing import Literal

from pydantic import Field

from app.schemas.common import Description, Label, Name, Request


class NewModel(Request):
    """The arrays are declared for the schema's sake: `core` decodes and checks them."""

    name: Name
    dictionary: list[list[float]] | None = Field(None, description="Codewords × features.")
    weights: list[float] | list[list[float]] | None = Field(
        None, description="One for each codeword: a vector for two classes, else a row a class."
    )
    mean_weights: list[float] | list[list[float]] | None = Field(
        None, description="Weights on the bag's mean instance, shaped like `weights`."
    )
    intercept: float | list[float] | None = None
    classes: list[Label | float] | None = Field(
        None, description="With two, a positive score means the second. By default [-1, 1]."
    )
    external: Literal["probabilities", "scores"] | None = Field(
        None,
        description="For a model that runs elsewhere, in place of the arrays: what its output is. "
        "Bags then carry that output as `external_scores`.",
    )
    feature_names: list[str] | None = None
    feature_space: str | None = Field(None, max_length=1000, description="The encoder's name.")
    description: Description = None
