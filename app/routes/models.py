"""/models. Each route expires the cache's references last, so that what it reports is served."""

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import StreamingResponse

from app.http.body import receive
from app.http.openapi import takes
from app.http.replies import forward
from app.http.state import Shared
from app.requests.parsing import parse_request
from app.routes import examples
from app.routes.parameters import AliasPath, NamePath, RefPath
from app.schemas.common import Page, Paging
from app.schemas.model_uploads import NewModel
from app.schemas.models import (
    AliasInfo,
    AliasTarget,
    ModelInfo,
    ModelPaging,
    ModelSummary,
)
from app.services import model_uploads, models
from app.storage.blobs import CHUNK_BYTES, open_blob
from core.errors import InputError


async def _expire_references(state: Shared) -> AsyncIterator[None]:
    yield
    state.models.expire()


router = APIRouter(
    prefix="/models", tags=["models"], dependencies=[Depends(_expire_references, scope="function")]
)


@router.post(
    "",
    status_code=201,
    response_model=ModelInfo,
    openapi_extra=takes(NewModel, examples.SOURCE, "name", "description", reads_bags=False),
)
async def create_model(request: Request) -> Response:
    """Store a source model, or an exported file, as the next version of `name`."""
    return await forward(request, model_uploads.upload_model, stores=True)


@router.get("")
def list_models(state: Shared, paging: Annotated[ModelPaging, Query()]) -> Page[ModelSummary]:
    """List the latest version of each model, newest name first."""
    return models.list_models(state.database, paging)


@router.get("/{ref}")
def get_model(state: Shared, ref: RefPath) -> ModelInfo:
    """Describe a version, with its lineage and the report of the job that made it."""
    return models.get_model(state.database, ref)


@router.delete("/{ref}", status_code=204)
async def delete_model(state: Shared, ref: RefPath) -> None:
    """Delete an exact version. While an alias or an unfinished job needs it, this gives 409."""
    state.models.forget(await asyncio.to_thread(models.delete_version, state.database, ref))


@router.get("/{name}/versions")
def list_versions(
    state: Shared, name: NamePath, paging: Annotated[Paging, Query()]
) -> Page[ModelSummary]:
    """List a model's versions, newest first."""
    return models.list_versions(state.database, name, paging)


@router.get(
    "/{ref}/export",
    response_class=Response,
    responses={200: {"content": {"application/octet-stream": {}}}},
)
def export_model(state: Shared, ref: RefPath) -> Response:
    """Download a version as an `.npz`, for POST /models or for `core.Model.load`."""
    exact, blob_id = models.locate(state.database, ref)
    stream = open_blob(state.database, blob_id)
    headers = {
        "content-disposition": f'attachment; filename="{exact.replace(":", "-")}.npz"',
        "content-length": str(stream.seek(0, 2)),
    }
    stream.seek(0)
    chunks = iter(lambda: stream.read(CHUNK_BYTES), b"")
    return StreamingResponse(chunks, headers=headers, media_type="application/octet-stream")


@router.put("/{name}/aliases/{alias}", openapi_extra=takes(AliasTarget, {"version": 1}))
async def set_alias(request: Request, state: Shared, name: NamePath, alias: AliasPath) -> AliasInfo:
    """Point an alias at a version: this promotes, and it rolls back."""
    async with receive(request, forms=False) as call:
        if not isinstance(call.body, bytes):
            raise InputError("expected a small JSON object with `version`", "invalid_field")
        version = parse_request(call, AliasTarget, state.settings).fields.version
    return await asyncio.to_thread(models.set_alias, state.database, name, alias, version)


@router.delete("/{name}/aliases/{alias}", status_code=204)
async def delete_alias(state: Shared, name: NamePath, alias: AliasPath) -> None:
    await asyncio.to_thread(models.delete_alias, state.database, name, alias)
    state.models.forget(f"{name}:{alias}")
