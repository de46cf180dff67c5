"""/datasets, and the demo's data."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from app.http.openapi import takes
from app.http.replies import forward, respond
from app.http.state import Shared
from app.requests.calls import Call
from app.routes import examples
from app.routes.parameters import IdPath
from app.schemas.bags import DatasetInfo, NewDataset
from app.schemas.common import Page, Paging
from app.services import datasets, demo_data, uploads

router = APIRouter(tags=["data sets"])


@router.post(
    "/datasets",
    status_code=201,
    response_model=DatasetInfo,
    openapi_extra=takes(NewDataset, examples.DATASET, "name"),
)
async def create_dataset(request: Request) -> Response:
    """Store bags, from JSON or from a file of any supported format."""
    return await forward(request, uploads.upload_dataset, stores=True)


@router.get("/datasets")
def list_datasets(state: Shared, paging: Annotated[Paging, Query()]) -> Page[DatasetInfo]:
    """List the data sets, newest first."""
    return datasets.list_datasets(state.database, paging)


@router.get("/datasets/{dataset_id}")
def get_dataset(state: Shared, dataset_id: IdPath) -> DatasetInfo:
    return datasets.get_dataset(state.database, dataset_id)


@router.delete("/datasets/{dataset_id}", status_code=204)
def delete_dataset(state: Shared, dataset_id: IdPath) -> None:
    """Delete a data set. While an unfinished job needs it, this gives 409."""
    datasets.delete_dataset(state.database, dataset_id)


@router.get(
    "/demo/{part}.npz",
    response_class=Response,
    responses={200: {"content": {"application/octet-stream": {}}}},
)
async def demo_file(request: Request, state: Shared, part: demo_data.Part) -> Response:
    """Download handwritten digits as bags of patches: a source, and a simulated new site."""
    return respond(
        request, await state.dispatcher.in_helper(demo_data.download, Call(b"", ref=part))
    )
