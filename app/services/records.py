"""Recorded predictions: making them, and finding them again."""

import json
import random
import time
from typing import Any

import msgspec
import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.logs import request_id
from app.schemas.common import Page
from app.schemas.records import Record, RecordPaging
from app.services.models import find_version
from app.services.paging import page_of
from app.storage.database import Database
from app.storage.record_tables import Prediction
from app.storage.records import Batch, batches, storable
from core.data import Label


def make_records(ref: str, columns: dict[str, Any], chosen: list[int]) -> list[Batch]:
    """Give each answer of `score` a `prediction_id`, and return the rows to be stored."""
    name, _, version = ref.partition(":")
    now = time.time()
    shared = name, int(version), request_id.get(), now
    # Ids that rise with time keep the writes to their index together.
    stem = f"pred_{int(now * 1000):011x}{random.getrandbits(48):012x}"
    ids = columns["prediction_id"] = [f"{stem}{place:x}" for place in range(len(chosen))]
    found = columns.get("probabilities")
    chances = [None] * len(ids) if found is None else found.tolist()
    rows = zip(
        ids,
        columns["id"],
        columns["label"],
        columns["scores"].tolist(),
        chances,
        chosen,
        strict=True,
    )
    return batches(
        (own, *shared, bag and storable(bag), spell(label), scores[best], p and p[best], p)
        for own, bag, label, scores, p, best in rows
    )


def spell(label: Label) -> str:
    """Write a label as it is stored."""
    return msgspec.json.encode(label).decode()


def of_model(session: Session, ref: str) -> list[sa.ColumnElement[bool]]:
    """Select a bare name's every version, or one version, which may have been deleted since."""
    name, _, tag = ref.partition(":")
    if not tag:
        return [Prediction.name == name]
    version = int(tag) if tag.isdecimal() else find_version(session, ref).version
    return [Prediction.name == name, Prediction.version == version]


def list_records(database: Database, paging: RecordPaging) -> Page[Record]:
    query = sa.select(Prediction)
    if paging.id is not None:
        query = query.filter_by(bag_id=storable(paging.id))
    if paging.request_id is not None:
        query = query.filter_by(request_id=paging.request_id)
    if paging.labelled is not None:
        query = query.where(Prediction.true_label.is_not(None) == paging.labelled)
    with database.read() as session:
        if paging.model is not None:
            query = query.where(*of_model(session, paging.model))
        rows, cursor = page_of(session, query, Prediction.number, paging)
        return Page(items=list(map(_record, rows)), next=cursor)


def _record(row: Prediction) -> Record:
    coded = ("label", "probabilities", "true_label")
    values = {name: json.loads(getattr(row, name) or "null") for name in coded}
    values |= {"prediction_id": row.id, "id": row.bag_id, "model": f"{row.name}:{row.version}"}
    return Record.model_validate(
        values | {"request_id": row.request_id, "created_at": row.created_at}
    )
