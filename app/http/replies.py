"""From a request, through a service's handler, to the response."""

from fastapi import Request, Response

from app.http import metrics
from app.http.body import receive
from app.http.state import state_of
from app.requests.calls import Handler, Result


async def forward(request: Request, handler: Handler, *, stores: bool = False) -> Response:
    """Receive a request, run its handler away from the event loop, and reply."""
    dispatcher = state_of(request).dispatcher
    async with receive(request) as call:
        run = dispatcher.write if stores else dispatcher.in_helper
        return respond(request, await run(handler, call))


def respond(request: Request, result: Result) -> Response:
    if result.n_scored:
        metrics.BAGS_SCORED.inc(result.n_scored)
    if result.location is not None:
        result.headers["location"] = state_of(request).settings.root_path + result.location
    return Response(result.content, result.status, result.headers, result.media_type)
