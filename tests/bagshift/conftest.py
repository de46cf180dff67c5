import pytest

from bagshift import Client


@pytest.fixture(scope="module")
def api(sqlite_server):
    """A client whose warnings gather in `api.heard`."""
    heard = []
    with Client(sqlite_server.url, on_warning=heard.append) as client:
        client.heard = heard
        yield client
