"""Bags as a blob: an uncompressed `.npz` of their arrays, and their per-bag fields as JSON."""

import zipfile
from typing import IO, Any

import msgspec
import numpy as np
import sqlalchemy as sa
from scipy import sparse
from sqlalchemy.orm import Session

from app.errors import not_found
from app.storage.blobs import open_blob
from app.storage.database import Database
from app.storage.tables import Dataset, Job
from core.data import BAG_FIELDS, Bags, Imputed, read_npy, read_npz
from core.errors import quote

_FIELDS = (*(field.plural for field in BAG_FIELDS), "feature_names", "feature_space")
_NO_LIMIT = 1 << 62


def write_bags(bags: Bags, stream: IO[bytes]) -> None:
    header = {name: getattr(bags, name) for name in _FIELDS} | {"shape": bags.shape}
    arrays: dict[str, Any] = {
        "header": np.frombuffer(msgspec.json.encode(header), np.uint8),
        "offsets": bags.offsets,
    }
    if bags.is_sparse:
        arrays |= {name: getattr(bags.instances, name) for name in ("data", "indices", "indptr")}
    else:
        arrays["X"] = bags.instances
    if bags.coords is not None:
        arrays["coords"] = bags.coords
    if bags.imputed is not None:
        arrays |= {f"imputed.{name}": value for name, value in vars(bags.imputed).items()}
    np.savez(stream, **arrays)


def load_bags(database: Database, blob_id: str) -> Bags:
    """Load stored bags; large arrays are spooled to disk and memory-mapped."""
    arrays = read_npz(open_blob(database, blob_id), _NO_LIMIT)
    header = msgspec.json.decode(arrays["header"].data)
    _, width = header.pop("shape")
    instances = arrays.get("X")
    if instances is None:
        parts = arrays["data"], arrays["indices"], arrays["indptr"]
        instances = sparse.csr_array(parts, shape=(len(arrays["indptr"]) - 1, width))
    bags = Bags(instances, arrays["offsets"], coords=arrays.get("coords"), **header)
    if "imputed.medians" in arrays:
        bags.imputed = Imputed(*(arrays[f"imputed.{n}"] for n in ("medians", "rows", "columns")))
    return bags


def load_outline(database: Database, blob_id: str) -> Bags:
    """Load all but the numbers, which become zeros: enough to check a job before it is queued."""
    with zipfile.ZipFile(open_blob(database, blob_id)) as archive:
        member = archive.getinfo("header.npy")
        text = read_npy(archive.open(member), member.file_size, "header")
    header = msgspec.json.decode(text.data)
    return Bags(sparse.csr_array(tuple(header.pop("shape")), dtype=np.float32), **header)


def blob_of(database: Database, dataset_id: str) -> str:
    with database.read() as session:
        return find_dataset(session, dataset_id).blob_id


def find_dataset(session: Session, dataset_id: str) -> Dataset:
    row = session.scalar(sa.select(Dataset).filter_by(id=dataset_id))
    if row is None:
        raise not_found(f"there is no data set {quote(dataset_id)}")
    return row


def load_dataset(database: Database, dataset_id: str) -> Bags:
    return load_bags(database, blob_of(database, dataset_id))


def load_job_bags(database: Database, job_id: str) -> Bags:
    with database.read() as session:
        blob_id = session.scalars(sa.select(Job.blob_id).filter_by(id=job_id)).one()
    return load_bags(database, blob_id)
