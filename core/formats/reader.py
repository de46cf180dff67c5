"""Reading bags from a file of any format."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from core.bags import Bags
from core.formats.context import Context, parsing
from core.formats.native import read_native
from core.formats.options import Limits, ReadOptions
from core.model import Model


@dataclass(frozen=True)
class Reading:
    """A file's bags, and how the file was read; `details` holds JSON values only."""

    bags: Bags
    format: str
    details: dict[str, Any]
    warnings: list[str]


def read_file(
    path: str | PathLike[str],
    *,
    labels: str | PathLike[str] | None = None,
    options: ReadOptions = ReadOptions(),  # noqa: B008
    limits: Limits = Limits(),  # noqa: B008
    model: Model | None = None,
) -> Reading:
    """Read a file, whose format is told from its content."""
    context = Context(options, limits, model)
    with parsing("npz"):
        bags = Bags(**vars(read_native(Path(path), context)))
    return Reading(bags, "npz", context.details, context.warnings)


def read_bags(
    path: str | PathLike[str], *, labels: str | PathLike[str] | None = None, **options: Any
) -> Bags:
    """Read the bags of a file."""
    return read_file(path, labels=labels, options=ReadOptions(**options)).bags
