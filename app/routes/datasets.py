"""/datasets, and the demo's data."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from app.http.openapi import takes
from app.http.replies import forward, small_json
from app.http.state import Shared
from app.requests.calls import Handler
from app.routes import examples
from app.routes.parameters import IdPath
from app.schemas.bags import (
    BagChanges,
    BagPage,
    BagPaging,
    DatasetInfo,
    DatasetName,
    DatasetPreview,
    NewDataset,
    WithBags,
)
from app.schemas.common import Page, Paging
from app.services import appending, datasets, demo_data, labelling

router = APIRouter(tags=["data sets"])

_LIGHT_BAGS = 20_000  # going through so many takes some tens of milliseconds


@router.post(
    "/datasets",
    status_code=201,
    response_model=DatasetInfo,
    responses={200: {"model": DatasetPreview, "description": "With `dry_run`."}},
    openapi_extra=takes(NewDataset, examples.DATASET, "name", "dry_run"),
)
async def create_dataset(request: Request) -> Response:
    """Store bags, from JSON or from a file of any supported format."""
    return await forward(request, datasets.upload_dataset, stores=True)


@router.get("/datasets")
def list_datasets(state: Shared, paging: Annotated[Paging, Query()]) -> Page[DatasetInfo]:
    """List the data sets, newest first."""
    return datasets.list_datasets(state.database, paging)


@router.get("/datasets/{dataset_id}")
def get_dataset(state: Shared, dataset_id: IdPath) -> DatasetInfo:
    return datasets.get_dataset(state.database, dataset_id)


@router.patch("/datasets/{dataset_id}", openapi_extra=takes(DatasetName, {"name": "site B"}))
async def rename_dataset(request: Request, state: Shared, dataset_id: IdPath) -> DatasetInfo:
    name = (await small_json(request, DatasetName)).name
    return await asyncio.to_thread(datasets.rename_dataset, state.database, dataset_id, name)


@router.get("/datasets/{dataset_id}/bags", response_model=BagPage)
async def list_bags(
    request: Request, state: Shared, dataset_id: IdPath, paging: Annotated[BagPaging, Query()]
) -> Response:
    """List a data set's bags, in their order."""
    return await _on_bags(request, state, dataset_id, datasets.list_bags)


@router.patch(
    "/datasets/{dataset_id}/bags",
    response_model=DatasetInfo,
    openapi_extra=takes(BagChanges, examples.CHANGES, takes_file=True),
)
async def change_bags(request: Request, state: Shared, dataset_id: IdPath) -> Response:
    """Set, correct or remove labels, groups, tasks and external scores, from JSON or a table."""
    return await _on_bags(request, state, dataset_id, labelling.edit_bags)


@router.post(
    "/datasets/{dataset_id}/bags",
    response_model=DatasetInfo,
    openapi_extra=takes(WithBags, examples.MORE_BAGS, takes_file=True),
)
async def append_bags(request: Request, state: Shared, dataset_id: IdPath) -> Response:
    """Add bags after those that a data set has."""
    return await _on_bags(request, state, dataset_id, appending.append_bags)


async def _on_bags(request: Request, state: Shared, dataset_id: str, handler: Handler) -> Response:
    info = await asyncio.to_thread(datasets.get_dataset, state.database, dataset_id)
    return await forward(request, handler, dataset_id, stores=info.n_bags <= _LIGHT_BAGS)


@router.delete("/datasets/{dataset_id}", status_code=204)
def delete_dataset(state: Shared, dataset_id: IdPath) -> None:
    """Delete a data set. While an unfinished job needs it, this gives 409."""
    datasets.delete_dataset(state.database, dataset_id)


@router.get(
    "/demo/{part}.npz",
    response_class=Response,
    responses={200: {"content": {"application/octet-stream": {}}}},
)
async def demo_file(request: Request, part: demo_data.Part) -> Response:
    """Download handwritten digits as bags of patches: a source, and a simulated new site."""
    return await forward(request, demo_data.download, part)


@router.get("/demo/labels", response_model=dict[str, int])
async def demo_labels(request: Request) -> Response:
    """Give the true label of each bag in the demo's `unlabelled.npz`, by its id."""
    return await forward(request, demo_data.true_labels)
