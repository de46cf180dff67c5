"""The fit itself, in a worker's child process. It reads the database, and never writes to it."""

import time
from typing import Any

from app.jobs.fit_request import FitRequest
from app.processes.children import Parent
from app.services import models
from app.services.ancestry import line_of, load_line
from app.services.model_blobs import describe
from app.storage.bag_blobs import load_job_bags
from app.storage.database import Database
from core.fit import inherited
from core.methods import METHODS, make_estimator
from core.model import replace

_REPORT_SECONDS = 0.05  # faster than anyone polls a job


def fit(parent: Parent, request: FitRequest) -> dict[str, Any]:
    """Write the model to `request.output`, and return its description for the registry."""
    database = Database(parent.settings)
    parent.tell((0.0, "loading the bags", None))
    bags = load_job_bags(database, request.job_id)
    recipe, options = request.recipe, dict[str, Any]()
    line = line_of(models.get_model(database, request.source)) if request.source else []
    ancestors = load_line(database, line)
    if (source := next(ancestors, None)) is not None:
        # A null in the job's parameters turns an inherited one off.
        taken = inherited(source, bags, recipe["params"], METHODS[recipe["method"]].parameters)
        options["inherit"] = tuple(taken)
    database.engine.dispose()
    estimator = make_estimator(
        recipe["method"], source, random_state=recipe["seed"], **options, **recipe["params"]
    ).fit(bags, callback=_Reporter(parent), ancestors=ancestors)
    lineage = [one.model_dump() for one in line]
    description = recipe["description"]
    report = estimator.report_
    report["warnings"] = list(dict.fromkeys([*recipe["warnings"], *report["warnings"]]))
    metadata = {"description": description, "lineage": lineage, "report": report}
    model = replace(estimator.model_, metadata=metadata)
    model.save(request.output)
    origin = {"source": request.source, "dataset": request.dataset_id, "job": request.job_id}
    return describe(model, description, origin | {"method": recipe["method"]})


class _Reporter:
    """Passes on each value of the objective, and the progress between them now and then."""

    def __init__(self, parent: Parent) -> None:
        self._parent, self._last = parent, 0.0

    def __call__(self, fraction: float, stage: str, objective: float | None) -> None:
        now = time.monotonic()
        if objective is not None or now - self._last > _REPORT_SECONDS:
            self._last = now
            self._parent.tell((float(fraction), stage, objective))
