"""Bags from a table with one row an instance."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from core.errors import InputError
from core.formats.context import ROLES, Context, Draft, File
from core.formats.tables.cells import holds_keys
from core.formats.tables.columns import Layout, complete_by_names, describe, given_layout
from core.formats.tables.delimited import open_delimited
from core.formats.tables.grouping import gather
from core.formats.tables.header import counts_up
from core.formats.tables.headerless import complete_by_content
from core.formats.tables.parquet import ParquetTable
from core.formats.tables.table import Table
from core.formats.tables.workbook import open_workbook

TABLES = {
    "csv": open_delimited,
    "tsv": open_delimited,
    "parquet": ParquetTable,
    "xlsx": open_workbook,
}
_LIST_ITEM = re.compile(r"(.*)\[\d+\]")


def read_table_file(file: File, kind: str, context: Context) -> Draft:
    return read_table(TABLES[kind](file, context), context)


def data_layout(table: Table, context: Context, optional: Sequence[str] = ()) -> Layout:
    """Return what the options say of a table of instances, beside which labels may come."""
    if context.labels is None:
        return given_layout(table, context, optional)
    options = replace(context.options, label_column=None)
    if context.is_bag:
        options = replace(options, bag_column=None, group_column=None, task_column=None)
    shared = ["ignore_columns", *(f"{role}_column" for role in ROLES)]
    return given_layout(table, context.inner(options=options), shared)


def read_table(table: Table, context: Context, layout: Layout | None = None) -> Draft:
    layout = layout or data_layout(table, context)
    complete = complete_by_content if table.names is None else complete_by_names
    complete(table, layout, context)
    context.details |= describe(table, layout)
    if not (features := layout.features(table.width)):
        raise InputError("the table has no column of features", "empty_bag")
    context.check("max_features", len(features), "features")
    blocks = [features, layout.coords] if layout.coords else [features]
    keys, (instances, *coords) = table.read(list(layout.keys.values()), blocks)
    roles = dict(zip(layout.keys, keys, strict=True))
    draft = gather(instances, roles, table.place, context, *coords)
    draft.feature_names = feature_names(table, features)
    if not context.is_bag and not (table.names is None and context.width == len(features)):
        _warn_of_roles(table, layout, draft, context)
    return draft


def feature_names(table: Table, features: Sequence[int]) -> list[str] | None:
    """Return the features' names, unless they only count the columns or one list's items."""
    if table.names is None:
        return None
    names = [table.names[column] or f"column {column + 1}" for column in features]
    lists = {match and match[1] for match in map(_LIST_ITEM.fullmatch, names)}
    return None if counts_up(names) or (len(lists) == 1 and None not in lists) else names


def _warn_of_roles(table: Table, layout: Layout, draft: Draft, context: Context) -> None:
    """Say so where a bag's id or a label, under an unusual name, may be among the features."""
    features = layout.features(table.width)
    edges = [column for column in {*features[:2], features[-1]} if column not in layout.kept]
    suspects = sorted(column for column in edges if holds_keys(table.cells(column)))
    repeating = any(len(set(table.cells(c))) < len(table.sample) for c in layout.ignored)
    if "bag" not in layout.roles and (suspects or repeating or "group" in layout.keys):
        context.warn("no column of bag ids was found, so each row is a bag; `bag_column` names one")
    if "label" not in layout.roles and context.labels is None and context.model is None:
        context.warn("no column of labels was found; `label_column` names one")
    for column in suspects:
        values = np.sort(draft.instances[:10_000, features.index(column)])
        if len(values) >= 8 and values[0] in (0, 1) and (np.diff(values) == 1).all():
            context.warn(f"{table.title(column)} counts the rows; `ignore_columns` leaves it out")
