"""What many requests and replies share."""

from datetime import datetime
from typing import Annotated, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

_NAME = "[A-Za-z][A-Za-z0-9._-]{0,127}"
NAME_PATTERN = f"^{_NAME}$"
VERSION_PATTERN = f"({_NAME}|[0-9]{{1,9}})"
REF_PATTERN = f"^{_NAME}(:{VERSION_PATTERN})?$"
ID_PATTERN = "^[A-Za-z0-9_-]{1,64}$"

PATTERN_MEANINGS = {
    NAME_PATTERN: "a letter, then up to 127 letters, digits, '.', '_' or '-'",
    REF_PATTERN: "a model's name, name:version or name:alias",
    ID_PATTERN: "an id as the service gave it",
}

Name = Annotated[str, Field(pattern=NAME_PATTERN)]
Ref = Annotated[
    str, Field(pattern=REF_PATTERN, description="`name:3`, `name:alias`, or `name` for the latest.")
]
Id = Annotated[str, Field(pattern=ID_PATTERN)]
Label = bool | int | str
Description = Annotated[str | None, Field(max_length=10_000)]
Outcome = Annotated[
    str | None, Field(max_length=10_000, description="Picks one of a model's several outcomes.")
]
Time = datetime
KeyKind = Literal["full", "label", "predict"]

_Item = TypeVar("_Item")


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)


class Reply(BaseModel):
    model_config = ConfigDict(json_schema_serialization_defaults_required=True, defer_build=True)


class Page(Reply, Generic[_Item]):
    items: list[_Item]
    next: str | None = Field(description="The `cursor` of the next page, or null on the last.")


class Paging(Request, defer_build=False):
    limit: int = Field(100, ge=1, le=1000)
    cursor: str | None = Field(None, pattern="^[0-9]{1,18}$", description="A reply's `next`.")


class Caller(Reply):
    access: KeyKind
    actor: str | None = Field(description="The key's name or fingerprint; null without keys.")


class Problem(Reply):
    """An RFC 9457 problem document."""

    type: str
    title: str
    status: int
    code: str = Field(description="Stable, for programs.")
    detail: str
    problems: list[str] = Field(description="Each fault on its own, up to twenty.")
    request_id: str | None
