"""/predictions, /feedback, and a model's performance in service."""

import asyncio
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from app.http.access import allow
from app.http.body import receive
from app.http.openapi import takes
from app.http.replies import forward, respond
from app.http.state import Shared
from app.routes import examples
from app.routes.parameters import RefPath
from app.schemas.common import Page
from app.schemas.records import (
    Feedback,
    FeedbackResult,
    Performance,
    PerformanceQuery,
    Record,
    RecordPaging,
)
from app.services import feedback, performance, records
from app.storage.records import WRITE_SECONDS

router = APIRouter(tags=["in service"])


@router.get("/predictions")
@allow("label")
def list_predictions(state: Shared, paging: Annotated[RecordPaging, Query()]) -> Page[Record]:
    """List the recorded predictions, newest first."""
    state.recorder.flush()
    return records.list_records(state.database, paging)


@router.post(
    "/feedback",
    response_model=FeedbackResult,
    openapi_extra=takes(Feedback, examples.FEEDBACK, "model"),
)
@allow("label")
async def give_feedback(request: Request, state: Shared) -> Response:
    """Give recorded predictions their true labels, or correct those, from JSON or a table."""
    async with receive(request) as call:
        await asyncio.to_thread(state.recorder.flush)
        while True:
            with suppress(feedback.TooSoonError):
                result = await state.dispatcher.write(feedback.give_feedback, call, request.receive)
                return respond(request, result)
            await asyncio.sleep(WRITE_SECONDS)


@router.get("/models/{ref}/performance", response_model=Performance)
@allow("full")
async def model_performance(
    request: Request, state: Shared, ref: RefPath, query: Annotated[PerformanceQuery, Query()]
) -> Response:
    """Tell a version's volume and accuracy in each period, and whether it is declining."""
    await asyncio.to_thread(state.recorder.flush)
    return await forward(request, performance.performance, ref)
