"""Running a user's model, a function of one bag, on this machine."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from bagshift.display.reporter import Reporter
from bagshift.errors import InputError
from bagshift.sending.matrices import FIELDS, Matrices, as_numbers, stacked
from bagshift.sending.tables import as_csv
from bagshift.tables.suffixes import ARRAY_SUFFIXES, files_of

Function: TypeAlias = Callable[[Any], Any]

NEEDS_MATRICES = (
    "a function runs here, on the bags' matrices: give a list of them, a native .npz, or a folder "
    "of .npy or .h5 files. `core.read_bags` turns any other file into matrices, and "
    "`upload(bags, external_scores=function)` stores scores for a model that you `register`"
)
_FEATURE_KEYS = ("X", "features", "feats", "embeddings")


def score_matrices(function: Function, bags: Matrices, reporter: Reporter) -> list[Any]:
    named = ((bags.name(index), bag) for index, bag in enumerate(bags))
    return list(_scores(function, named, len(bags), reporter))


def score_files(function: Function, path: Path, reporter: Reporter) -> tuple[bytes, list[str]]:
    """Return a table with the scores of a folder's bags, and the names of its score columns."""
    paths = [p for p in files_of(path) or [path] if p.suffix.lower() in ARRAY_SUFFIXES]
    ids: list[str] = []

    def bags() -> Iterator[tuple[str, Any]]:
        for file in paths:
            if (features := _features(file)) is not None and features.size:
                ids.append(file.stem)
                yield f"bag {file.stem!r}", features.reshape(-1, features.shape[-1])

    if not (rows := list(_scores(function, bags(), len(paths), reporter))):
        raise InputError(NEEDS_MATRICES)
    columns = [f"external_score_{number}" for number in range(max(map(len, rows)))]
    cells = ([name, *row] for name, row in zip(ids, rows, strict=True))
    return as_csv(["bag_id", *columns], cells), columns


def read_native(path: Path) -> Matrices:
    with np.load(path, allow_pickle=False) as file:
        arrays = dict(file)
    if "X" in arrays and "bag_ids" not in arrays:
        instances = arrays["X"]
    elif arrays.keys() >= {"data", "indices", "indptr", "shape"}:
        from scipy import sparse

        parts = arrays["data"], arrays["indices"], arrays["indptr"]
        instances = sparse.csr_array(parts, tuple(arrays["shape"]))
    else:
        raise InputError(NEEDS_MATRICES)
    fields = {name: array for name, array in arrays.items() if name in FIELDS}
    if "labelled" in arrays and "labels" in fields:
        pairs = zip(fields["labels"], arrays["labelled"], strict=True)
        fields["labels"] = [label if is_known else None for label, is_known in pairs]
    return stacked(instances, arrays.get("offsets"), fields)


def _features(path: Path) -> Any:
    """Return None for a file of something else, such as coordinates."""
    if path.suffix.lower() == ".npy":
        return np.load(path, allow_pickle=False)
    import h5py

    with h5py.File(path) as file:
        return next((file[key][()] for key in _FEATURE_KEYS if key in file), None)


def _scores(
    function: Function, bags: Iterable[tuple[str, Any]], count: int, reporter: Reporter
) -> Iterator[list[float]]:
    with reporter.bar("running your model", count, "files") as update:
        for done, (name, bag) in enumerate(bags):
            update(done)
            try:
                output = function(bag)
            except Exception as error:
                error.add_note(f"Your function raised this on {name}.")
                raise
            row = as_numbers(output, owner := f"{name}, the function's result").squeeze()
            if row.ndim > 1:
                cause = f"expected a number for each class, got shape {row.shape}"
                raise InputError(f"{owner}: {cause}", "invalid_external_scores")
            yield row.astype(float).reshape(-1).tolist()
