"""Summaries are charged to the quota, and leave nothing behind."""

import json
import time

import pytest

from booteval_workers import submission
from booteval_workers.store import history, jobs
from harness import small_job
from stepping import Process, beat, contents

OURS = {"summary", "summaries", "history", "tried"}


@pytest.mark.parametrize("end", ["expiry", "deletion"])
def test_a_summary_is_charged_until_it_goes(open_store, end):
    store = open_store(result_ttl_seconds=0.001, history_ttl_seconds=2 if end == "expiry" else 1000)
    job, _ = submission.submit(store, "ann", json.dumps(small_job(metadata={"model": "m"})).encode())
    Process(store, "p").finish()
    time.sleep(0.01)
    beat(store)
    assert contents(store) & (OURS | {"job"}) == OURS
    (item,) = history.page(store, "ann", [("model", "m")], [], 10).items
    assert int(store.redis.hget("booteval:stored", "ann")) > len(item.model_dump_json())
    if end == "expiry":
        time.sleep(2)
        beat(store)
    else:
        jobs.delete(store, "ann", job)
    assert (contents(store) & OURS, store.redis.hget("booteval:stored", "ann")) == (set(), b"0")
