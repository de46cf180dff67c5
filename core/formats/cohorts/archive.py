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
from core.formats.cohorts.members import Member
from core.formats.cohorts.roles import sort_out
from core.formats.cohorts.suffixes import ARRAY_SUFFIXES
from core.formats.context import ROLES, Context, Draft
from core.formats.dispatch import read_plain
from core.formats.joining import Joiner
from core.formats.sniff import unpacked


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
            ids = list(map(str, draft.per_bag.get("bag", ())))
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
    """Read a file as one bag, unless it holds bags of its own."""
    options = replace(context.options, format=None)
    with member.copy() as file:
        # A lone file is read as outside an archive, if it then has labels or bags of its own.
        for is_bag in (False, True) if alone and member.suffix not in ARRAY_SUFFIXES else (True,):
            with unpacked(file, own := context.inner(options=options, is_bag=is_bag)) as found:
                kind, draft = read_plain(*found, own)
            own.raise_problems()
            if "label" in draft.per_bag or draft.n_bags not in (1, draft.instances.shape[0]):
                break
    context.details.setdefault("first_file", own.details)
    for warning in own.warnings:
        context.warn(warning)
    if not own.is_bag:
        return kind, draft
    if draft.offsets is None and draft.per_bag.keys().isdisjoint(("bag", "label")):
        draft.offsets = np.array([0, draft.instances.shape[0]])
    draft.offsets = bag_checks.checked_offsets(draft.offsets, draft.instances.shape[0])
    draft.coords = bag_checks.checked_coords(draft.coords, draft.instances.shape[0])
    if draft.n_bags == 1 and ("bag" not in draft.per_bag or not alone):
        draft.per_bag["bag"] = [name]
    for role, values in draft.per_bag.items():
        if len(values) != draft.n_bags:
            cause = f"expected {draft.n_bags}, one for each bag, got {len(values)}"
            raise InputError(f"{ROLES[role].plural}: {cause}")
    return kind, draft
