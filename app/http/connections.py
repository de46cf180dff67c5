"""Dropping clients that have stalled, which uvicorn would wait for without end, or that garble."""

import asyncio
import json
from typing import cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from app.errors import ServiceError
from app.http.joining import JoiningTransport
from app.http.problems import PROBLEM_TYPE, problem_of


def impatient_protocol(seconds: float) -> type[asyncio.Protocol]:
    """Return uvicorn's protocol with a look at each connection every `seconds`.

    It is closed if it has taken none of its reply since the last look, or has still not sent its
    headers. A body that stalls is `app.http.body`'s business.
    """

    class Impatient(HttpToolsProtocol):
        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(cast(asyncio.Transport, JoiningTransport(transport)))
            self._look(None)

        def connection_lost(self, exc: Exception | None) -> None:
            self._next_look.cancel()
            super().connection_lost(exc)

        def resume_writing(self) -> None:
            self._next_look.cancel()
            self._look(None)
            super().resume_writing()

        def send_400_response(self, msg: str) -> None:
            cause = "this is not sound HTTP, or its URL is longer than 64 KB"
            body = json.dumps(problem_of(ServiceError(400, "invalid_http", cause)))
            head = f"content-type: {PROBLEM_TYPE}\r\ncontent-length: {len(body)}"
            reply = f"HTTP/1.1 400 Bad Request\r\nconnection: close\r\n{head}\r\n\r\n{body}"
            self.transport.write(reply.encode())
            self.transport.close()

        def _look(self, before: object) -> None:
            unsent = self.transport.get_write_buffer_size()
            is_idle = self.cycle is None or self.cycle.response_complete
            awaits_headers = is_idle and self.timeout_keep_alive_task is None
            now = (unsent, self.cycle) if unsent or awaits_headers else None
            if now is not None and now == before:
                self.transport.abort()
            else:
                self._next_look = self.loop.call_later(seconds, self._look, now)

    return Impatient
