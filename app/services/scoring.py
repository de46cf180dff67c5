"""The one step behind every prediction, whichever route asked and whichever process runs it."""

from typing import Any

import numpy as np

from app.requests.calls import Context, Served
from core.data import Bags, Ints
from core.model import Model, align, class_scores, explain, task_places

# Within both, scoring takes a few milliseconds, and so may run on the event loop.
LIGHT_BAGS = 1000
_LIGHT_PRODUCTS = 2 * 10**8


def score(
    context: Context, served: Served, bags: Bags, n_explained: int | None = None
) -> dict[str, Any]:
    """Return the answers as columns, named as a prediction's fields: each a list or a matrix."""
    context.leave_loop_if(len(bags) > LIGHT_BAGS or _work(served.model, bags) > _LIGHT_PRODUCTS)
    model, bags = align(served.model, bags, served.owner)
    scores = class_scores(model, bags)
    chosen = scores.argmax(axis=1)
    columns: dict[str, Any] = {
        "id": bags.ids or [None] * len(bags),
        "label": [model.classes[best] for best in chosen.tolist()],
        "scores": scores,
    }
    if model.calibration is not None:
        columns["probabilities"] = model.calibration.probabilities(scores)
    if model.tasks is not None:
        names = (*model.tasks.names, None)
        columns["task"] = [names[place] for place in task_places(model, bags)]
    if n_explained:
        columns |= _explanations(model, bags, chosen, n_explained)
    return columns


def _work(model: Model, bags: Bags) -> int:
    """Count multiplications; a max costs about 8 of them, and writing out a number 1,000."""
    per_column = bags.instances.size + 8 * bags.n_instances
    n_columns = len(model.dictionary) + len(model.intercept)
    return int(n_columns * per_column + 1000 * len(bags) * len(model.classes))


def _explanations(model: Model, bags: Bags, chosen: Ints, count: int) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {"instances": [], "baseline": []}
    for start, (shares, baseline) in zip(bags.offsets, explain(model, bags, chosen), strict=False):
        top = np.argsort(-shares, kind="stable")[: min(count, len(shares))]
        found = {"index": top, "contribution": shares[top]}
        if bags.coords is not None:
            found["coords"] = bags.coords[start + top]
        columns["instances"].append(as_rows(found))
        columns["baseline"].append(baseline)
    return columns


def as_rows(columns: dict[str, Any]) -> list[dict[str, Any]]:
    lists = [some.tolist() if isinstance(some, np.ndarray) else some for some in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]
