"""What uvicorn's HTTP protocol lacks. It uses uvicorn's internals, so that version is bounded."""

import asyncio
import json

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from app.errors import ServiceError
from app.http.problems import PROBLEM_TYPE, problem_of


def http_protocol(seconds: float) -> type[asyncio.Protocol]:
    """Return a protocol that ignores offers to upgrade, and drops clients that stall.

    It looks at each connection every `seconds`, and closes one that has taken none of its reply
    since the last look, or has still not sent its headers. A body that stalls is
    `app.http.body`'s business.
    """

    class Protocol(HttpToolsProtocol):
        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            self._look(None)

        def connection_lost(self, exc: Exception | None) -> None:
            self._next_look.cancel()
            super().connection_lost(exc)

        def resume_writing(self) -> None:
            self._next_look.cancel()
            self._look(None)
            super().resume_writing()

        def data_received(self, data: bytes) -> None:
            self._unset_keepalive_if_required()
            while data:
                try:
                    self.parser.feed_data(data)
                    return
                except httptools.HttpParserUpgrade as offer:
                    if self.parser.get_method() == b"CONNECT":
                        self.send_400_response("")
                        return
                    data = self._start_again() + data[offer.args[0] :]
                except httptools.HttpParserError:
                    self.send_400_response("")
                    return

        def on_headers_complete(self) -> None:
            if not self.parser.should_upgrade():
                super().on_headers_complete()

        def on_message_complete(self) -> None:
            if not self.parser.should_upgrade():
                super().on_message_complete()

        def send_400_response(self, msg: str) -> None:
            cause = "this is not sound HTTP, or its URL is longer than 64 KB"
            body = json.dumps(problem_of(ServiceError(400, "invalid_http", cause)))
            head = f"content-type: {PROBLEM_TYPE}\r\ncontent-length: {len(body)}"
            reply = f"HTTP/1.1 400 Bad Request\r\nconnection: close\r\n{head}\r\n\r\n{body}"
            self.transport.write(reply.encode())
            self.transport.close()

        def _start_again(self) -> bytes:
            """Return the request's head without `Upgrade`, after which the parser reads no body."""
            version = self.parser.get_http_version().encode()
            lines = [b"%b %b HTTP/%b" % (self.parser.get_method(), self.url, version)]
            lines += [b"%b: %b" % header for header in self.headers if header[0] != b"upgrade"]
            self.parser = httptools.HttpRequestParser(self)
            self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn does
            return b"\r\n".join([*lines, b"", b""])

        def _look(self, before: object) -> None:
            unsent = self.transport.get_write_buffer_size()
            is_idle = self.cycle is None or self.cycle.response_complete
            awaits_headers = is_idle and self.timeout_keep_alive_task is None
            now = (unsent, self.cycle) if unsent or awaits_headers else None
            if now is not None and now == before:
                self.transport.abort()
            else:
                self._next_look = self.loop.call_later(seconds, self._look, now)

    return Protocol
