"""Stored data sets."""

from collections.abc import Callable, Sequence
from typing import Any

import sqlalchemy as sa

from app.requests.bags import check_class_count, take_bags
from app.requests.calls import Call, Context, Result, created, replied
from app.requests.parsing import parse_query, parse_request
from app.schemas.bags import BagPage, BagPaging, DatasetInfo, DatasetPreview, NewDataset
from app.schemas.common import Page, Paging
from app.services.dataset_summary import bag_items, preview, slips, summarise
from app.services.jobs import check_unneeded
from app.services.paging import page_of
from app.storage import blobs
from app.storage.bag_blobs import find_dataset, read_dataset, staged_bags, unstored
from app.storage.contents import Contents
from app.storage.database import Database, new_id
from app.storage.tables import Dataset
from core.data import wild_warnings


def upload_dataset(context: Context, call: Call) -> Result:
    database, parsed = context.database, parse_request(call, NewDataset, context.settings)
    received = take_bags(context, parsed)
    contents = unstored(received.bags)
    summary = _checked_summary(
        context, contents, [*received.warnings, *wild_warnings(received.bags)]
    )
    summary |= {"name": parsed.fields.name, "format": received.format, "reading": received.reading}
    if parsed.fields.dry_run:
        return replied(DatasetPreview.model_validate(summary | {"preview": preview(contents)}))
    with staged_bags(database, received.bags) as (blob_id, contents):
        row = Dataset(id=new_id("ds"), blob_id=blob_id, revision=1, contents=contents.encode())
        with database.write() as session:
            blobs.publish(session, blob_id)
            row.summary, row.created_at = summary, database.now
            session.add(row)
            session.flush()
            info = _info(row)
    return created(info, f"/datasets/{info.id}")


def change_bags(
    context: Context,
    dataset_id: str,
    change: Callable[[Contents], Contents],
    warnings: Sequence[str] = (),
    blob_id: str | None = None,
) -> Result:
    """Store the next revision, publishing the blob that it adds. `warnings` are for the reply."""

    def changed(row: Dataset, contents: Contents) -> tuple[bytes, dict[str, Any]]:
        outdated = slips(contents)
        kept = [warning for warning in row.summary["warnings"] if warning not in outdated]
        contents = change(contents)
        return contents.encode(), _checked_summary(context, contents, kept)

    seen, contents = read_dataset(context.database, dataset_id)
    stored, summary = changed(seen, contents)
    with context.database.write() as session:
        row = find_dataset(session, dataset_id)
        if row.revision != seen.revision:  # someone was quicker: build on theirs, under the lock
            stored, summary = changed(row, Contents.decode(row.contents))
        if blob_id is not None:
            blobs.publish(session, blob_id)
        row.contents, row.summary, row.revision = stored, row.summary | summary, row.revision + 1
    info = _info(row)
    info.warnings = list(dict.fromkeys([*warnings, *info.warnings]))
    return replied(info)


def list_bags(context: Context, call: Call) -> Result:
    asked = parse_query(call, BagPaging)
    row, contents = read_dataset(context.database, call.ref)
    labels, ids = contents.column("labels"), contents.column("ids")
    named = range(len(ids)) if asked.index is None else sorted(set(asked.index))
    found = [
        index
        for index in named
        if index < len(ids)
        and asked.labelled in (None, labels[index] is not None)
        and asked.id in (None, ids[index])
    ]
    start = int(asked.cursor or 0)
    rest = [index for index in found if index >= start]
    page = {
        "items": bag_items(contents, rest[: asked.limit]),
        "next": str(rest[asked.limit]) if len(rest) > asked.limit else None,
    }
    return replied(BagPage.model_validate(page | {"total": len(found), "revision": row.revision}))


def get_dataset(database: Database, dataset_id: str) -> DatasetInfo:
    with database.read() as session:
        return _info(find_dataset(session, dataset_id))


def list_datasets(database: Database, paging: Paging) -> Page[DatasetInfo]:
    with database.read() as session:
        rows, cursor = page_of(session, sa.select(Dataset), Dataset.number, paging)
        return Page(items=[_info(row) for row in rows], next=cursor)


def rename_dataset(database: Database, dataset_id: str, name: str | None) -> DatasetInfo:
    with database.write() as session:
        row = find_dataset(session, dataset_id)
        row.summary = row.summary | {"name": name}
    return _info(row)


def delete_dataset(database: Database, dataset_id: str) -> None:
    with database.write() as session:
        row = find_dataset(session, dataset_id)
        check_unneeded(session, f"data set '{dataset_id}'", dataset_id=dataset_id)
        blob_ids = Contents.decode(row.contents).blob_ids
        session.delete(row)
        for blob_id in blob_ids:
            blobs.release(session, blob_id)
    for blob_id in blob_ids:
        blobs.erase_if_hidden(database, blob_id)


def _checked_summary(context: Context, contents: Contents, warnings: list[str]) -> dict[str, Any]:
    summary = summarise(contents) | {"warnings": [*warnings, *slips(contents)]}
    check_class_count(len(summary["label_counts"]), context.settings)
    return summary


def _info(row: Dataset) -> DatasetInfo:
    own = {"id": row.id, "created_at": row.created_at, "revision": row.revision}
    return DatasetInfo.model_validate(row.summary | own)
