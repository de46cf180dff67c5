"""Reading bags from a file of any format."""

import warnings
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from core.data.arrays import unusable_values
from core.data.bags import Bags, replace
from core.data.labels import count_labels
from core.errors import MAX_PROBLEMS, InputError, LimitError, quote, quote_some
from core.formats.cohorts.members import ARCHIVES, folder_members
from core.formats.context import Context, Draft, parsing
from core.formats.dispatch import read_plain
from core.formats.missing import MISSING_ADVICE, impute, values_of
from core.formats.options import Limits, ReadOptions
from core.formats.sniff import unpacked
from core.model.form import Model

_DEFAULT_OPTIONS = ReadOptions()
_DEFAULT_LIMITS = Limits()


@dataclass(frozen=True)
class Reading:
    """A file's bags, and how the file was read; `details` holds JSON values only."""

    bags: Bags
    format: str
    details: dict[str, Any]
    warnings: list[str]


def read_bags(
    path: str | PathLike[str], *, labels: str | PathLike[str] | None = None, **options: Any
) -> Bags:
    """Read the bags of a file, or of a folder with one file for each bag.

    `labels` is a table of labels. The options are those of `POST /datasets`, such as
    `label_column="diagnosis"` or `missing="median"`. What the service would list as warnings is
    issued as `UserWarning`s.
    """
    reading = read_file(path, labels=labels, options=ReadOptions(**options))
    for message in reading.warnings:
        warnings.warn(message, stacklevel=2)
    return reading.bags


def read_file(
    path: str | PathLike[str],
    *,
    labels: str | PathLike[str] | None = None,
    options: ReadOptions = _DEFAULT_OPTIONS,
    limits: Limits = _DEFAULT_LIMITS,
    model: Model | None = None,
) -> Reading:
    """Read a file, whose format is told from its content, or a folder.

    `model` is the one that the bags are meant for: it settles what the file leaves open.
    """
    context = Context(options, limits, model)
    with ExitStack() as stack:
        context.labels = None if labels is None else stack.enter_context(Path(labels).open("rb"))
        try:
            kind, draft = _read_path(Path(path), context)
            with parsing(kind):
                bags = _finish(draft, context)
        except InputError as error:
            if isinstance(error, LimitError) or not context.problems:
                raise
            problems = list(dict.fromkeys([*context.problems, *error.problems]))[:MAX_PROBLEMS]
            raise InputError(problems, next(iter(context.problems.values()))) from None
    return Reading(bags, kind, context.details, context.warnings)


def _read_path(path: Path, context: Context) -> tuple[str, Draft]:
    if path.is_dir():
        return "folder", _cohorts().read_members(folder_members(path, context), context)
    with path.open("rb") as packed, unpacked(packed, context) as (file, kind), parsing(kind):
        if kind not in ARCHIVES:
            return read_plain(file, kind, context)
        return kind, _cohorts().read_members(ARCHIVES[kind](file, context), context)


def _cohorts() -> Any:
    """Load the reader of cohorts, and with it Arrow, only where it is needed."""
    return import_module("core.formats.cohorts.archive")


def _finish(draft: Draft, context: Context) -> Bags:
    if context.labels is not None:
        _cohorts().label_bags(draft, context.labels, context)
    context.raise_problems()
    _check_shape(draft, context)
    imputed = impute(draft, context) if context.accepts_missing and draft.instances.size else None
    draft.feature_space = context.options.feature_space or draft.feature_space
    try:
        bags = draft.to_bags()
    except InputError as error:
        # `Bags` names the unusable values in this same order.
        values = values_of(draft.instances)
        faults = unusable_values(values, MAX_PROBLEMS) if error.code == "invalid_number" else []
        gaps = {number for number, (index, _) in enumerate(faults) if np.isnan(values[index])}
        advised = [p + f"; {MISSING_ADVICE}" * (n in gaps) for n, p in enumerate(error.problems)]
        raise InputError(advised, error.code) from None
    context.check("max_classes", len(count_labels(bags.labels or ())), "distinct labels")
    _warn_of_slips(bags, context)
    return replace(bags, imputed=imputed)


def _check_shape(draft: Draft, context: Context) -> None:
    width, wanted = draft.instances.shape[1], context.options.n_features
    context.check("max_features", max(width, wanted or 0), "features")
    context.check("max_bags", draft.n_bags, "bags")
    if wanted is not None and sparse.issparse(draft.instances) and wanted > width:
        draft.instances.resize(draft.instances.shape[0], wanted)
    elif wanted not in (None, width):
        raise InputError(f"{width} features, but `n_features` is {wanted}", "wrong_width")


def _warn_of_slips(bags: Bags, context: Context) -> None:
    if twice := [name for name, count in Counter(bags.ids or ()).items() if name and count > 1]:
        context.warn(f"several bags have the id {quote_some(twice)}; they were kept apart")
    if bags.is_sparse or bags.labels is None or len(bags) < 20:  # Fewer agree by chance.
        return
    # A label that was saved among the features is at one end of them.
    for column in {0, bags.n_features - 1}:
        values = bags.instances[bags.offsets[:-1][:1000], column].tolist()
        pairs = set(zip(values, bags.labels, strict=False))
        alike = len(pairs) == len(set(values)) == len(set(bags.labels[:1000]))
        if alike and 1 < len(pairs) <= len(values) // 10:
            name = bags.feature_names[column] if bags.feature_names else column
            context.warn(f"feature {quote(name)} tells the label exactly; is it a copy of it?")
