"""DataFrames and mappings as the tables that the service reads."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from bagshift.errors import InputError
from bagshift.frames import as_arrow, is_frame
from bagshift.sending.body import Piece, of_file
from bagshift.sending.matrices import per_bag, plain


def is_path(value: object) -> bool:
    return isinstance(value, str | PathLike)


def is_keyed(value: object) -> bool:
    """Whether this is a mapping, or a Series, which maps its index to its values."""
    return hasattr(value, "items") and not is_frame(value)


def label_tables(labels: Any, *, in_order: bool) -> list[Any] | None:
    """Return the tables that `labels` is; None if it has a label for each bag instead.

    With `in_order` the client knows the order of the bags, so a list or a Series follows it.
    """
    if labels is None:
        return []
    if is_path(labels) or is_frame(labels) or isinstance(labels, Mapping):
        return [labels]
    if not in_order and is_keyed(labels):
        return [labels]
    is_list = isinstance(labels, list | tuple)
    if is_list and all(isinstance(table, PathLike) or is_frame(table) for table in labels):
        return list(labels)
    if in_order:
        return None
    if is_list and all(is_frame(t) or (is_path(t) and Path(t).exists()) for t in labels):
        return list(labels)
    raise InputError(
        "labels: for files, give the path of a table, a DataFrame, a list of those, or a mapping "
        "from each bag's id to its label"
    )


def as_piece(table: Any) -> Piece:
    if is_path(table):
        return of_file(Path(table))
    if is_frame(table):
        return as_parquet(table, {})
    return as_csv(["bag_id", "label"], ([plain(key), plain(value)] for key, value in table.items()))


def as_parquet(frame: Any, more: Mapping[str, Any]) -> bytes:
    """Write a DataFrame, with more columns that have an entry for each row."""
    import pyarrow as pa
    from pyarrow import parquet

    table = as_arrow(frame)
    for name, values in more.items():
        cells = per_bag(values, name, len(table), "row of the DataFrame")
        texts = [None if cell is None else str(cell) for cell in cells]
        table = table.append_column(name, pa.array(texts, pa.string()))
    parquet.write_table(table, file := io.BytesIO(), use_dictionary=False)
    return file.getvalue()


def as_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    writer = csv.writer(text := io.StringIO())
    writer.writerow(header)
    writer.writerows(rows)
    return text.getvalue().encode(errors="replace")
