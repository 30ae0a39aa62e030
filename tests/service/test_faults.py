"""One test for each kind of fault. A job that got a 202 ends, with the numbers of an undisturbed run."""

import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest
import redis

from harness import (
    BOOTEVAL,
    Caller,
    alive,
    environment,
    journal,
    problem,
    redis_pair,
    redis_server,
    rmse_job,
    scores,
    serve,
    small_job,
    wait_for,
)

pytestmark = pytest.mark.slow

ROWS, RESAMPLES = 200_000, 5_000
ENDLESS_FIT = {
    "type": "MLPRegressor",
    "params": {"hidden_layer_sizes": [500, 500], "max_iter": 2000, "n_iter_no_change": 1000},
}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    # The folder's name has a space, and is too long to hold a socket.
    with serve(tmp_path_factory.mktemp("faults") / ("data folder " * 9).strip(), workers=1) as running:
        yield running


@pytest.fixture(scope="module")
def api(served):
    with Caller(served.url) as caller:
        yield caller


@pytest.fixture(scope="module")
def undisturbed(api):
    """A job of at least two seconds, however fast the engine is, and its result."""
    body = rmse_job(api.upload(scores(ROWS)), RESAMPLES, bundles=False)
    while True:
        started = time.monotonic()
        result = api.result(body)
        if time.monotonic() - started > 2:
            return body, result
        body = body | {"n_resamples": 2 * body["n_resamples"]}


@pytest.fixture
def running_job(served, api, undisturbed):
    """A job that is under way. After the test's fault it must end as if there had been none."""
    served.wait_until_ready()
    body, result = undisturbed
    job = api.submit(body)["id"]
    wait_for(lambda: api.job(job)["progress"]["completed"])
    assert not api.job(job)["done"]
    yield job

    def ended():
        with suppress(httpx.TransportError):
            answer = api.get(f"/v1/jobs/{job}", headers={"Prefer": "wait=5"})
            assert answer.status_code in (200, 503), answer.text
            return answer.json().get("done") and answer.json()

    assert wait_for(ended, 120)["result"] == result
    assert api.get(f"/v1/jobs/{job}/replicates").text.count("\n") == body["n_resamples"] + 1


def gone(processes):
    wait_for(lambda: not any(map(alive, processes)), 15)


@pytest.mark.parametrize("part", ["pool", "worker", "api", "redis"])
def test_a_part_is_killed(served, running_job, part):
    (victim,) = served.parts(part)
    family = [victim, *victim.children(recursive=True)]
    victim.kill()
    gone(family)
    wait_for(lambda: served.parts(part))


@pytest.mark.parametrize("part", ["pool", "redis"])
def test_a_stopped_part_is_replaced(served, running_job, part):
    (victim,) = served.parts(part)
    victim.suspend()
    gone([victim])


def test_the_last_write_is_torn_and_redis_starts_twice(served, running_job):
    (storage,) = served.parts("redis")
    storage.suspend()
    wait_for(lambda: storage.status() == "stopped")
    path = journal(served.log.parent)
    os.truncate(path, path.stat().st_size - 26)
    storage.kill()
    assert wait_for(lambda: served.events("torn write"))[-1]["dropped"]
    served.wait_until_ready()
    served.parts("redis")[0].kill()


def test_everything_is_killed_and_started_again(served, running_job):
    family = served.descendants()
    served.process.kill()
    served.process.wait()
    gone(family)
    served.start()


def test_sigterm_drains_and_answers_long_polls(served, api, running_job):
    family = served.descendants()
    retries = api.metric("retries_total")
    with ThreadPoolExecutor() as threads:
        poll = threads.submit(api.job, running_job, 60)
        progress = api.job(running_job)["progress"]
        wait_for(lambda: api.job(running_job)["progress"] != progress)
        served.stop()
        assert poll.result()["status"] == "running"
    assert served.process.returncode == 0
    gone(family)
    served.start()
    served.wait_until_ready()
    assert api.metric("retries_total") == retries


def test_callers_get_503_while_redis_hangs(tmp_path):
    with (
        redis_server(tmp_path) as storage,
        serve(tmp_path / "data", 1, {"BOOTEVAL_REDIS_URL": f"{storage.url}?socket_timeout=2"}) as running,
        Caller(running.url) as api,
    ):
        storage.process.send_signal(signal.SIGSTOP)
        try:
            with ThreadPoolExecutor() as threads:
                calls = [
                    threads.submit(api.get, path) for path in ("/health/ready", "/v1/jobs", "/v1/jobs/any")
                ]
                assert api.get("/health/live").status_code == 200
                for call in calls:
                    problem(call.result(), 503, "storage_unavailable")
                    assert "retry-after" in call.result().headers
        finally:
            storage.process.send_signal(signal.SIGCONT)
        assert api.result(small_job())


def test_a_failover_that_leaves_connections_open_refuses_nobody(tmp_path):
    with (
        redis_pair(tmp_path) as (url, fail_over),
        serve(tmp_path / "data", 1, {"BOOTEVAL_REDIS_URL": url}) as running,
        Caller(running.url) as api,
    ):
        wanted = api.result({"dataset": api.upload(scores(100))})
        for _ in range(2):
            fail_over()
            assert api.result({"dataset": api.upload(scores(100))}) == wanted
            assert api.get("/health/ready").status_code == 200


def test_a_full_redis_refuses_new_work_and_finishes_the_old(served, api, undisturbed):
    body, result = undisturbed
    job = api.submit(body)["id"]
    path = served.parts("redis")[0].net_connections("unix")[0].laddr
    with redis.Redis(unix_socket_path=path) as storage:
        storage.config_set("maxmemory", 100_000)
        try:
            problem(api.post("/v1/jobs", json=small_job()), 503, "storage_full")
            assert api.job(job, wait=60)["result"] == result
        finally:
            storage.config_set("maxmemory", 2**30)


def endless_fit(api):
    body = {"kind": "out_of_bag", "target": "amount", "estimator": ENDLESS_FIT, "n_resamples": 2}
    return api.submit({**body, "dataset": api.upload(scores(1_000))})["id"]


def test_a_chunk_that_keeps_killing_its_process_fails_its_job(served, api):
    job = endless_fit(api)
    for _ in range(3):
        wait_for(lambda: api.job(job)["progress"]["total"] and api.metric("busy_processes") == 1)
        retries = api.metric("retries_total")
        served.parts("pool")[0].kill()
        wait_for(lambda retries=retries: api.job(job)["done"] or api.metric("retries_total") > retries)
    assert api.job(job)["error"]["code"] == "worker_crashed"
    assert api.result(small_job())


def test_a_unit_that_redis_shows_with_an_idle_process_is_handed_back(served, api):
    """As when Redis loses the last commit that a process made before it fell idle."""
    served.wait_until_ready()
    job = endless_fit(api)
    wait_for(lambda: api.job(job)["progress"]["total"] and api.metric("busy_processes") == 1)
    path = served.parts("redis")[0].net_connections("unix")[0].laddr
    with redis.Redis(unix_socket_path=path) as storage:
        holder = [name for name in storage.zrange("booteval:leases", 0, -1) if b"/short-" in name][-1]
        storage.hset("booteval:held", holder, f"{job} 1 0")
        wait_for(lambda: not storage.hexists("booteval:held", holder), 20)
    assert api.post(f"/v1/jobs/{job}/cancel").json()["status"] == "canceled"


def test_a_data_folder_in_use_is_refused(served):
    command = [*BOOTEVAL, "serve", "--port", "0", "--data-dir", served.log.parent]
    second = subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=60)
    assert second.returncode == 2
    assert "Another booteval is using" in second.stderr


def test_limits_of_time_and_memory_stop_native_code(tmp_path):
    limits = {"BOOTEVAL_MAX_JOB_SECONDS": "2", "BOOTEVAL_MAX_FILE_MEMORY_BYTES": "250000000"}
    with serve(tmp_path, workers=1, env=limits) as running, Caller(running.url) as api:
        (stuck,) = running.parts("pool")
        job = endless_fit(api)
        rows = b"[" + b'{"a": "text", "b": [0.5]},' * 2_000_000 + b"{}]"
        assert "MAX_FILE_MEMORY_BYTES" in problem(api.post("/v1/jobs", content=rows), 422)["detail"]
        assert api.job(job, wait=60)["error"]["code"] == "time_limit"
        gone([stuck])
        assert api.upload(b"a\n1\n")


def test_a_job_that_outgrows_its_estimated_memory_is_stopped(tmp_path):
    limits = {"BOOTEVAL_MAX_JOB_MEMORY_BYTES": "50000000"}
    all_distances = {"type": "KNeighborsRegressor", "params": {"metric": "cosine"}}  # a gigabyte at a time
    body = {"kind": "out_of_bag", "target": "amount", "estimator": all_distances, "n_resamples": 20}
    with serve(tmp_path, workers=1, env=limits) as running, Caller(running.url) as api:
        job = api.submit({**body, "dataset": api.upload(scores(15_000))})["id"]
        assert api.job(job, wait=60)["error"]["code"] == "memory_limit"
        assert api.metric("retries_total") == 0
        assert api.result(small_job())


def test_a_runaway_job_does_not_starve_another_key(tmp_path):
    with (
        serve(
            tmp_path, workers=1, env={"BOOTEVAL_API_KEYS": "ann:a,bob:b", "BOOTEVAL_DRAIN_SECONDS": "0.1"}
        ) as running,
        Caller(running.url, "a") as ann,
        Caller(running.url, "b") as bob,
    ):
        runaway = endless_fit(ann)
        wait_for(lambda: ann.job(runaway)["progress"]["total"] and ann.metric("busy_processes") == 1)
        assert bob.result(rmse_job(bob.upload(scores(ROWS)), 5_000))
        assert running.parts("relief")
        assert ann.job(runaway)["progress"]["completed"] == 0


def test_a_killed_parser_does_not_blame_the_file(served, api):
    served.wait_until_ready()
    assert api.upload(b"a\n1\n")
    parsers = [
        child for child in served.parts("api")[0].children() if "spawn_main" in " ".join(child.cmdline())
    ]
    for parser in parsers:
        parser.suspend()  # so that the upload is in its hands when the watchdog kills it
    problem(api.post("/v1/datasets", content=b"a\n1\n"), 503, "interrupted")
    for parser in filter(alive, parsers):
        parser.resume()
    assert api.upload(b"a\n1\n")


def test_limits_below_the_size_of_the_warm_up_jobs_do_not_stop_the_start(tmp_path):
    limits = {"BOOTEVAL_MAX_ROWS": "100", "BOOTEVAL_MAX_RESAMPLES": "50"}
    with serve(tmp_path, workers=1, env=limits) as running, Caller(running.url) as api:
        assert api.result({"data": {"value": [1, 2, 3]}, "n_resamples": 50})["estimates"][0]["estimate"] == 2
