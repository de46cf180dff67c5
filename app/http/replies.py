"""From a request, through a service's handler, to the response."""

import asyncio
from typing import TypeVar

from fastapi import Request, Response
from pydantic import BaseModel

from app.http import metrics
from app.http.body import receive
from app.http.state import state_of
from app.requests.calls import LIGHT_BYTES, Handler, Result
from app.requests.parsing import parse_request
from core.errors import InputError

_Schema = TypeVar("_Schema", bound=BaseModel)


async def forward(
    request: Request, handler: Handler, ref: str = "", *, stores: bool = False
) -> Response:
    """Receive a request, run its handler away from the event loop, and reply."""
    dispatcher = state_of(request).dispatcher
    async with receive(request, ref) as call:
        run = dispatcher.write if stores else dispatcher.in_helper
        return respond(request, await run(handler, call, request.receive))


async def predict_with(
    request: Request, handler: Handler, ref: str = "", *, forms: bool = True
) -> Response:
    """Like `forward`, for a handler that predicts; count its answers, and record them."""
    state = state_of(request)
    async with receive(request, ref, forms=forms) as call:
        result = await state.dispatcher.score(handler, call, request.receive)
    if (scored := result.scored) is not None:
        metrics.count_predictions(scored.ref, scored.n_bags)
        if scored.records:
            state.recorder.add(scored.records)
        if len(scored.records) > 1:  # too many to be written within a second of the reply
            await asyncio.to_thread(state.recorder.flush)
    return respond(request, result)


async def small_json(request: Request, schema: type[_Schema]) -> _Schema:
    """Read a few fields from the body and the query string. The body may be left out."""
    async with receive(request, forms=False) as call:
        call.body = call.body or b"{}"
        if isinstance(call.body, bytes) and len(call.body) <= LIGHT_BYTES:
            parsed = parse_request(call, schema, state_of(request).settings, files=False)
            if parsed.options is None:
                return parsed.fields
    raise InputError("expected a small JSON object", "invalid_field")


def respond(request: Request, result: Result) -> Response:
    if result.location is not None:
        result.headers["location"] = state_of(request).settings.root_path + result.location
    return Response(result.content, result.status, result.headers, result.media_type)
