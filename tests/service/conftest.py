import pytest

from harness import Caller


@pytest.fixture
def api(service):
    with Caller(service.url) as caller:
        yield caller
