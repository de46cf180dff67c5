"""A way past the router for a route that needs nothing of it."""

from collections.abc import Awaitable, Callable
from types import SimpleNamespace

from fastapi import Request, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from app.http.access import admit
from app.http.problems import route_path


class DirectRoute:
    """Calls `endpoint` directly for POST `path`: routing is dear beside a small prediction."""

    def __init__(
        self, app: ASGIApp, path: str, endpoint: Callable[[Request], Awaitable[Response]]
    ) -> None:
        self._app, self._endpoint, self._route = app, endpoint, SimpleNamespace(path=path)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope.get("method") == "POST" and route_path(scope) == self._route.path:
            scope["route"] = self._route  # the metrics are labelled with it
            admit(scope, self._endpoint)
            app = await self._endpoint(Request(scope, receive))
        await app(scope, receive, send)
