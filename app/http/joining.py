"""Sending a reply's headers and body together, which saves each reply a system call."""

import asyncio
from typing import Any


class JoiningTransport:
    """Holds a successful reply's headers until the next write, or the loop's next turn."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._loop = transport, asyncio.get_running_loop()
        self._held = b""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if self._held:
            self._send(data)
        elif data[:12] == b"HTTP/1.1 200":
            self._held = data
            self._loop.call_soon(self._send)
        else:
            self._transport.write(data)

    def close(self) -> None:
        self._send()
        self._transport.close()

    def _send(self, body: bytes = b"") -> None:
        held, self._held = self._held, b""
        if held and not self._transport.is_closing():
            self._transport.writelines([held, body] if body else [held])
