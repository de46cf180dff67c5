"""One file for each bag, with a table of labels, in a zip, a tar or a folder."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from core.data import checks as bag_checks
from core.errors import InputError, quote, quote_some
from core.formats.cohorts.label_table import label_bags, read_labels
from core.formats.cohorts.members import Member, tar_members, zip_members
from core.formats.cohorts.roles import sort_out
from core.formats.cohorts.suffixes import ARRAY_SUFFIXES
from core.formats.context import Context, Draft, File
from core.formats.dispatch import read_draft
from core.formats.joining import Joiner
from core.formats.options import ReadOptions


def read_zip(file: File, context: Context) -> Draft:
    return read_members(zip_members(file, context), context)


def read_tar(file: File, context: Context) -> Draft:
    return read_members(tar_members(file, context), context)


def read_members(members: Sequence[Member], context: Context) -> Draft:
    context.raise_problems()
    if repeated := [str(path) for path, n in Counter(m.path for m in members).items() if n > 1]:
        raise InputError(f"the archive holds these files twice: {quote_some(repeated)}")
    bags, table = sort_out(members, context)
    with ExitStack() as stack:
        if table and context.labels is None:
            context.labels = stack.enter_context(table.copy())
            context.details["labels_file"] = str(table.path)
        draft = _read_bags(bags, context)
        if context.labels is not None:
            label_bags(draft, context.labels, context)
            context.labels = None
    return draft


def _bag_ids(members: Sequence[Member]) -> list[str]:
    """A file's name is its bag's id; where two share a name, their folders are part of it."""
    counts = Counter(member.bare.name for member in members)
    ids = [m.bare.name if counts[m.bare.name] == 1 else str(m.bare) for m in members]
    return [unicodedata.normalize("NFC", name) for name in ids]


def _read_bags(members: Sequence[Member], context: Context) -> Draft:
    joiner, all_ids = Joiner(context), []
    formats: Counter[str] = Counter()
    for member, name in zip(members, _bag_ids(members), strict=True):
        ids = [name]
        with context.part(title := quote(str(member.path), 200)):
            kind, draft = _read_member(member, name, len(members) == 1, context)
            ids = [] if draft.ids is None else list(map(str, draft.ids))
            formats[kind] += 1
            joiner.add(draft, title)
        all_ids += ids
    context.details["files"] = dict(formats)
    if len(members) > 1 and (twice := [name for name, n in Counter(all_ids).items() if n > 1]):
        context.report(f"these bags are in more than one file: {quote_some(twice)}")
    if context.problems and context.labels is not None:
        read_labels(context.labels, all_ids, context)
    context.raise_problems()
    return joiner.finish()


def _read_member(member: Member, name: str, alone: bool, context: Context) -> tuple[str, Draft]:
    """Read a file as one bag, unless it holds bags of its own. A lone file may be a data set."""
    options = replace(context.options, format=None)
    with member.copy() as file:
        own = context.inner(options=options, is_bag=True)
        may_be_data_set = alone and member.suffix not in ARRAY_SUFFIXES
        if may_be_data_set and (whole := _as_data_set(file, options, context)):
            return whole
        kind, draft = read_draft(file, own, archived=True)
    own.raise_problems()
    _adopt(own, context)
    if draft.offsets is None and draft.ids is None and draft.labels is None:
        draft.offsets = np.array([0, draft.instances.shape[0]])
    draft.offsets = bag_checks.checked_offsets(draft.offsets, draft.instances.shape[0])
    draft.coords = bag_checks.checked_coords(draft.coords, draft.instances.shape[0])
    if draft.n_bags == 1 and (draft.ids is None or not alone):
        draft.ids = [name]
    for key in ("labels", "ids", "groups", "tasks"):
        if (values := getattr(draft, key)) is not None and len(values) != draft.n_bags:
            raise InputError(f"{key}: expected {draft.n_bags}, one for each bag, got {len(values)}")
    return kind, draft


def _as_data_set(file: File, options: ReadOptions, context: Context) -> tuple[str, Draft] | None:
    """Read a file as it is read outside an archive, if it then has labels or bags of its own."""
    own = context.inner(options=options)
    kind, draft = read_draft(file, own, archived=True)
    own.raise_problems()
    if draft.labels is None and draft.n_bags in (1, draft.instances.shape[0]):
        return None
    _adopt(own, context)
    return kind, draft


def _adopt(own: Context, context: Context) -> None:
    context.details.setdefault("first_file", own.details)
    for warning in own.warnings:
        context.warn(warning)
