"""What a worker hands to its child. The worker itself imports no numerical library."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class FitRequest:
    job_id: str
    dataset_id: str | None
    revision: int | None
    source: str | None
    recipe: dict[str, Any]
    output: Path
