"""Whatever Redis forgets or refuses, and whichever releases work on it, a job ends."""

import json
import os

import hiredis
import polars as pl
import pytest
import redis

from booteval.jobs.steps import Outcome
from booteval_workers.compute import runner
from booteval_workers.runtime.settings import Settings
from booteval_workers.store import connection, rights
from booteval_workers.store.connection import Store
from harness import wait_for
from stepping import (
    Process,
    ToyPlan,
    beat,
    contents,
    expected,
    shown,
    submit,
    toy_result,
)

pytestmark = pytest.mark.usefixtures("toy_plan")


def written(folder):
    """Each command in the append-only file."""
    reader = hiredis.Reader()
    for path in sorted(folder.rglob("*.aof")):
        if ".base." not in path.name:
            reader.feed(path.read_bytes())
    return [
        command for command in iter(reader.gets, False) if command[0] not in (b"MULTI", b"EXEC", b"SELECT")
    ]


def work_off(store):
    for number in range(3):
        store.redis.zadd("booteval:leases", {"a": 1})
        store.redis.set("booteval:swept", 2**50)
        beat(store)
        Process(store, f"later{number}").finish()


def test_a_job_ends_after_any_prefix_of_its_writes(open_store, tmp_path, monkeypatch):
    """As when Redis replays half of a torn transaction."""
    scripts = connection.source
    monkeypatch.setattr(connection, "source", lambda name: scripts(name).replace("= 4 * 2 ^ 20", "= 1"))
    store = open_store()  # it folds the smallest sums
    store.redis.config_set("appendfsync", "always")
    store.redis.config_set("appendonly", "yes")
    wait_for(lambda: not store.redis.info()["aof_rewrite_in_progress"])
    job = submit(store, chunks=4, key="k")
    accepted = len(written(tmp_path))
    Process(store, "a").finish()
    commands, wanted = written(tmp_path), expected(4)
    store.redis.config_set("appendonly", "no")
    assert any(b"folding" in command for command in commands)
    for end in range(1, len(commands) + 1):
        store.redis.flushall()
        for command in commands[:end]:
            store.redis.execute_command(*command)
        retried = submit(store, chunks=4, key="k")
        assert retried == job or end < accepted
        work_off(store)
        assert shown(store, retried)["result"] == wanted, (end, commands[end - 1][:3])
        assert store.redis.hexists(f"booteval:files:{retried}", "replicates"), (end, commands[end - 1][:3])
        assert not contents(store) & {"unfinished", "closing", "held", "todo", "lane"}, end


def test_a_process_goes_on_when_redis_has_lost_its_last_commit(store):
    job = submit(store, chunks=4)
    process = Process(store, "a")
    process.step(), process.step()
    before = {key: store.redis.dump(key) for key in store.redis.scan_iter()}
    process.step()
    store.redis.flushall()
    for key, value in before.items():
        store.redis.restore(key, 0, value)
    assert not all(process.step() for _ in range(12))
    assert shown(store, job)["result"] == expected(4)


def test_a_memory_kill_is_not_tried_again(store):
    job = submit(store)
    Process(store, "a").step()
    beat(store, gone={"a": {"problem": '{"code": "memory_limit"}', "tries": 1}})
    assert shown(store, job)["error"] == {"code": "memory_limit"}


def test_the_next_worker_in_a_seat_does_not_wait_for_the_leases_of_the_last(store):
    submit(store), submit(store)
    Process(store, "seat/old").step(), Process(store, "elsewhere/busy").step()
    beat(store, ["seat/new"])
    assert store.redis.hkeys("booteval:held") == [b"elsewhere/busy"]


@pytest.fixture
def step_as(monkeypatch):
    def step(process, build):
        with monkeypatch.context() as patch:
            patch.setattr(runner, "BUILD", build)
            patch.setattr(connection, "BUILD", build)
            return process.step()

    return step


@pytest.mark.parametrize(("build", "worker"), [("0.2+old", "0.2+old a@host"), ("0.1.0", "a@host")])
def test_a_job_stays_with_its_release_while_that_has_a_worker(store, step_as, build, worker):
    beat(store, worker=worker)
    first = submit(store, chunks=5)
    old, new = Process(store, "old"), Process(store, "new")
    step_as(old, build), step_as(old, build)
    second = submit(store, chunks=6)
    taken = set()
    while unit := step_as(new, "0.3+new"):
        taken.add(unit.job)
    assert taken == {second}
    while step_as(old, build):
        pass
    assert (shown(store, first)["result"], shown(store, second)["result"]) == (expected(5), expected(6))


def test_workers_that_never_agree_on_a_plan_fail_the_job(store, step_as):
    job = submit(store, chunks=50)
    processes = {name: Process(store, name) for name in "ab"}
    for _ in range(60):
        for name, process in processes.items():
            step_as(process, name)
    assert shown(store, job)["error"]["code"] == "workers_disagree"


def with_result(monkeypatch, text):
    outcome = Outcome(toy_result(json.dumps(text)), lambda: pl.DataFrame({"a": [1]}))
    monkeypatch.setattr(ToyPlan, "finish", lambda *_: outcome)


def test_a_result_above_the_bulk_limit_is_stored(store, monkeypatch):
    text = os.urandom(9_000_000).hex()
    with_result(monkeypatch, text)
    store.redis.config_set("proto-max-bulk-len", "1mb")
    job = submit(store, width=300_000)
    Process(store, "a").finish()
    assert shown(store, job)["result"] == text


def test_a_result_that_is_too_large_fails_its_job(store, monkeypatch):
    with_result(monkeypatch, os.urandom(5_000).hex())
    monkeypatch.setattr(runner, "MAX_RESULT_BYTES", 1_000)
    job = submit(store)
    Process(store, "a").finish()
    assert shown(store, job)["error"]["code"] == "result_too_large"


def test_a_command_that_redis_keeps_hanging_up_on_is_given_up(store):
    store.redis.config_set("client-query-buffer-limit", "1mb")
    patient = Store(store.settings, waiting=True)
    with patient.redis, pytest.raises(redis.ConnectionError):
        patient.attempt(lambda: patient.redis.set("booteval:large", bytes(3_000_000)))


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        ("~booteval:* +@all -@dangerous", None),
        ("~booteval:* +@all -zpopmin -brpop", "BRPOP, ZPOPMIN"),
        ("~booteval:* +@all -@scripting", "evalsha"),
        ("~other:* +@all", "~booteval:*"),
        ("~booteval:* +@all off", "password"),
    ],
)
def test_a_missing_right_is_named(store, rules, words):
    store.redis.execute_command("ACL", "SETUSER", "app", "on", ">pass", "resetchannels", *rules.split())
    limited = Store(
        Settings(redis_url=store.settings.redis_url.get_secret_value().replace("//", "//app:pass@"))
    )
    with limited.redis:
        complaint = rights.what_is_missing(limited)
    assert complaint is None if words is None else words in complaint
