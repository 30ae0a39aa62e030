import pytest

from booteval_workers.runtime.settings import Settings
from booteval_workers.store.connection import Store
from harness import redis_server
from stepping import ToyPlan


@pytest.fixture
def open_store(tmp_path):
    """Makes stores, with the given settings, on one empty Redis that no worker serves."""
    stores = []

    def make(**settings):
        stores.append(Store(Settings(redis_url=running.url, **settings)))
        return stores[-1]

    with redis_server(tmp_path) as running:
        yield make
        for store in stores:
            store.redis.close()


@pytest.fixture
def store(open_store):
    return open_store()


@pytest.fixture
def toy_plan(monkeypatch):
    monkeypatch.setattr("booteval.jobs.kinds.plan", ToyPlan)
