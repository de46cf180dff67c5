import pytest

from tests.conftest import new_cluster


@pytest.fixture(scope="session")
def strict_server(request):
    """A shared server with low limits, and no worker."""
    limits = {"client_timeout_seconds": 2, "max_reply_numbers": 1000, "max_bags": 500}
    with new_cluster(request, "sqlite") as cluster:
        yield cluster.serve("--job-workers", "0", **limits)
