"""From a table to documents. The text stays here; the service reads the other columns."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bagshift.encoders.text_tables import Table, fold, is_prose
from bagshift.errors import InputError, some

_ID_NAMES = re.compile(r"(bag|doc|document|review|text|post|file|sample)?(id|name)|bag|file")


@dataclass
class Documents:
    texts: dict[str, str]
    """Each bag's text by its id. Rows with one id are its paragraphs."""
    rest: Table
    """The ids and the other short columns, with a row for each row of the table."""


def documents(table: Table, options: Mapping[str, Any]) -> Documents:
    if not table.rows:
        raise InputError("the table has no rows")
    if "text_column" in options:
        text = table.find(options["text_column"], "text_column")
    elif len(found := table.text_columns()) == 1:
        text = found[0]
    else:
        names = some([table.names[column] for column in found] or table.names, 30)
        cause = f"it is not clear which of the columns {names} holds the text"
        raise InputError(f"{cause}; name it with `text_column`", "ambiguous_file")
    if options.keys().isdisjoint({"header", "text_column"}) and is_prose([table.names[text]]):
        cause = f"the first row, with {table.names[text][:60]!r}, could be a header or data"
        raise InputError(f"{cause}; set `header` to true or false", "ambiguous_file")
    ids, key = _ids(table, text, options.get("bag_column"))
    paragraphs = defaultdict(list)
    for name, cell in zip(ids, table.cells(text), strict=True):
        paragraphs[name].append(cell)
    wanted = {fold(str(value)) for name, value in options.items() if name.endswith("_column")}
    private = {c for c in table.prose() if fold(table.names[c]) not in {*wanted, "label"}} | {
        text,
        key,
    }
    kept = [column for column in range(len(table.names)) if column not in private]
    kept = [column for column in kept if any(table.cells(column))]
    rows = [[name, *(row[c] for c in kept)] for name, row in zip(ids, table.rows, strict=True)]
    rest = Table(["bag_id", *(table.names[column] for column in kept)], rows)
    return Documents({name: "\n\n".join(parts) for name, parts in paragraphs.items()}, rest)


def _ids(table: Table, text: int, wanted: object) -> tuple[list[str], int | None]:
    if wanted is None:
        # `name` may well be an author's, so unlike `id` it must not join rows.
        named = (c for c in table.named(_ID_NAMES) if c != text)
        fitting = (
            c
            for c in named
            if "name" not in fold(table.names[c]) or len(set(table.cells(c))) == len(table.rows)
        )
        key = min(fitting, key=lambda c: not fold(table.names[c]).endswith("id"), default=None)
    else:
        key = None if str(wanted).lower() == "none" else table.find(wanted, "bag_column")
    if key is None:
        return [f"row-{number}" for number in range(1, len(table.rows) + 1)], None
    if "" in (ids := [cell.strip() for cell in table.cells(key)]):
        raise InputError(f"row {ids.index('') + 1} has nothing in {table.names[key]!r}, its id")
    return ids, key
