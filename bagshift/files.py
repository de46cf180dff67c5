"""Sorting local files by their endings. A test holds these lists equal to the service's."""

import re
from pathlib import Path, PurePath

ARRAY_SUFFIXES = (".npy", ".h5", ".hdf5")
TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx", ".xls", ".ods")
FEATURE_SUFFIXES = (*ARRAY_SUFFIXES, ".npz", ".mat", ".arff", ".svm", ".svmlight", ".libsvm")
SENT_SUFFIXES = (*FEATURE_SUFFIXES, *TABLE_SUFFIXES, ".jsonl", ".data", ".txt", ".json", ".dat")


def suffix_of(path: PurePath) -> str:
    """Return a file's ending, in lower case and without that of gzip."""
    return PurePath(path.name.lower().removesuffix(".gz")).suffix


def is_hidden(path: PurePath) -> bool:
    return any(part.startswith((".", "__MACOSX", "~$")) for part in path.parts)


def files_of(folder: Path) -> list[Path]:
    found = (path for path in folder.rglob("*") if not is_hidden(path.relative_to(folder)))
    return sorted(filter(Path.is_file, found), key=natural_order)


def natural_order(path: PurePath) -> list[str]:
    """Put slide-2 before slide-10."""
    return [re.sub(r"[0-9]+", lambda number: number[0].zfill(20), part) for part in path.parts]
