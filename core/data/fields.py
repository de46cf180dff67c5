"""The table of per-bag fields. JSON, files, tables, slicing and storage all follow it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from core.data.labels import as_label, as_text


@dataclass(frozen=True)
class BagField:
    name: str
    """What one bag calls it: the key in JSON, and the role of a table's column."""
    plural: str
    """What all bags call it: the attribute of `Bags`, and the array of the native file."""
    convert: Callable[[object], Any]
    """Checks one bag's value, and returns it as plain JSON values; None where it has none."""


# The id comes first, so that an error in any other field can name its bag.
BAG_FIELDS = (
    BagField("id", "ids", as_text),
    BagField("label", "labels", as_label),
    BagField("group", "groups", as_text),
    BagField("task", "tasks", as_text),
)
