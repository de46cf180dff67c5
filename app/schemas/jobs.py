"""Jobs."""

from typing import Annotated, Any, Literal

from pydantic import Field, SkipValidation

from app.schemas.bags import WithBagsOrDataset
from app.schemas.common import Description, Name, Paging, Ref, Reply, Time
from app.schemas.params import AutoParams, DictionaryParams, DsvmParams, SvmParams

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]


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


class JobPaging(Paging):
    status: Status | None = None


class JobSummary(Reply):
    id: str
    kind: str = Field(description="`train` or `adapt`.")
    status: Status
    progress: float = Field(ge=0, le=1)
    stage: str | None
    name: str
    method: str
    params: dict[str, Any] = Field(description="As given; the report has those that were used.")
    seed: int
    warnings: list[str] = Field(description="About how the job's file was read.")
    source: str | None
    dataset: str | None
    model: str | None = Field(description="The reference of the result.")
    error: str | None
    error_code: str | None
    attempts: int
    created_at: Time
    started_at: Time | None
    finished_at: Time | None


class JobInfo(JobSummary):
    objective: list[float] = Field(description="The solver's objective so far, one value a round.")
    report: dict[str, Any] | None
