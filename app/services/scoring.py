"""The one step behind every prediction, whichever route asked and whichever process runs it."""

from typing import Any

import numpy as np

from app.requests.calls import Context, Scored, Served
from app.services.records import make_records
from core.data import Bags, Ints
from core.errors import InputError, LimitError
from core.model import Model, align, decide, explain, task_places

# Within these, scoring takes a few milliseconds, and so may run on the event loop.
LIGHT_BAGS = 1000
_LIGHT_PRODUCTS = 2 * 10**8
_LIGHT_NUMBERS = 20_000


def score(
    context: Context,
    served: Served,
    bags: Bags,
    *,
    n_explained: int | None = None,
    by: str | None = None,
    record: bool | None = None,
) -> tuple[dict[str, Any], Scored]:
    """Return the answers as columns named as a prediction's fields, each a list or an array."""
    _check_cost(context, served.model, bags, n_explained or 0)
    if n_explained and by == "group":
        raise InputError(
            "explain: only a bag's answer can be explained, not a group's", "invalid_field"
        )
    model, bags = align(served.model, bags, served.owner)
    decided = decide(model, bags, by)
    chosen = decided.chosen.tolist()
    of_bags: dict[str, Any] = {"id": bags.ids or [None] * len(bags), "group": bags.groups}
    if model.tasks is not None:
        names = (*model.tasks.names, None)
        of_bags["task"] = [names[place] for place in task_places(model, bags)]
    if decided.members is not None:
        of_bags = _of_groups(of_bags, decided.members)
    columns = of_bags | {
        "label": [model.classes[best] for best in chosen],
        "scores": decided.scores,
        "probabilities": decided.probabilities,
        "threshold": decided.thresholds,
        "review": decided.review,
    }
    columns = {name: column for name, column in columns.items() if column is not None}
    if n_explained:
        columns |= _explanations(model, bags, decided.chosen, n_explained)
    is_kept = context.settings.record_predictions if record is None else record
    records = make_records(served.ref, columns, chosen) if is_kept else []
    return columns, Scored(served.ref, len(bags), records)


def _check_cost(context: Context, model: Model, bags: Bags, n_explained: int) -> None:
    """Refuse a reply that would be too large, and leave the event loop for one that is slow."""
    n_numbers = len(bags) * len(model.classes) * (1 if model.calibration is None else 2)
    n_columns = len(model.dictionary) + len(model.intercept)
    n_products = n_columns * (bags.instances.size + 8 * bags.n_instances)  # a max costs about 8
    if n_explained:
        n_named = int(np.minimum(bags.sizes, min(n_explained, bags.n_instances)).sum())
        n_numbers += n_named * (2 + (0 if bags.coords is None else bags.coords.shape[1]))
        # Explaining goes bag by bag, sorts the instances, and copies the dictionary.
        n_products += 10**6 * len(bags) + 2000 * bags.n_instances + 100 * model.dictionary.size
    if n_numbers > (limit := context.settings.max_reply_numbers):
        cause = f"the reply would hold {n_numbers} numbers; the limit is {limit}"
        raise LimitError(f"{cause}: ask about fewer bags at a time", "reply_too_large")
    context.leave_loop_if(
        len(bags) > LIGHT_BAGS or n_products > _LIGHT_PRODUCTS or n_numbers > _LIGHT_NUMBERS
    )


def _of_groups(of_bags: dict[str, Any], members: list[Ints]) -> dict[str, Any]:
    """A group's answer has the group's name as its id."""
    columns = {name: [values[own[0]] for own in members] for name, values in of_bags.items()}
    ids = [group or own for group, own in zip(columns["group"], columns["id"], strict=True)]
    return columns | {"id": ids, "bags": [own.tolist() for own in members]}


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
