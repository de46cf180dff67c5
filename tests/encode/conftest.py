"""These tests run real encoders, and so need PyTorch: `make test-encode`."""

import pytest

from bagshift import Client


@pytest.fixture(scope="session", autouse=True)
def _empty_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BAGSHIFT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def api(sqlite_server):
    heard = []
    with Client(sqlite_server.url, on_warning=heard.append) as client:
        client.heard = heard
        yield client
