"""Driving the store's scripts and the runner one step at a time, with a plan whose chunks are easy to check."""

import json
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from booteval.errors import InputError
from booteval.jobs.steps import Outcome, merge
from booteval.tables.table import Table
from booteval_workers import submission
from booteval_workers.compute.runner import Runner
from booteval_workers.store import jobs
from booteval_workers.store.units import Claims
from harness import small_job

BOTH = ("short", "long")
DIED = {"problem": '{"code": "worker_crashed"}', "tries": 3}


class ToyPlan:
    """As many chunks as `n_resamples`, each with a sum whose last bits depend on the order of adding."""

    def __init__(self, request, tables=None, limits=None):
        self.chunk_sizes = [1] * request.n_resamples
        self.seconds = request.n_resamples / 10
        self.width = request.seed

    def run(self, index):
        return {"index": np.array([index]), "sum:rows": np.random.default_rng(index).normal(size=self.width)}

    def finish(self, merged):
        text = json.dumps({"index": merged["index"].tolist(), "rows": hash(merged["sum:rows"].tobytes())})
        return Outcome(toy_result(text), lambda: pl.DataFrame(merged["index"]))


def toy_result(text):
    made = SimpleNamespace(confidence_level=0.95, data_sha256="", test_set=None)
    empty = {name: [] for name in ("estimates", "gate", "comparisons")}
    return SimpleNamespace(
        model_dump_json=lambda: text, kind="toy", verdict=None, rows=1, provenance=made, **empty
    )


class Process:
    def __init__(self, store, name, queues=BOTH):
        self.claims, self.runner, self.queues, self.unit = Claims(store, name), Runner(store), queues, None

    def step(self):
        self.unit = self.claims.step(self.queues, self.unit and self.runner.run(self.unit))
        return self.unit

    def finish(self):
        while self.step():
            pass


def submit(store, chunks=3, width=2, owner="ann", key=None, **fields):
    body = json.dumps(small_job(n_resamples=chunks, seed=width, **fields)).encode()
    return submission.submit(store, owner, body, key)[0]


def shown(store, job, owner="ann"):
    return json.loads(jobs.dump(jobs.get(store, owner, job).view(job)))


def expected(chunks=3, width=2):
    plan = ToyPlan(SimpleNamespace(n_resamples=chunks, seed=width))
    return json.loads(plan.finish(merge(map(plan.run, range(chunks)))).result.model_dump_json())


def beat(store, processes=(), gone=None, time_limit=10**9, worker="w"):
    arguments = {
        "worker": worker,
        "worker_id": "seat",
        "ready": True,
        "processes": processes,
        "gone": gone or {},
        "elapsed": 1000,
    }
    return store.run("upkeep.beat", arguments | {"time_limit": time_limit, "too_slow": '{"code": "slow"}'})


def lapse(store, process):
    beat(store)
    store.redis.zadd("booteval:leases", {process: 1})
    beat(store)


def table(rows=10):
    values = np.random.default_rng(0).normal(size=(2, rows))
    return Table(pl.DataFrame({"y_true": values[0], "y_pred": values[1]}), "digest")


def on(dataset):
    return {"data": None, "dataset": dataset.id, "metrics": ["rmse"]}


def refused(action, *arguments, **named):
    with pytest.raises(InputError) as caught:
        action(*arguments, **named)
    return caught.value.code


def contents(store):
    return {key.decode().split(":")[1] for key in store.redis.scan_iter()}
