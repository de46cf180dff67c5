"""What a user may say about a file, and how large a file may be.

The service's query parameters and settings, and the command line's flags, are made from these
fields. Keep this module light to import.
"""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias, TypeVar

_T = TypeVar("_T")

Format: TypeAlias = Literal[
    "npz",
    "npy",
    "csv",
    "tsv",
    "parquet",
    "xlsx",
    "arff",
    "svmlight",
    "matlab",
    "h5",
    "zip",
    "tar",
    "json",
    "jsonl",
]


def _option(default: _T, text: str) -> _T:
    return field(default=default, metadata={"help": text})


@dataclass(frozen=True)
class Limits:
    """The largest input that is read. Anything larger is refused with a `LimitError`."""

    max_unpacked_bytes: int = _option(64 << 30, "The most bytes that a file may unpack to.")
    max_in_memory_bytes: int = _option(
        512 << 20,
        "The most bytes of what cannot be streamed: a workbook, a variable of a MATLAB file older "
        "than 7.3, or one line of text.",
    )
    max_archive_members: int = _option(200_000, "The most files that an archive may hold.")
    max_json_depth: int = _option(32, "The deepest nesting of JSON.")
    max_bags: int = _option(5_000_000, "The most bags in one file.")
    max_features: int = _option(5_000_000, "The most features that an instance may have.")
    max_columns: int = _option(100_000, "The most columns that a table may have.")
    max_classes: int = _option(1_000, "The most distinct labels in one data set.")


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. Whatever is left out is told from the file's content."""

    format: Format | None = _option(None, "The file's format.")
    bag_column: str | None = _option(
        None, "The column of bag ids: its name, its number from 1, or 'none' if a row is a bag."
    )
    label_column: str | None = _option(
        None, "The column of labels: its name, its number from 1, or 'none'."
    )
    group_column: str | None = _option(
        None, "The column of groups, such as patients: its name, its number from 1, or 'none'."
    )
    task_column: str | None = _option(
        None, "The column of tasks or sites: its name, its number from 1, or 'none'."
    )
    ignore_columns: tuple[str, ...] = _option((), "Columns to leave out.")
    keep_columns: tuple[str, ...] = _option(
        (), "Columns that are features, although they look like ids or labels."
    )
    coords_columns: tuple[str, ...] = _option(
        (), "Columns that say where an instance lies, for explanations."
    )
    missing: Literal["refuse", "median"] = _option(
        "refuse", "Refuse missing values, or put each feature's median in their place."
    )
    mixed_labels: Literal["refuse", "max"] = _option(
        "refuse", "Refuse a bag whose instances differ in label, or give it the largest label."
    )
    n_features: int | None = _option(None, "The number of features, for sparse files.")
    feature_space: str | None = _option(None, "The name of the encoder that made the features.")
    delimiter: str | None = _option(
        None, "What separates a table's cells: one character, 'tab' or 'space'."
    )
    decimal: Literal[".", ","] | None = _option(None, "The decimal mark of a table's numbers.")
    encoding: str | None = _option(None, "The encoding of a text file, such as cp1250.")
    header: bool | None = _option(None, "Whether a table's first row names its columns.")
    skip_rows: int | None = _option(None, "How many lines above a table to leave out.")
    sheet: str | None = _option(None, "The sheet of a workbook: its name, or its number from 1.")
    zero_based: bool | None = _option(None, "Whether svmlight's feature indices start at 0.")
