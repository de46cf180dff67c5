import asyncio
from unittest.mock import Mock, call

import pytest

from app.http.joining import JoiningTransport

HEAD = b"HTTP/1.1 200 OK\r\n\r\n"


@pytest.mark.parametrize(
    ("steps", "sent"),
    [
        ([HEAD, b"a", b"b"], [call.writelines([HEAD, b"a"]), call.write(b"b")]),
        ([HEAD], [call.writelines([HEAD])]),
        ([HEAD, None], [call.writelines([HEAD]), call.close()]),
        ([HEAD, HEAD, b"a"], [call.writelines([HEAD, HEAD]), call.write(b"a")]),
    ],
)
def test_held_headers_go_out_in_order_whatever_follows(steps, sent):
    inner = Mock(is_closing=lambda: False)

    async def run():
        transport = JoiningTransport(inner)
        for data in steps:
            transport.close() if data is None else transport.write(data)
        await asyncio.sleep(0)

    asyncio.run(run())
    assert inner.mock_calls == sent
