"""One service in surroundings that are not its own: a shared folder, a restricted Redis user, Kubernetes'
variables, a small disk and a warm-up that fails."""

import gzip
import resource
import signal
import socket
import subprocess
from importlib.metadata import version
from urllib.parse import urlsplit

import pytest
import redis

from booteval_service.app import create_app
from booteval_workers.runtime.settings import CannotStart, Settings
from harness import (
    BOOTEVAL,
    Caller,
    environment,
    problem,
    redis_server,
    rmse_job,
    scores,
    serve,
    small_job,
    wait_for,
)

THEIRS = [
    "spool/mail",
    "spool/booteval-x/body",
    "lock",
    "redis.log",
    "redis.sock",
    "booteval-spool-mine/notes",
]
ORDINARY = "app on >pass ~booteval:* resetchannels +@all -@dangerous"
FAILING_WARM_UP = """
from booteval_cli import main
from booteval_workers.compute import pool

pool.warm_up = lambda: 1 / 0
if __name__ == "__main__":
    main()
"""


@pytest.fixture(scope="module")
def storage(tmp_path_factory):
    with redis_server(tmp_path_factory.mktemp("redis"), "--user", *ORDINARY.split()) as running:
        yield running


@pytest.fixture(scope="module")
def served(tmp_path_factory, storage):
    folder = tmp_path_factory.mktemp("var")
    for name in THEIRS:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("theirs")
    env = {
        "BOOTEVAL_REDIS_URL": storage.url.replace("//", "//app:pass@"),
        "BOOTEVAL_MAX_UNSENT_BYTES": "20000000",
    }
    with serve(folder, 1, env, (BOOTEVAL[0], "-c", FAILING_WARM_UP)) as running:
        yield running
    assert [(folder / name).read_text() for name in THEIRS] == ["theirs"] * len(THEIRS)
    expected = {name.split("/")[0] for name in THEIRS} | {"serve.log"}
    wait_for(lambda: {path.name for path in folder.iterdir()} == expected, 10)


@pytest.fixture
def api(served):
    with Caller(served.url) as caller:
        yield caller


def connect(served, request):
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.connect(("127.0.0.1", urlsplit(served.url).port))
    connection.sendall(request.encode())
    return connection


def test_jobs_end_and_long_polls_answer_without_channels_or_info(served, api):
    job = api.submit(rmse_job(api.upload(scores(50_000)), 20_000))["id"]
    answer = api.get(f"/v1/jobs/{job}", headers={"Prefer": "wait=60"})
    assert answer.json()["status"] == "succeeded"
    assert answer.elapsed.total_seconds() < 50
    assert api.get(f"/v1/jobs/{job}/replicates").status_code == 200
    assert api.metric("redis_memory_bytes") > 0
    assert served.events("warm-up failed")
    assert not served.events("part exited")
    wait_for(lambda: "&booteval:/0.celery.pidbox" in served.log.read_text(), 10)
    assert served.log.read_text().count("Flower") == 1


@pytest.mark.parametrize("command", ["api", "worker", "serve"])
def test_a_missing_right_stops_the_start(storage, command, tmp_path):
    with redis.Redis.from_url(storage.url) as admin:
        admin.execute_command("ACL", "SETUSER", "less", *ORDINARY.split()[1:], "-zpopmin")
    env = {"BOOTEVAL_REDIS_URL": storage.url.replace("//", "//less:pass@"), "BOOTEVAL_PORT": "0"}
    env["BOOTEVAL_DATA_DIR"] = str(tmp_path)
    ended = subprocess.run(
        [*BOOTEVAL, command], env=environment(env), capture_output=True, text=True, timeout=60
    )
    assert ended.returncode == 2
    assert "Redis forbids ZPOPMIN" in ended.stderr


def test_a_right_that_is_withdrawn_ends_readiness(storage, served, api):
    with redis.Redis.from_url(storage.url) as admin:
        admin.execute_command("ACL", "SETUSER", "app", "-persist")
        problem(api.get("/health/ready"), 503, "storage_unavailable")
        admin.execute_command("ACL", "SETUSER", "app", "+persist")
    assert "forbids PERSIST" in served.log.read_text()
    assert api.get("/health/ready").status_code == 200


def test_stalled_readers_hold_a_bounded_amount(served, api):
    job = api.submit(rmse_job(api.upload(scores(50)), 600_000), wait=60)["id"]
    url = f"/v1/jobs/{job}/replicates"
    assert 10_000_000 < len(api.get(url).content) < 20_000_000
    with connect(served, f"GET {url} HTTP/1.1\r\nHost: localhost\r\n\r\n") as stalled:
        assert stalled.recv(12) == b"HTTP/1.1 200"
        assert "MAX_UNSENT_BYTES" in problem(api.get(url), 429)["detail"]
        assert api.result(small_job())
    wait_for(lambda: api.get(url).status_code == 200)


def test_a_full_disk_is_a_503(served, api):
    """A limit on the size of files stands in for it, first in the API and then in its subprocesses."""
    table = b"a\n" + b"1\n" * 2_000_000
    assert api.upload(table)
    (process,) = served.parts("api")
    sent = [{"content": table}], [{"files": {"file": table}}, {"content": gzip.compress(table)}]
    for limited, requests in zip(([process], process.children()), sent, strict=True):
        for member in limited:
            member.rlimit(resource.RLIMIT_FSIZE, (3_000_000, resource.RLIM_INFINITY))
        for request in requests:
            problem(api.post("/v1/datasets", **request), 503, "storage_full")
        for member in limited:
            member.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)


def test_a_killed_api_leaves_no_upload_behind(served):
    head = "POST /v1/datasets HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999999\r\n\r\na\n1\n"
    with connect(served, head):
        (body,) = wait_for(lambda: list(served.log.parent.glob("booteval-spool-*/*/body")))
        served.process.send_signal(signal.SIGSTOP)  # so that no next API cleans up
        try:
            served.parts("api")[0].kill()
            wait_for(lambda: not body.parents[1].exists(), 10)
        finally:
            served.process.send_signal(signal.SIGCONT)
    served.wait_until_ready()


def test_the_variables_of_a_kubernetes_service_are_ignored(monkeypatch):
    for name in ("PORT", "PORT_8000_TCP", "REDIS_PORT"):
        monkeypatch.setenv(f"BOOTEVAL_{name}", "tcp://10.0.0.7:80")
    assert Settings().port == 8000


@pytest.mark.parametrize("prefix", ["/a b", "/a/../b", "https://example.com/a", "/a//b", "/v1", "/docs"])
def test_a_path_prefix_that_could_not_work_is_refused(prefix):
    with pytest.raises((ValueError, CannotStart), match=r"(?i)path_prefix"):
        create_app(Settings(path_prefix=prefix))


def test_the_command_tells_its_version():
    assert subprocess.check_output([*BOOTEVAL, "--version"], text=True) == f"booteval {version('booteval')}\n"
