"""A small prediction as JSON, which the service answers without a process to read a file in."""

import json
import math

from bagshift.sending.matrices import Matrices, as_matrix, as_text

_MOST_VALUES = 10_000  # writing more takes longer than that process does to start
_PER_BAG = {"ids": "id", "groups": "group", "tasks": "task"}


def as_request(bags: Matrices) -> bytes | None:
    """Return None for bags that are better sent as a file."""
    is_plain = bags.n_stored is None and bags.fields.keys() <= {*_PER_BAG, "feature_names"}
    if not is_plain or math.prod(bags.shape) > _MOST_VALUES:
        return None
    rows = [{"instances": as_matrix(bag, "bags").astype(float).tolist()} for bag in bags]
    for plural in bags.fields.keys() & _PER_BAG:
        for row, value in zip(rows, bags.fields[plural], strict=True):
            row[_PER_BAG[plural]] = as_text(value) or None
    names = bags.fields.get("feature_names")
    request = {"bags": rows, "feature_names": None if names is None else list(map(as_text, names))}
    return json.dumps(request).encode()
