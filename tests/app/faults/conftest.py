import pytest

from tests.app.faults.tools import Site
from tests.conftest import DATABASES, new_cluster


@pytest.fixture(scope="module", params=DATABASES)
def _shared_site(request):
    with new_cluster(request, request.param) as cluster:
        yield Site(cluster)


@pytest.fixture
def site(_shared_site):
    """An API without workers, on each database. The workers that a test starts end with it."""
    yield _shared_site
    _shared_site.end_workers()
