"""Celery's queues as the scripts keep them, and jobs that are handed to idle processes."""

import json
import random

import pytest
from kombu import Queue

from booteval_workers.broker import messages
from booteval_workers.broker.application import celery_app
from booteval_workers.runtime.release import BUILD
from booteval_workers.store import jobs
from booteval_workers.store.units import Claims
from stepping import BOTH, DIED, Process, beat, expected, lapse, shown, submit

pytestmark = pytest.mark.usefixtures("toy_plan")


def lengths(store):
    return {queue: store.redis.llen(f"booteval:wake:{queue}") for queue in BOTH}


def waiting(store):
    return json.loads(store.run("upkeep.statistics", {}))["waiting"]


def received(store, queue):
    """The next message, as Celery's own transport reads it."""
    with celery_app(store.settings).connection() as connection:
        return Queue(messages.queue_name(queue))(connection).get(no_ack=True)


def idle(store, *names):
    processes = [Process(store, name) for name in names]
    beat(store, names)
    for process, name in zip(processes, names, strict=True):
        process.claims = Claims(store, name, listening=True)
        assert process.step() is None
    return processes


def accept(store, process, name):
    (handed,), _, _ = received(store, name).decode()
    process.unit = process.claims.accept(handed)


@pytest.mark.parametrize("seed", range(3))
def test_a_queue_is_as_long_as_its_units_are_many_after_every_step(store, seed):
    rng, ids, most = random.Random(seed), [], 0
    processes = {name: Process(store, name) for name in "abc"}
    for _ in range(120):
        name, chance = rng.choice("abc"), rng.random()
        if chance < 0.15 or not ids:
            ids.append(submit(store, chunks=rng.randrange(2, 9)))
        elif chance < 0.2:
            jobs.cancel(store, "ann", rng.choice(ids))
        elif chance < 0.25:
            lapse(store, name)
        elif not processes[name].unit and store.redis.rpop(f"booteval:wake:{(queue := rng.choice(BOTH))}"):
            processes[name].unit = processes[name].claims.step(BOTH, None, queue)
        else:
            processes[name].step()
        units = sum(store.redis.zcard(f"booteval:todo:{job}") for job in ids)
        assert lengths(store) == waiting(store)
        assert sum(lengths(store).values()) == units
        most = max(most, units)
    assert most > 8


@pytest.mark.parametrize("upset", [lambda r, key: r.delete(key), lambda r, key: r.lpush(key, *"stale")])
def test_a_beat_mends_a_queue_that_a_purge_or_another_release_has_upset(store, upset):
    submit(store, chunks=9)
    process = Process(store, "a")
    process.step(), process.step()
    upset(store.redis, "booteval:wake:long")
    beat(store)
    assert lengths(store) == {"short": 0, "long": 8}


def test_a_huge_job_fills_its_queue_only_so_far(store):
    submit(store, chunks=25_000)
    process = Process(store, "a")
    process.step(), process.step()
    assert (lengths(store)["long"], waiting(store)["long"]) == (20_000, 24_999)


def test_a_message_is_the_call_that_earlier_workers_take(store):
    submit(store)
    message = received(store, "short")
    assert (message.headers["task"], message.decode()[:2]) == ("booteval.work", [[], {}])


def test_a_job_goes_to_the_process_that_fell_idle_last(store):
    first, last = idle(store, "a", "b")
    job = submit(store, metadata={"title": 'é "\\ ]==] \u2028'})
    assert lengths(store) == {"short": 0, "long": 0}
    assert first.step() is None
    accept(store, last, "b")
    assert json.loads(last.unit.request)["metadata"] == shown(store, job)["metadata"]
    last.finish()
    assert shown(store, job)["result"] == expected()


def test_a_handed_job_passes_no_job_that_waits(store):
    idle(store, "a")
    submit(store), submit(store, owner="bob")
    store.redis.hdel("booteval:held", "a")
    store.redis.zadd(f"booteval:idle:short:{BUILD}", {"a": 1})
    submit(store)
    assert lengths(store)["short"] == 2


def test_a_process_whose_worker_is_silent_is_handed_nothing(store):
    idle(store, "a")
    store.redis.zincrby("booteval:leases", -3000, "a")
    submit(store)
    assert lengths(store)["short"] == 1


def test_a_handed_job_outlives_its_process_and_a_message_that_crosses_it(store):
    dying, crossed = idle(store, "a", "b")
    one, other = submit(store), submit(store)
    assert crossed.step().job == one
    assert received(store, "b") is None
    accept(store, dying, "a")
    beat(store, gone={"a": DIED})
    crossed.finish()
    assert dying.step() is None
    assert [shown(store, job)["result"] for job in (one, other)] == [expected()] * 2
