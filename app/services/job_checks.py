"""What can be wrong with a job's parameters and bags, found before it is queued."""

from typing import Any

from app.requests.bags import check_class_count
from app.requests.calls import Served
from app.schemas.params import PARAMS, NewJob
from app.schemas.validation import validate
from app.settings import Settings
from core.data import Bags, count_labels
from core.errors import InputError
from core.fit import check_problem, recall_class


def checked_params(fields: NewJob, settings: Settings) -> dict[str, Any]:
    given: object = {} if fields.params is None else fields.params
    checked = validate(PARAMS[fields.method], given, strict=True, within="params")
    params = checked.model_dump(exclude_none=True)
    limits = {
        "n_codewords": settings.max_codewords,
        "n_atoms": settings.max_atoms,
        "max_iter": settings.max_iterations,
    }
    for name, limit in limits.items():
        if params.get(name, 0) > limit:
            raise InputError(f"params.{name}: the limit is {limit}", "limit_exceeded")
    return params


def check_bags(
    bags: Bags, source: Served | None, params: dict[str, Any], settings: Settings, method: str = ""
) -> None:
    check_class_count(len(count_labels(bags.labels or ())), settings)
    model, owner = (source.model, source.owner) if source else (None, "")
    classes = check_problem(bags, model, params.get("class_weight"), owner).classes
    recall_class(params.get("min_recall"), params.get("positive_label"), classes)
