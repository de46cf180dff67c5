"""A new job, and each method's parameters. Any that is left out is chosen from the data."""

from typing import Annotated, Literal

from pydantic import Field, SkipValidation

from app.schemas.bags import WithBagsOrDataset
from app.schemas.common import Description, Label, Name, Ref, Request

_Positive = Annotated[float, Field(ge=1e-12, le=1e12)]
_NonNegative = Annotated[float, Field(ge=0, le=1e12)]
_Count = Annotated[int, Field(ge=1)]


class AutoParams(Request):
    class_weight: Literal["balanced"] | dict[str, _Positive] | None = None
    min_recall: float | None = Field(
        None, gt=0, le=1, description="With two classes: the sensitivity to reach."
    )
    positive_label: Label | float | None = Field(
        None, description="The class that `min_recall` is about."
    )


class _SolverParams(AutoParams):
    max_iter: _Count | None = None
    tol: float | None = Field(None, ge=0, le=1)


class DictionaryParams(_SolverParams):
    n_codewords: _Count | None = None
    c1: _Positive | None = None
    c2: _Positive | None = None
    qp: Literal["auto", "cd", "cvxopt"] | None = None


class SvmParams(_SolverParams):
    lambda1: _Positive | None = None


class DsvmParams(SvmParams):
    n_atoms: _Count | None = None
    lambda2: _Positive | None = None
    gamma: _Positive | None = None
    lambda3: _NonNegative | None = None
    variance_floor: _Positive | None = None


PARAMS: dict[str, type[AutoParams]] = {
    "auto": AutoParams,
    "dictionary": DictionaryParams,
    "dtc": DictionaryParams,
    "svm": SvmParams,
    "dsvm": DsvmParams,
    "mdsvm": DsvmParams,
}


class NewJob(WithBagsOrDataset):
    name: Name = Field(description="The result becomes the next version of this model.")
    method: str
    params: Annotated[
        AutoParams | DictionaryParams | SvmParams | DsvmParams | None, SkipValidation
    ] = Field(None, description="The method's parameters; those left out are chosen from the data.")
    seed: int = Field(0, ge=0, lt=2**32)
    description: Description = None


class NewTraining(NewJob):
    method: Literal["dictionary", "dsvm", "mdsvm", "svm"] = "dictionary"


class NewAdaptation(NewJob):
    source: Ref
    method: Literal["auto", "dtc", "dsvm", "mdsvm"] = "auto"
