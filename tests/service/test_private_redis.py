"""The data folder of `serve`: what it may touch, what format 1 left in it, and its backup."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import redis

from booteval_service import private_redis
from booteval_workers.runtime.settings import CannotStart, Settings
from harness import BOOTEVAL, Caller, environment, journal, serve, wait_for

FORMAT_1 = Path(__file__).with_name("format-1.tar.xz")
"""A data folder of the first release, killed with a job under way, and what that release answered."""


def booteval(*arguments, **env):
    command = [*BOOTEVAL, *map(str, arguments)]
    return subprocess.run(command, env=environment(env), capture_output=True, text=True, timeout=120)


def refused(ended, words):
    assert (ended.returncode, "Traceback" in ended.stderr) == (2, False), ended.stderr
    assert words in ended.stderr.splitlines()[-1]


@pytest.fixture
def released(tmp_path):
    subprocess.run(["tar", "-xf", FORMAT_1, "--no-same-owner", "-C", tmp_path], check=True)
    return tmp_path / "data"


def assert_whole(api, answers):
    for job in answers["finished"]:
        assert api.job(job["id"]) == job
        assert api.get(f"/v1/jobs/{job['id']}/replicates").text == answers["replicates"][job["id"]]
        assert api.get(f"/v1/jobs/{job['id']}/report").status_code == 200
    dataset = api.get(f"/v1/datasets/{answers['dataset']['id']}").json()
    assert answers["dataset"] | {"expires_at": dataset["expires_at"]} == dataset
    assert api.result({"dataset": dataset["id"], "metrics": ["f1"]})


@pytest.mark.slow
def test_a_released_folder_opens_whole_and_so_does_its_backup(released, tmp_path):
    answers = json.loads((released / "answers.json").read_text())
    live, stopped = tmp_path / "live.rdb", tmp_path / "stopped.rdb"
    with serve(released, 1) as running, Caller(running.url) as api:
        assert_whole(api, answers)
        resumed = wait_for(lambda: (job := api.job(answers["running"], 60))["done"] and job, 180)
        assert resumed["status"] == "succeeded"
        assert booteval("backup", live, "--data-dir", released).returncode == 0
    assert booteval("backup", stopped, "--data-dir", released).returncode == 0
    assert private_redis.check("rdb", stopped)
    assert live.stat().st_mode & 0o077 == 0
    refused(booteval("backup", live, "--data-dir", released), "exists")
    refused(booteval("restore", live, "--data-dir", released), "already holds data")
    os.truncate(stopped, stopped.stat().st_size - 100)
    refused(booteval("restore", stopped, "--data-dir", tmp_path / "new"), "cut short")
    assert booteval("restore", live, "--data-dir", tmp_path / "new").returncode == 0
    for _ in range(2):
        with serve(tmp_path / "new", 1) as running, Caller(running.url) as api:
            assert_whole(api, answers)
            assert api.job(resumed["id"]) == resumed


def keys_in(folder):
    with private_redis.running(Settings(), folder) as part, redis.Redis.from_url(part.url) as client:
        client.save()
        return set(client.scan_iter())


def test_a_snapshot_that_is_copied_into_the_folder_is_loaded(released, tmp_path):
    keys = keys_in(released)
    (tmp_path / "new" / "redis").mkdir(parents=True)
    (released / "redis" / "dump.rdb").rename(tmp_path / "new" / "redis" / "dump.rdb")
    assert b"booteval:stored" in keys
    assert keys_in(tmp_path / "new") == keys


@pytest.mark.parametrize("cut", [1, 14, 26, 100])
def test_a_torn_write_is_dropped_whole(tmp_path, cut):
    with private_redis.running(Settings(), tmp_path) as part, redis.Redis.from_url(part.url) as client:
        client.set("booteval:kept", 1)
        client.pipeline().set("booteval:half", "x" * 50).set("booteval:other", "x" * 50).execute()
    os.truncate(journal(tmp_path), journal(tmp_path).stat().st_size - cut)
    with private_redis.running(Settings(), tmp_path) as part, redis.Redis.from_url(part.url) as client:
        client.pipeline().set("booteval:later", 1).set("booteval:last", 1).execute()
    assert keys_in(tmp_path) == {b"booteval:kept", b"booteval:later", b"booteval:last"}


def test_damage_in_the_middle_is_named_and_left_as_it_is(released):
    damaged = journal(released).read_bytes().replace(b"*4\r\n", b"oops", 1)
    journal(released).write_bytes(damaged)
    ended = booteval("serve", "--port", 0, "--data-dir", released)
    refused(ended, "Bad file format")
    refused(ended, "booteval restore")
    assert journal(released).read_bytes() == damaged


def test_another_programs_redis_folder_is_refused(tmp_path):
    (tmp_path / "redis").mkdir()
    (tmp_path / "redis" / "dump.rdb").write_bytes(b"REDIS0010 theirs")
    refused(booteval("serve", "--port", 0, "--data-dir", tmp_path), "did not make")
    assert [path.name for path in tmp_path.rglob("*")] == ["redis", "dump.rdb"]


def test_a_missing_redis_server_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    with pytest.raises(CannotStart, match="apt-get install redis-server"):
        keys_in(tmp_path)
