"""This code beside the release at commit 97ca1dd, on one Redis, in both orders of an upgrade."""

import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest
import redis

from harness import (
    BOOTEVAL,
    Caller,
    accepts,
    free_port,
    problem,
    redis_server,
    run,
    scores,
    small_job,
    wait_for,
)
from manifests import ROOT

pytestmark = pytest.mark.slow

RELEASED = "97ca1dd"
PACKAGES = ("engine", "workers", "service", "cli")
# Its kernels would take a minute to compile, and it computes nothing here.
WITHOUT_WARM_UP = """
from booteval_workers import rehearsal

rehearsal.rehearse = lambda _: None
from booteval_cli import main
from booteval_workers.compute import pool

pool.warm_up = lambda: None
if __name__ == "__main__":
    main()
"""


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """Gives its Redis, and the function that starts an `api` or a `worker` of either release."""
    folder = tmp_path_factory.mktemp("fleet")
    archive = subprocess.run(["git", "archive", RELEASED, *PACKAGES], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"This checkout has no commit {RELEASED}")
    subprocess.run(["tar", "x"], input=archive.stdout, cwd=folder, check=True)

    @contextmanager
    def start(part, released):
        port, env = free_port(), {"BOOTEVAL_REDIS_URL": storage.url, "BOOTEVAL_WORKERS": "1"}
        if released:
            env["PYTHONPATH"] = os.pathsep.join(str(folder / package) for package in PACKAGES)
        command = [*((sys.executable, "-c", WITHOUT_WARM_UP) if released else BOOTEVAL), part]
        with ExitStack() as stack:
            log = folder / f"{part}-{port}.log"
            running = stack.enter_context(run(command, log, env | {"BOOTEVAL_PORT": str(port)}))
            if part == "api":
                wait_for(lambda: accepts(port))
                yield stack.enter_context(Caller(f"http://127.0.0.1:{port}"))
            else:
                wait_for(lambda: running.events("worker ready"), 300)
                yield running

    with redis_server(folder) as storage, redis.Redis.from_url(storage.url) as client:
        yield client, start


def test_a_mixed_fleet_in_both_orders(fleet):
    storage, start = fleet
    with ExitStack() as old_worker, ExitStack() as stack:
        old_worker.enter_context(start("worker", released=True))
        new_api = stack.enter_context(start("api", released=False))
        uploaded = {"dataset": new_api.upload(scores(2_000)), "metrics": ["roc_auc"], "n_resamples": 50_000}
        waiting = [new_api.submit(body, wait=1) for body in (small_job(), uploaded)]
        beats = int(storage.hget("booteval:counters", "audits"))
        wait_for(lambda: int(storage.hget("booteval:counters", "audits")) > beats + 1)
        assert [new_api.job(job["id"])["status"] for job in waiting] == ["queued", "queued"]
        problem(new_api.get("/health/ready"), 503, "no_workers")

        stack.enter_context(start("worker", released=False))
        results = [new_api.job(job["id"], wait=60)["result"] for job in waiting]
        assert results[0]["estimates"][0]["estimate"] == 0.8
        assert [new_api.result(body) for body in (small_job(), uploaded)] == results

        old_worker.close()
        old_api = stack.enter_context(start("api", released=True))
        for body, result in zip((small_job(), uploaded), results, strict=True):
            job = old_api.submit(body, wait=60)
            assert (job["status"], job["result"]) == ("succeeded", result)
            assert new_api.get(f"/v1/jobs/{job['id']}/replicates").status_code == 200
        assert old_api.get(f"/v1/jobs/{job['id']}/report").status_code == 200
