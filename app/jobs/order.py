"""What a worker hands to its child. The worker itself imports no numerical library."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from app.processes.children import Parent


@dataclass(frozen=True)
class FitRequest:
    job_id: str
    blob_id: str
    dataset_id: str | None
    source: str | None
    recipe: dict[str, Any]
    output: Path


def run_fit(parent: Parent, order: FitRequest) -> dict[str, Any]:
    from app.jobs.fit import fit

    return fit(parent, order)
