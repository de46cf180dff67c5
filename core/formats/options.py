"""What a user may say about a file, and how large a file may be.

The service's query parameters and settings, and the command line's flags, are made from these
fields. Keep this module light to import.
"""

from dataclasses import dataclass, field, fields
from typing import Literal, TypeAlias, TypeVar, get_args, get_origin

from core.errors import InputError, quote, quote_some

_T = TypeVar("_T")

Format: TypeAlias = Literal[
    "npz",
    "npy",
    "csv",
    "tsv",
    "parquet",
    "xlsx",
    "xls",
    "ods",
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
    max_unpack_ratio: int = _option(
        500, "How many times its own size a file may unpack to, once it has passed 256 MiB."
    )
    max_in_memory_bytes: int = _option(
        512 << 20,
        "The most bytes of what cannot be streamed: a workbook, a MATLAB file older than 7.3, a "
        "chunk of HDF5, or one line of text.",
    )
    max_archive_members: int = _option(200_000, "The most files that an archive may hold.")
    max_json_depth: int = _option(32, "The deepest nesting of JSON.")
    max_bags: int = _option(5_000_000, "The most bags in one file.")
    max_features: int = _option(5_000_000, "The most features that an instance may have.")
    max_columns: int = _option(100_000, "The most columns that a table may have.")
    max_name_length: int = _option(
        1_000, "The most characters in an id, a label, a group, a task or a feature's name."
    )
    max_classes: int = _option(1_000, "The most distinct labels in one data set.")


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. Whatever is left out is told from the file's content."""

    format: Format | None = field(default=None, metadata={"help": "The file's format."})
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
    score_columns: tuple[str, ...] = _option(
        (), "Columns with an external model's scores for the bag, in the order of its classes."
    )
    bag_folder: str | None = _option(
        None, "The folder that holds the bags, where an archive has several sets of features."
    )
    missing: Literal["refuse", "median"] = _option(
        "refuse", "Refuse missing values, or put each feature's median in their place."
    )
    mixed_labels: Literal["refuse", "max"] = _option(
        "refuse", "Refuse a bag whose instances differ in label, or give it the largest label."
    )
    unmatched: Literal["refuse", "allow"] = _option(
        "refuse", "Refuse or allow bags that the table of labels lacks, and its rows without a bag."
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

    def __post_init__(self) -> None:
        for entry in fields(self):
            value = getattr(self, entry.name)
            if entry.name.endswith("_columns"):
                listed = [value] if isinstance(value, str | int) else value or ()
                object.__setattr__(self, entry.name, tuple(map(str, listed)))
            elif entry.name.endswith(("_column", "sheet")) and value is not None:
                object.__setattr__(self, entry.name, str(value))
            elif (choices := _choices(entry.type)) and value not in (*choices, entry.default):
                cause = f"expected one of {quote_some(choices, 20)}, got {quote(value)}"
                raise InputError(f"{entry.name}: {cause}", "invalid_option")
        for name, least in (("n_features", 1), ("skip_rows", 0)):
            if (value := getattr(self, name)) is not None and not least <= value < 2**31:
                cause = f"expected a number from {least} to {2**31 - 1}, got {quote(value)}"
                raise InputError(f"{name}: {cause}", "invalid_option")


def _choices(annotation: object) -> tuple[object, ...]:
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    return tuple(choice for part in get_args(annotation) for choice in _choices(part))


DEFAULT_OPTIONS, DEFAULT_LIMITS = ReadOptions(), Limits()
