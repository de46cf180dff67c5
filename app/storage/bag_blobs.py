"""Storing and loading bags: their numbers go to a blob, and the rest to `Contents`."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import msgspec
import numpy as np
import sqlalchemy as sa
from scipy import sparse
from sqlalchemy.orm import Session, undefer

from app.errors import not_found
from app.settings import Settings
from app.storage import blobs, cache
from app.storage.arrays import Run, load_array, write_array
from app.storage.contents import Contents, contents_of, picked
from app.storage.database import Database
from app.storage.tables import Dataset, Job
from core.data import Array, Bags, Imputed, replace
from core.errors import quote

_CSR = ("data", "indices", "indptr")
_IMPUTED = ("medians", "rows", "columns")


@contextmanager
def staged_bags(database: Database, bags: Bags) -> Iterator[tuple[str, Contents]]:
    """Store the numbers, and yield their blob's id with the contents. See `blobs.staged`."""
    runs: dict[str, list[Run]] = {}

    def write(stream: IO[bytes]) -> None:
        for name, array in _arrays(bags).items():
            runs[name] = write_array(stream, stream.name, array)

    with blobs.staged(database, write) as blob_id:
        yield blob_id, contents_of(bags, runs)


def unstored(bags: Bags) -> Contents:
    """Return the contents that the bags would have, to describe them before they are stored."""
    return contents_of(bags, {name: [] for name in _arrays(bags)})


def load_bags(database: Database, contents: Contents, folder: Path | None = None) -> Bags:
    """Load stored bags, through their `folder` of the cache. They were checked on the way in."""
    arrays = {
        name: load_array(database, runs, folder and folder / name)
        for name, runs in contents.arrays.items()
    }
    offsets = np.cumsum([0, *contents.sizes], dtype=np.int64)
    shape = int(offsets[-1]), contents.n_features
    if contents.is_sparse:
        if len(arrays["data"]) < 2**31:  # or SciPy would widen the indices, in memory
            arrays["indptr"] = arrays["indptr"].astype(arrays["indices"].dtype, copy=False)
        instances = sparse.csr_array(tuple(arrays[name] for name in _CSR), shape=shape)
    else:
        instances = arrays["X"].reshape(shape)
    cells = [arrays[key] for name in _IMPUTED if (key := f"imputed.{name}") in arrays]
    coords = arrays["coords"].reshape(shape[0], -1) if "coords" in arrays else None
    numbers = {"instances": instances, "offsets": offsets, "coords": coords}
    return replace(contents.outline(), **numbers, imputed=Imputed(*cells) if cells else None)


def load_cached(database: Database, settings: Settings, contents: Contents) -> Bags:
    fits = 4 * contents.count("data" if contents.is_sparse else "X") < settings.dataset_cache_bytes
    return load_bags(database, contents, cache.folder_of(settings, contents) if fits else None)


def load_some(
    database: Database, settings: Settings, contents: Contents, indices: list[int]
) -> Bags:
    """Load some of a data set's bags. A few slides are read without the others."""
    is_few = len(indices) * blobs.CHUNK_BYTES < contents.count("X")
    if is_few and contents.arrays.keys() <= {"X", "coords"}:
        return load_bags(database, picked(contents, indices))
    return load_cached(database, settings, contents).take(indices)


def load_released_dataset(database: Database, dataset_id: str) -> Bags:
    """Load a data set as it was under schema 0001, whose blob still holds that day's fields."""
    row, contents = read_dataset(database, dataset_id)
    try:
        with zipfile.ZipFile(blobs.open_blob(database, row.blob_id)) as archive:
            header = msgspec.json.decode(np.load(archive.open("header.npy")).tobytes())
    except zipfile.BadZipFile:
        raise not_found(f"data set {quote(dataset_id)} is not of schema 0001") from None
    fields = {name: header[name] and tuple(header[name]) for name in ("labels", "groups", "tasks")}
    return replace(load_bags(database, contents)[: header["shape"][0]], **fields)


def job_contents(database: Database, job_id: str) -> Contents:
    """Return a job's bags, as they were when it was submitted."""
    with database.read() as session:
        stored = session.scalar(sa.select(Job.contents).filter_by(id=job_id))
    if stored is None:
        raise not_found(f"job {quote(job_id)} has ended")
    return Contents.decode(stored)


def read_dataset(database: Database, dataset_id: str) -> tuple[Dataset, Contents]:
    """Return a data set's row and its contents, both of one revision."""
    with database.read() as session:
        row = find_dataset(session, dataset_id, with_contents=True)
    return row, Contents.decode(row.contents)


def find_dataset(session: Session, dataset_id: str, *, with_contents: bool = False) -> Dataset:
    query = sa.select(Dataset).filter_by(id=dataset_id)
    row = session.scalar(query.options(undefer(Dataset.contents)) if with_contents else query)
    if row is None:
        raise not_found(f"there is no data set {quote(dataset_id)}")
    return row


def _arrays(bags: Bags) -> dict[str, Array]:
    matrix = bags.instances
    arrays = {name: getattr(matrix, name) for name in _CSR} if bags.is_sparse else {"X": matrix}
    if bags.coords is not None:
        arrays["coords"] = bags.coords
    if bags.imputed is not None:
        arrays |= {f"imputed.{name}": getattr(bags.imputed, name) for name in _IMPUTED}
    return {name: np.ascontiguousarray(array) for name, array in arrays.items()}
