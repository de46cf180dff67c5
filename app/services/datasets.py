"""Stored data sets."""

from collections import Counter
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import sqlalchemy as sa

from app.schemas.bags import DatasetInfo
from app.schemas.common import Page, Paging
from app.services.jobs import check_unneeded
from app.services.paging import page_of
from app.storage import blobs
from app.storage.bag_blobs import find_dataset, write_bags
from app.storage.database import Database, new_id
from app.storage.tables import Dataset
from core.data import Bags, Ints, count_labels
from core.errors import quote_some

_SIZE_BINS = 20  # as many bars as a small chart shows
_TASKS_LISTED = 1000  # keeps a list of data sets small


def store_dataset(database: Database, bags: Bags, **facts: Any) -> DatasetInfo:
    """Store bags with `facts`: the `name`, `format`, `reading` and `warnings` of their upload."""
    summary = _summary(bags) | facts
    summary["warnings"] = [*facts["warnings"], *_warnings(bags)]
    with blobs.staged(database, partial(write_bags, bags)) as blob_id, database.write() as session:
        blobs.publish(session, blob_id)
        row = Dataset(id=new_id("ds"), blob_id=blob_id, created_at=database.now, summary=summary)
        session.add(row)
        session.flush()
        return _info(row)


def get_dataset(database: Database, dataset_id: str) -> DatasetInfo:
    with database.read() as session:
        return _info(find_dataset(session, dataset_id))


def list_datasets(database: Database, paging: Paging) -> Page[DatasetInfo]:
    with database.read() as session:
        rows, cursor = page_of(session, sa.select(Dataset), Dataset.number, paging)
        return Page(items=[_info(row) for row in rows], next=cursor)


def delete_dataset(database: Database, dataset_id: str) -> None:
    with database.write() as session:
        row = find_dataset(session, dataset_id)
        check_unneeded(session, f"data set '{dataset_id}'", dataset_id=dataset_id)
        session.delete(row)
        blobs.release(session, row.blob_id)
    blobs.erase_if_hidden(database, row.blob_id)


def _info(row: Dataset) -> DatasetInfo:
    return DatasetInfo.model_validate(row.summary | {"id": row.id, "created_at": row.created_at})


def _summary(bags: Bags) -> dict[str, Any]:
    labels = count_labels(bags.labels or ())
    tasks = Counter(filter(None, bags.tasks or ())).most_common(_TASKS_LISTED)
    return {
        "n_bags": len(bags),
        "n_instances": bags.n_instances,
        "n_features": bags.n_features,
        "n_unlabelled": len(bags) - sum(labels.values()),
        "n_groups": len(set(bags.groups or ()) - {None}),
        "label_counts": [{"label": label, "count": count} for label, count in labels.items()],
        "task_counts": [{"task": task, "count": count} for task, count in tasks],
        "bag_sizes": _sizes(bags.sizes),
        "sparse": bags.is_sparse,
        "has_coords": bags.coords is not None,
        "has_feature_names": bags.feature_names is not None,
        "feature_space": bags.feature_space,
    }


def _sizes(sizes: Ints) -> dict[str, Any]:
    least, most = int(sizes.min()), int(sizes.max())
    step = (most - least) // _SIZE_BINS + 1
    counts = np.bincount((sizes - least) // step).tolist()
    edges = pairwise(range(least, most + step + 1, step))
    histogram = [
        {"low": low, "high": end - 1, "count": count}
        for (low, end), count in zip(edges, counts, strict=True)
    ]
    return {"min": least, "median": float(np.median(sizes)), "max": most, "histogram": histogram}


def _warnings(bags: Bags) -> list[str]:
    warnings = []
    if repeated := [name for name, n in Counter(filter(None, bags.ids or ())).items() if n > 1]:
        warnings.append(f"more than one bag has the id {quote_some(repeated)}")
    spellings: dict[str, list[str]] = {}
    for label in count_labels(bags.labels or ()):
        if isinstance(label, str):
            spellings.setdefault(label.strip().casefold(), []).append(label)
    warnings += [
        f"the labels {quote_some(alike)} differ only in case or spaces, and count as different"
        for alike in spellings.values()
        if len(alike) > 1
    ]
    return warnings
