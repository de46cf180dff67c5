"""HDF5: a slide's features, as CLAM, Trident and STAMP write them.

HDF5 can point at other files in three ways: links, external storage and virtual data sets. Every
object is reached through `child` and read through `read_dataset`, which refuse all three.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import h5py
import numpy as np

from core.arrays import Array, allocate, row_steps
from core.errors import InputError, quote, quote_some
from core.formats.cells import cell_text
from core.formats.context import Context, Draft, File
from core.formats.native import from_arrays, one_bag
from core.formats.variables import from_variables

_FEATURES = ("features", "feats", "embeddings", "X")
_ENCODER = ("encoder", "extractor", "feature_space")


@contextmanager
def open_hdf5(file: File) -> Iterator[Any]:
    with h5py.File(file, "r") as root:
        yield root


def read_slide(file: File, context: Context) -> Draft:
    with open_hdf5(file) as root:
        key = next((name for name in _FEATURES if root.get(name, getlink=True) is not None), None)
        if key is None:
            held = quote_some(list(root)) or "nothing"
            raise InputError(f"expected the data set 'features' or 'feats', but it holds {held}")
        context.details["key"] = key
        known = {key, "coords", "offsets", "bag_ids", "labels", "ids", "groups", "tasks"} & set(
            root
        )
        if not known & {"offsets", "bag_ids"}:
            known &= {key, "coords"}
        arrays = {name: read_dataset(child(root, name), context) for name in sorted(known)}
        attributes = [child(root, key).attrs, root.attrs]
        encoder = next(
            (found[name] for found in attributes for name in _ENCODER if name in found), None
        )
        name = attributes[0].get("name")
    features = arrays.pop(key)
    if "bag_ids" in arrays:
        draft = from_variables({"features": features, **arrays}, context)
    elif "offsets" in arrays:
        draft = from_arrays({"X": features, **arrays}, context)
    else:
        draft = one_bag(features)
        draft.ids = (
            [cell_text(name)]
            if isinstance(name, str | bytes) and not context.is_bag and draft.n_bags == 1
            else None
        )
        if (coords := arrays.get("coords")) is not None:
            draft.coords = coords.reshape(-1, coords.shape[-1]) if coords.ndim == 3 else coords
    draft.feature_space = cell_text(encoder) if isinstance(encoder, str | bytes) else None
    return draft


def child(group: Any, name: str) -> Any:
    if not isinstance(group.get(name, getlink=True), h5py.HardLink):
        raise InputError(f"{quote(name)} is a link, and links are not followed", "unsafe_file")
    return group[name]


def read_dataset(dataset: Any, context: Context) -> Array:
    """Read a data set; a large one goes to disk."""
    if not isinstance(dataset, h5py.Dataset):
        raise InputError(f"{quote(dataset.name)} is a group, not a data set")
    name = quote((dataset.name or "").lstrip("/"))
    if dataset.external or dataset.is_virtual:
        raise InputError(f"{name} keeps its data in other files, which are not read", "unsafe_file")
    n_bytes, stored = (dataset.size or 0) * dataset.dtype.itemsize, dataset.id.get_storage_size()
    context.spend("hdf5", n_bytes, min(stored, dataset.file.id.get_filesize()))
    if n_bytes and not stored:
        raise InputError(f"{name} was declared, but its values were never written", "corrupt_file")
    chunks = dataset.chunks or (1,)
    context.check(
        "max_in_memory_bytes", math.prod(chunks) * dataset.dtype.itemsize, "bytes a chunk"
    )
    if not n_bytes:
        return np.empty(dataset.shape or (0,))
    if dataset.dtype.hasobject or not dataset.ndim:
        context.check("max_bags", dataset.size, f"entries of {name}")
        return np.asarray(dataset[()])
    array = allocate(dataset.shape, dataset.dtype)
    step = -(-next(row_steps(array)).stop // chunks[0]) * chunks[0]
    for start in range(0, len(array), step):
        dataset.read_direct(array, rows := np.s_[start : start + step], rows)
    return array
