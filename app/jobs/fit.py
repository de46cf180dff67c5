"""The fit itself, in a worker's child process. It reads the database, and never writes to it."""

import time
from typing import Any

from app.jobs.fit_request import FitRequest
from app.processes.children import Parent
from app.services import models
from app.services.model_blobs import describe, load_model
from app.storage.bag_blobs import load_job_bags
from app.storage.database import Database
from core.methods import make_estimator
from core.model import replace

_REPORT_SECONDS = 0.05  # faster than anyone polls a job


def fit(parent: Parent, order: FitRequest) -> dict[str, Any]:
    """Write the model to `order.output`, and return its description for the registry."""
    database = Database(parent.settings)
    parent.tell((0.0, "loading the bags", None))
    bags = load_job_bags(database, order.job_id)
    source, lineage = None, []
    if order.source is not None:
        source = load_model(database, models.locate(database, order.source)[1])
        info = models.get_model(database, order.source)
        ancestors = [info, *info.lineage]
        lineage = [one.model_dump(include={"ref", "method", "dataset", "job"}) for one in ancestors]
    database.engine.dispose()
    recipe = order.recipe
    estimator = make_estimator(
        recipe["method"], source, random_state=recipe["seed"], **recipe["params"]
    ).fit(bags, callback=_Reporter(parent))
    description = order.recipe["description"]
    report = estimator.report_
    report["warnings"] = [*order.recipe["warnings"], *report["warnings"]]
    metadata = {"description": description, "lineage": lineage, "report": report}
    model = replace(estimator.model_, metadata=metadata)
    model.save(order.output)
    origin = {"source": order.source, "dataset": order.dataset_id, "job": order.job_id}
    return describe(model, description, origin | {"method": order.recipe["method"]})


class _Reporter:
    """Passes on each value of the objective, and the progress between them now and then."""

    def __init__(self, parent: Parent) -> None:
        self._parent, self._last = parent, 0.0

    def __call__(self, fraction: float, stage: str, objective: float | None) -> None:
        now = time.monotonic()
        if objective is not None or now - self._last > _REPORT_SECONDS:
            self._last = now
            self._parent.tell((float(fraction), stage, objective))
