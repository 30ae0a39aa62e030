"""Workers of several releases on one Redis, one step at a time."""

import json
from contextlib import contextmanager

import pytest

from booteval.errors import InputError
from booteval_workers.compute import runner
from booteval_workers.runtime.release import BUILD
from booteval_workers.store import connection, datasets
from booteval_workers.store.connection import API_RELEASE
from stepping import DIED, Process, beat, expected, on, shown, submit, table

pytestmark = pytest.mark.usefixtures("toy_plan")


@pytest.fixture
def other_release(open_store):
    """Within it, a process of a release called `other`, which lacks whatever is named."""

    @contextmanager
    def process(lacks=None):
        def refuse(*_):
            raise InputError("invalid_request", "Never heard of it.")

        with pytest.MonkeyPatch.context() as patch:
            for module in (runner, connection):
                patch.setattr(module, "BUILD", "other")
            if lacks:
                patch.setattr(lacks, refuse)
            yield Process(open_store(), "foreign")

    return process


@pytest.mark.parametrize(
    "lacks",
    ["booteval_workers.compute.runner.job_request", "booteval.jobs.kinds.plan", "stepping.ToyPlan.finish"],
)
def test_a_job_waits_for_a_release_that_can_run_it(store, other_release, lacks):
    store.redis.set(API_RELEASE, BUILD)
    job = submit(store)
    with other_release(lacks) as process:
        process.finish()
    assert (shown(store, job)["status"], shown(store, job)["error"]) == ("queued", None)
    Process(store, "a").finish()
    assert shown(store, job)["result"] == expected()


def test_a_job_that_no_release_can_run_fails_once_the_api_has_the_workers_release(store, other_release):
    job = submit(store)
    with other_release("booteval.jobs.kinds.plan") as process:
        process.finish()
        store.redis.set(API_RELEASE, "other")
        process.finish()
    assert shown(store, job)["error"]["code"] == "invalid_request"


def test_another_release_runs_a_job_only_while_its_own_has_no_worker(store, other_release):
    job = submit(store, **on(datasets.add(store, "ann", table())))
    beat(store, worker=f"{BUILD} w")
    with other_release() as process:
        assert process.step() is None
        store.redis.delete("booteval:workers")
        process.finish()
    assert shown(store, job)["result"] == expected()


def test_a_release_that_would_ignore_a_column_leaves_the_job(store, other_release):
    dataset = datasets.add(store, "ann", table())
    job = submit(store, **on(dataset))
    store.redis.hset(f"booteval:job:{job}", "columns", json.dumps({dataset.id: ["y_true", "y_pred", "new"]}))
    with other_release() as process:
        process.finish()
    assert shown(store, job)["status"] == "queued"


def test_downloads_never_come_from_another_release_than_the_result(store, other_release):
    job = submit(store)
    first = Process(store, "a")
    while first.step().name != "files":
        pass
    beat(store, gone={"a": DIED})
    with other_release() as process:
        assert process.step() is None
    assert shown(store, job)["result"] == expected()
    assert not store.redis.exists(f"booteval:files:{job}", f"booteval:work:{job}")
