"""The one rule for every change of labels: it can be previewed, and it counts what it does."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal, Self

from pydantic import Field

from app.schemas.common import Reply, Request


class ChangeOptions(Request):
    dry_run: bool = Field(False, description="Say what this would change, and store nothing.")
    blank: Literal["keep", "remove"] = Field(
        "keep", description="Whether a table's blank cell keeps the value or removes it."
    )


class Changes(Reply):
    n_set: int = Field(0, description="There was no value before.")
    n_changed: int = 0
    n_removed: int = 0
    n_unchanged: int = 0

    @classmethod
    def of(cls, pairs: Iterable[tuple[object, object]]) -> Self:
        """Count pairs of the old value and the new, where None is no value."""
        return cls(**Counter(_kind(old, new) for old, new in pairs))


def _kind(old: object, new: object) -> str:
    if old == new:
        return "n_unchanged"
    return "n_set" if old is None else "n_removed" if new is None else "n_changed"
