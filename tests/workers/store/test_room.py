"""The quota, Redis's memory, and owners that wait behind others."""

import numpy as np
import polars as pl
import pytest

from booteval.errors import InputError
from booteval.jobs.steps import Outcome
from booteval_workers.store import datasets
from booteval_workers.store.units import Claims
from stepping import (
    Process,
    ToyPlan,
    beat,
    expected,
    shown,
    submit,
    table,
)

pytestmark = pytest.mark.usefixtures("toy_plan")


@pytest.fixture
def heavy(monkeypatch):
    """Each job's downloads take 400 kB."""
    finish = ToyPlan.finish
    noise = pl.DataFrame({"value": np.random.default_rng(0).integers(2**63, size=50_000)})
    monkeypatch.setattr(ToyPlan, "finish", lambda *given: Outcome(finish(*given).result, lambda: noise))


def stored(store, owner="ann"):
    return int(store.redis.hget("booteval:stored", owner))


def has_downloads(store, job):
    return bool(store.redis.exists(f"booteval:files:{job}"))


def test_the_quota_holds_at_every_step_and_the_oldest_downloads_give_way(open_store, heavy):
    store = open_store(max_stored_bytes=1_500_000)
    submitted = [submit(store) for _ in range(10)]
    process = Process(store, "a")
    while process.step():
        assert stored(store) <= 1_500_000
    assert all(shown(store, job)["result"] == expected() for job in submitted)
    by_end = sorted(submitted, key=lambda job: shown(store, job)["finished_at"])
    assert [has_downloads(store, job) for job in by_end] == [False] * 7 + [True] * 3
    assert datasets.add(store, "ann", table(60_000))
    assert sum(has_downloads(store, job) for job in submitted) == 1


def test_downloads_that_can_never_fit_cost_neither_the_result_nor_other_downloads(open_store, monkeypatch):
    store = open_store(max_stored_bytes=300_000)
    small = submit(store)
    Process(store, "a").finish()
    finish, noise = ToyPlan.finish, table(400_000).frame
    monkeypatch.setattr(ToyPlan, "finish", lambda *given: Outcome(finish(*given).result, lambda: noise))
    large = submit(store)
    Process(store, "b").finish()
    assert shown(store, large)["result"] == expected()
    assert (has_downloads(store, small), has_downloads(store, large)) == (True, False)


def test_chunks_beyond_the_quota_fail_their_job_and_are_refunded(open_store, monkeypatch):
    store = open_store(max_stored_bytes=1_000_000)
    monkeypatch.setattr(ToyPlan, "run", lambda *_: {"index": np.zeros(50_000)})
    job = submit(store, chunks=5)
    Process(store, "a").finish()
    assert shown(store, job)["error"]["code"] == "quota_exceeded"
    assert stored(store) < 2_000


def test_downloads_of_format_1_give_way_too(open_store, heavy):
    store = open_store(max_stored_bytes=500_000)
    job = submit(store)
    Process(store, "a").finish()
    store.redis.delete("booteval:downloads:ann")
    beat(store)
    assert datasets.add(store, "ann", table(20_000))
    assert not has_downloads(store, job)


def test_one_owners_load_never_shuts_another_out(open_store, heavy):
    store = open_store(api_keys="ann:a,bob:b", max_queued_jobs=40)
    store.redis.config_set("maxmemory", 16_000_000)
    first = submit(store)
    Process(store, "a").finish()
    with pytest.raises(InputError, match="nearly full"):
        [datasets.add(store, "ann", table(20_000)) for _ in range(100)]
    assert not has_downloads(store, first)
    store.redis.config_set("maxmemory", 12_000_000)  # less than it holds
    job = submit(store, owner="bob")
    Process(store, "b").finish()
    assert shown(store, job, "bob")["result"] == expected()
    assert has_downloads(store, job)

    store.redis.config_set("maxmemory", 0)
    with pytest.raises(InputError, match="queue is full"):
        [submit(store) for _ in range(41)]
    assert submit(store, owner="bob")


def test_a_relief_process_serves_only_an_owner_who_starves(store):
    submit(store, chunks=9)
    busy = Process(store, "busy")
    busy.step(), busy.step()
    store.redis.zadd("booteval:lane:long", {"ann": 1})
    assert not beat(store)[2]
    job = submit(store, owner="bob")
    store.redis.zadd("booteval:lane:short", {"bob": 1})
    assert beat(store)[2]
    relief = Process(store, "relief")
    relief.claims = Claims(store, "relief", relief=True)
    assert {unit.job for unit in iter(relief.step, None)} == {job}
    assert shown(store, job, "bob")["result"] == expected()
