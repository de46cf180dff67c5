"""The table of per-bag fields. JSON, files, tables, slicing and storage all follow it."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from core.data.arrays import MAX_MAGNITUDE
from core.data.labels import as_label, as_text
from core.errors import InputError, quote


@dataclass(frozen=True)
class BagField:
    name: str
    """What one bag calls it: the key in JSON, and the role of a table's column."""
    plural: str
    """What all bags call it: the attribute of `Bags`, and the array of the native file."""
    convert: Callable[[object], Any]
    """Checks one bag's value, and returns it as plain JSON values; None where it has none."""
    is_numeric: bool = False
    """Whether a bag's value is a row of numbers, and all bags' values a matrix."""


def as_scores(value: object) -> tuple[float, ...] | None:
    """Return another model's output for one bag, given as a number or a list of them."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if value is None:
        return None
    numbers: Any = value if isinstance(value, list | tuple) else [value]
    if not numbers or not all(isinstance(number, Real) for number in numbers):
        cause = f"expected a number, or a list with one for each class, got {quote(value)}"
        raise InputError(cause, "invalid_external_scores")
    for number in numbers:
        if not abs(number) <= MAX_MAGNITUDE:
            cause = f"{'NaN' if number != number else quote(number)}, where a finite number"
            raise InputError(f"{cause} up to ±{MAX_MAGNITUDE:g} is needed", "invalid_number")
    return tuple(map(float, numbers))


# The id comes first, so that an error in any other field can name its bag.
BAG_FIELDS = (
    BagField("id", "ids", as_text),
    BagField("label", "labels", as_label),
    BagField("group", "groups", as_text),
    BagField("task", "tasks", as_text),
    BagField("external_scores", "external_scores", as_scores, is_numeric=True),
)
