"""The scripts and the runner, one step at a time."""

import json
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from booteval.errors import InputError
from booteval_workers import submission
from booteval_workers.compute import runner
from booteval_workers.store import calls, datasets, jobs
from harness import small_job
from stepping import (
    DIED,
    Process,
    ToyPlan,
    beat,
    contents,
    expected,
    lapse,
    on,
    refused,
    shown,
    submit,
    table,
)

pytestmark = pytest.mark.usefixtures("toy_plan")


@pytest.mark.parametrize("seed", range(4))
def test_any_order_and_any_lapsed_lease_give_the_same_bits(store, seed):
    rng = random.Random(seed)
    job = submit(store, chunks=24, width=150_000)
    processes = {name: Process(store, name) for name in "abc"}
    most = 0
    while jobs.get(store, "ann", job).open:
        name = rng.choice("abc")
        if rng.random() < 0.1:
            lapse(store, name)  # it lives on, and commits late
        else:
            processes[name].step()
        most = max(most, int(store.redis.hget(f"booteval:job:{job}", "folded") or 0))
        assert shown(store, job)["progress"]["completed"] <= 24
    assert shown(store, job)["result"] == expected(24, 150_000)
    assert most >= 12
    assert store.redis.hexists(f"booteval:files:{job}", "replicates")


def test_sums_are_folded_as_they_arrive(store):
    job = submit(store, chunks=12, width=700_000)
    process, peak = Process(store, "a"), 0
    while process.step():
        peak = max(peak, store.redis.memory_usage(f"booteval:work:{job}", samples=0) or 0)
    assert peak < 4 * 8 * 700_000
    assert shown(store, job)["result"] == expected(12, 700_000)


def test_chunks_wait_while_sums_pile_up_behind_a_missing_one(store):
    job = submit(store, chunks=9)
    slow, fast = Process(store, "slow"), Process(store, "fast")
    slow.step(), slow.step(), fast.step()
    store.redis.hincrby(f"booteval:job:{job}", "loose", 2**30)
    fast.finish()
    assert shown(store, job)["progress"]["completed"] <= 2
    slow.finish()
    assert shown(store, job)["result"] == expected(9)


def test_a_step_whose_answer_was_lost_can_be_repeated(store, monkeypatch):
    job = submit(store, chunks=6, width=400_000)
    once = store.run
    monkeypatch.setattr(store, "run", lambda *call: (once(*call), once(*call))[1])
    Process(store, "a").finish()
    assert shown(store, job)["result"] == expected(6, 400_000)
    assert shown(store, job)["progress"] == {"completed": 6, "total": 6}


def test_three_deaths_fail_a_job_but_lapsed_leases_never_do(store):
    job = submit(store)
    for number in range(5):
        assert Process(store, f"lapsed{number}").step()
        lapse(store, f"lapsed{number}")
    for number in range(3):
        assert shown(store, job)["status"] == "running"
        assert Process(store, f"died{number}").step()
        beat(store, gone={f"died{number}": DIED})
    assert shown(store, job)["error"] == json.loads(DIED["problem"])


def test_leases_get_a_grace_after_an_outage(store):
    submit(store)
    Process(store, "a").step()
    store.redis.zadd("booteval:leases", {"a": 1})
    store.redis.set("booteval:swept", 1)
    beat(store), beat(store)
    assert Process(store, "b").step() is None


def test_downloads_survive_the_death_of_the_process_that_answered(store):
    job = submit(store)
    first = Process(store, "a")
    while first.step().name != "files":
        pass
    assert shown(store, job)["status"] == "succeeded"
    beat(store, gone={"a": DIED})
    Process(store, "b").finish()
    assert store.redis.hexists(f"booteval:files:{job}", "replicates")


def test_a_lost_message_is_sent_again(store):
    submit(store)
    assert store.redis.delete("booteval:wake:short")
    beat(store)
    assert store.redis.llen("booteval:wake:short") == 1


def test_another_release_starts_the_job_afresh(store, monkeypatch):
    job = submit(store, chunks=5)
    old = Process(store, "old")
    for _ in range(4):
        old.step()
    monkeypatch.setattr(runner, "BUILD", "next")
    new = Process(store, "new")
    new.step(), new.step(), old.step()
    assert shown(store, job)["progress"]["completed"] == 0
    lapse(store, "old")
    new.finish()
    assert shown(store, job)["result"] == expected(5)


def test_owners_take_turns_and_a_shorter_job_passes(store):
    long = [submit(store, chunks=500) for _ in range(3)]
    process = Process(store, "a")
    for _ in range(10):
        process.step()
    other, shorter = submit(store, chunks=600, owner="bob"), submit(store, chunks=4)
    turns = [process.step().job for _ in range(40)]
    assert 18 <= turns.count(other) <= 22
    assert shown(store, shorter)["status"] == "succeeded"
    assert not any(shown(store, job)["done"] for job in long)


def test_the_short_queue_never_runs_a_long_job(store):
    job = submit(store, chunks=8)
    Process(store, "short", ("short",)).finish()
    assert shown(store, job)["progress"] == {"completed": 0, "total": 8}


def test_the_time_limit_ends_a_job_and_names_the_process_that_is_still_on_it(store):
    job = submit(store)
    Process(store, "a").step()
    answers = [beat(store, ["a"], time_limit=1500)[1] for _ in range(3)]
    assert answers == [[], [], [b"a"]]
    assert shown(store, job)["error"] == {"code": "slow"}


def test_a_bug_fails_the_job_and_logs_none_of_its_text(store, monkeypatch):
    monkeypatch.setattr(ToyPlan, "run", lambda self, index: int("a private value"))
    job = submit(store)
    Process(store, "a").finish()
    assert shown(store, job)["error"]["code"] == "internal_error"
    assert "private" not in json.dumps(shown(store, job))


def test_a_dataset_outlives_its_expiry_and_its_deletion_while_a_job_needs_it(open_store):
    store = open_store(dataset_ttl_seconds=0.001)
    dataset = datasets.add(store, "ann", table())
    job = submit(store, **on(dataset))
    time.sleep(0.01)
    beat(store)
    datasets.delete(store, "ann", dataset.id)
    assert refused(datasets.get, store, "ann", dataset.id) == "dataset_not_found"
    assert refused(submit, store, **on(dataset)) == "dataset_not_found"
    Process(store, "a").finish()
    assert shown(store, job)["status"] == "succeeded"
    assert "dataset" not in contents(store)


def test_expiry_leaves_nothing_and_returns_the_quota(open_store):
    store = open_store(history_ttl_seconds=0.001, dataset_ttl_seconds=0.001, result_ttl_seconds=0.001)
    submit(store, key="k", **on(datasets.add(store, "ann", table())))
    jobs.cancel(store, "ann", submit(store))
    Process(store, "a").finish()
    time.sleep(0.01)
    beat(store)
    assert not contents(store) & {
        "job",
        "jobs",
        "work",
        "todo",
        "files",
        "dataset",
        "idempotency",
        "expiry",
        "lane",
    }
    assert store.redis.hget("booteval:stored", "ann") == b"0"


def test_a_large_dataset_comes_back_whole_from_small_pieces(store):
    large = table(1_200_000)
    dataset = datasets.add(store, "ann", large)
    assert max(map(len, store.redis.hvals(f"booteval:dataset:{dataset.id}"))) <= 4 * 2**20
    assert store.redis.ttl(f"booteval:dataset:{dataset.id}") == -1
    assert datasets.Loader(store).table(dataset.id, ["y_pred"]).frame.equals(large.frame.select("y_pred"))


@pytest.mark.parametrize("on_end", [None, {"handler": "payload"}])
def test_inline_data_that_cannot_be_planned_leaves_no_job(store, monkeypatch, on_end):
    def refuse(*_):
        raise InputError("bad_value", "Row 2.")

    monkeypatch.setattr("booteval.jobs.kinds.plan", refuse)
    assert (
        refused(submission.submit, store, "ann", json.dumps(small_job()).encode(), "k", on_end) == "bad_value"
    )
    assert not contents(store) & {"job", "jobs", "work", "lane", "unfinished", "idempotency", "calls"}
    assert store.redis.hget("booteval:active", "ann") in (None, b"0")


def test_a_refused_upload_leaves_nothing(open_store):
    store = open_store(max_stored_bytes=12_000_000)
    assert refused(datasets.add, store, "ann", table(1_200_000)) == "quota_exceeded"
    store.redis.config_set("maxmemory", 12_000_000)
    assert refused(datasets.add, open_store(), "ann", table(1_200_000)) == "storage_full"
    assert not contents(store)


def test_accepted_work_ends_even_when_redis_is_full(store):
    job = submit(store)
    store.redis.set("ballast", os.urandom(5_000_000))
    store.redis.config_set("maxmemory", 4_000_000)
    assert refused(datasets.add, store, "ann", table(50_000)) == "storage_full"
    beat(store)
    Process(store, "a").finish()
    assert shown(store, job)["result"] == expected()
    jobs.delete(store, "ann", job)


def test_the_queue_is_bounded_for_each_owner_and_in_all(open_store):
    store = open_store(max_active_jobs=2, max_queued_jobs=3)
    first = submit(store)
    submit(store)
    assert refused(submit, store) == "too_many_jobs"
    submit(store, owner="bob")
    assert refused(submit, store, owner="bob") == "queue_full"
    jobs.cancel(store, "ann", first)
    assert submit(store)


def test_an_idempotency_key_holds_under_concurrent_retries_and_for_one_owner(store):
    dataset = datasets.add(store, "ann", table())
    with ThreadPoolExecutor(8) as threads:
        (job,) = set(threads.map(lambda _: submit(store, key="k", **on(dataset)), range(40)))
    assert refused(submit, store, key="k") == "idempotency_key_reused"
    assert submit(store, key="k", owner="bob") != job
    datasets.delete(store, "ann", dataset.id)
    submission._summary.cache_clear()
    assert submit(store, key="k", **on(dataset)) == job


def test_a_call_is_queued_once_and_comes_due_again_when_its_process_dies(store):
    calls.schedule(store, "handler", "key", "first")
    calls.schedule(store, "handler", "key", "second")
    (call,) = calls.take(store, [], 5)
    assert (call.handler, call.payload) == ("handler", "first")
    assert calls.take(store, [], 5) == []
    store.redis.zadd("booteval:calls", {call.id: 1})
    assert calls.take(store, [], 5) == [call]


def test_a_jobs_end_queues_its_calls(store):
    job, _ = submission.submit(
        store, "ann", json.dumps(small_job(n_resamples=2)).encode(), on_end={"handler": "payload"}
    )
    assert calls.take(store, [], 5) == []
    jobs.cancel(store, "ann", job)
    assert [(call.job, call.payload) for call in calls.take(store, [], 5)] == [(job, "payload")]
