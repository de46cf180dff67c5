"""A table of labels, joined to bags by their ids."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from core.data.labels import as_text, find_class
from core.errors import InputError, quote, quote_some
from core.formats.context import ROLES, Context, Draft, File, parsing
from core.formats.sniff import unpacked
from core.formats.tables import names as usual
from core.formats.tables.cells import clean_ids, is_number
from core.formats.tables.columns import Layout, assign_role, describe, given_layout
from core.formats.tables.grouping import gather
from core.formats.tables.table import Table
from core.formats.tables.tabular import TABLES

_ENDINGS = "h5|hdf5|np[yz]|pt|[ct]sv|txt|parquet|svs|tiff?|ndpi|mrxs|scn|czi|bif|png|jpe?g|wav"
_ENDING = re.compile(rf"\.({_ENDINGS})(\.gz)?$", re.IGNORECASE)
_MAY_NAME_OTHER_COLUMNS = ("ignore_columns", *(f"{r}_column" for r in ROLES if r != "label"))
_Fields = dict[str, Sequence[Any]]


class Matcher:
    """Finds a bag by its id, be that written with a folder, a file's ending or in another case."""

    def __init__(self, ids: Iterable[str]) -> None:
        self._ids = {name: name for name in ids}
        counts = Counter(map(_stem, self._ids))
        self._stems = {_stem(name): name for name in self._ids if counts[_stem(name)] == 1}

    def find(self, cell: str) -> str | None:
        name = clean_ids([cell])[0] or ""
        exact = self._ids.get(cell.strip()) or self._ids.get(name)
        return exact or self._ids.get(_ENDING.sub("", name)) or self._stems.get(_stem(name))

    def count(self, cells: Iterable[str]) -> int:
        return len({self.find(cell) for cell in cells} - {None})


def read_labels(file: File, ids: Sequence[str], context: Context) -> _Fields:
    """Read the table's rows for the bags with these ids, in their order, and report mismatches."""
    options = replace(context.options, format=None, coords_columns=(), keep_columns=())
    if "header" in context.details.get("first_file", context.details):
        # The bags are in tables too, and these options were meant for them.
        options = replace(options, delimiter=None, header=None, skip_rows=None, sheet=None)
    own = context.inner(options=options)
    matcher, rows = Matcher(ids), None
    with context.part("the table of labels"), unpacked(file, own) as (plain, kind):
        if kind not in TABLES:
            raise InputError(f"expected CSV, TSV, Parquet or xlsx, got {kind}", "unknown_format")
        with parsing(kind):
            rows = _read_rows(_open(plain, kind, matcher, own), matcher, own)
        own.raise_problems()
    context.details["labels"] = own.details
    for warning in own.warnings:
        context.warn(f"the table of labels: {warning}")
    return {} if rows is None else _in_order(rows, ids, matcher, context)


def label_bags(draft: Draft, file: File, context: Context) -> None:
    """Join a table of labels to the bags."""
    if None in (ids := [as_text(name) for name in draft.per_bag.get("bag", [None])]):
        raise InputError("a table of labels is matched by id, but the bags have no ids")
    for role, values in read_labels(file, [name or "" for name in ids], context).items():
        pairs = list(zip(draft.per_bag.get(role, [None] * len(ids)), values, strict=True))
        draft.per_bag[role] = [own if given is None else given for own, given in pairs]
        for name, (own, given) in zip(ids, pairs if role == "label" else (), strict=False):
            if own is not None and given is not None and find_class(own, [given]) is None:
                cause = f"two labels, {quote(own)} in its file and {quote(given)} in the table"
                context.report(f"bag {quote(name)}: {cause}", "conflicting_labels")


def _stem(name: str) -> str:
    return usual.loose(_ENDING.sub("", re.split(r"[/\\]", name)[-1]))


def _open(file: File, kind: str, matcher: Matcher, context: Context) -> Table:
    """Open the table. Where no usual name shows a header, a row that names no bag is one."""
    if context.options.header is None:
        trial = context.inner(options=replace(context.options, header=False))
        first = TABLES[kind](file, trial).sample[0]
        is_data = matcher.count(first) or all(map(is_number, first))
        header = sum(map(usual.is_usual, first)) > 1 or not is_data or bool(trial.problems)
        context.options = replace(context.options, header=header)
    return TABLES[kind](file, context)


def _read_rows(table: Table, matcher: Matcher, context: Context) -> _Fields:
    layout = given_layout(table, context, _MAY_NAME_OTHER_COLUMNS)
    if layout.roles.get("bag") is None:
        layout.roles["bag"] = _id_column(table, layout, matcher)
    for role in ROLES:
        assign_role(table, layout, role)
    if "label" not in layout.roles:
        layout.roles["label"] = _label_column(table, layout)
    for role in ROLES:
        if (wanted := context.wanted(role)) is not None and role not in layout.roles:
            context.warn(f"{role}_column: it has no column {quote(wanted)}")
    context.details |= {k: v for k, v in describe(table, layout).items() if k.endswith("_column")}
    keys = dict(zip(layout.keys, table.read(list(layout.keys.values()))[0], strict=True))
    rows = gather(np.empty((len(keys["bag"]), 0)), keys, table.place, context).per_bag
    if usual.rank(str(table.name(layout.keys["bag"])), "group") is not None:
        rows.setdefault("group", rows["bag"])
    return rows


def _id_column(table: Table, layout: Layout, matcher: Matcher) -> int:
    """Choose the column that names most bags; on a tie, the one whose name says so."""

    def merit(column: int) -> tuple[bool, int, int]:
        name, count = str(table.name(column)), matcher.count(table.cells(column))
        rank = usual.rank(name, "bag")
        # Row numbers and 0/1 labels match numbered files by chance.
        if table.names and (not table.names[column] or usual.rank(name, "label") is not None):
            count //= 2
        return rank is not None and count > 0, count, -9 if rank is None else -rank

    if not (columns := layout.features(table.width)):
        raise InputError("it has no column of bag ids; name one with `bag_column`")
    return max(columns, key=merit)


def _label_column(table: Table, layout: Layout) -> int:
    names = table.names or [""] * table.width
    rest = [
        column
        for column in layout.features(table.width)
        if not usual.is_id(names[column]) and not (table.names and usual.is_index(names[column]))
    ]
    if len(rest) != 1:
        known = quote_some([table.name(column) for column in range(table.width)])
        cause = f"it is not clear which of the columns {known} holds the labels"
        raise InputError(f"{cause}; name it with `label_column`", "ambiguous_file")
    return rest[0]


def _in_order(rows: _Fields, ids: Sequence[str], matcher: Matcher, context: Context) -> _Fields:
    places: dict[str, int] = {}
    strays = []
    for place, cell in enumerate(rows.pop("bag")):
        if (name := matcher.find(cell)) is None:
            strays.append(cell)
        elif places.setdefault(name, place) != place:
            context.report(f"bag {quote(name)}: the table of labels names it in two ways")
    lacking = [name for name in ids if name not in places]
    for names, what in (
        (lacking, "the table of labels has no row for these bags"),
        (strays, "these ids in the table of labels match no bag"),
    ):
        if names and (context.options.unmatched == "refuse" or not places):
            advice = "; `unmatched=allow` accepts that" if places else ""
            context.report(f"{what}: {quote_some(names, 20)}{advice}", "unmatched_ids")
        elif names:
            context.warn(f"{what}: {quote_some(names)}")
    return {
        role: [values[places[name]] if name in places else None for name in ids]
        for role, values in rows.items()
    }
