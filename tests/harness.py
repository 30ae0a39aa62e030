"""Real booteval processes on loopback, for the tests and the benchmarks."""

import io
import json
import os
import select
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import numpy as np
import polars as pl
import psutil
import redis

START_SECONDS = 300  # a first start compiles the kernels


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, seconds=60):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"not within {seconds} s: {condition}"
        time.sleep(0.02)
    return value


def environment(env=None):
    """Ours, with no booteval setting but those given."""
    return {k: v for k, v in os.environ.items() if not k.startswith("BOOTEVAL_")} | (env or {})


def is_ready(url):
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/health/ready", verify=False).status_code == 200


@dataclass
class Running:
    """A command that was started here, and its log."""

    command: list[str]
    env: dict[str, str]
    log: Path
    url: str | None = None

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.log.parent,
            )

    def wait_until_ready(self):
        def broken():
            return self.process.poll() is not None or any(
                e["exit_code"] > 0 for e in self.events("part exited")
            )

        wait_for(lambda: is_ready(self.url) or broken(), START_SECONDS)
        assert not broken(), self.log.read_text()[-6000:]

    def stop(self):
        self.process.terminate()
        try:
            self.process.wait(60)
        finally:
            self.process.kill()

    def events(self, message):
        lines = self.log.read_text().splitlines(keepends=True)
        records = (json.loads(line) for line in lines if message in line and line.endswith("}\n"))
        return [record for record in records if record["message"] == message]

    def parts(self, *names):
        """This command's living descendants in the parts: redis, api, worker, pool, short, relief, calls, node."""
        pids = {event["child"] for event in self.events("part started") if event["part"] in names}
        return [child for child in self.descendants() if child.pid in pids]

    def descendants(self):
        return [child for child in psutil.Process(self.process.pid).children(recursive=True) if alive(child)]


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


@contextmanager
def run(command, log, env=None, url=None):
    running = Running([str(word) for word in command], environment(env), Path(log), url)
    running.start()
    try:
        yield running
    finally:
        running.stop()


BOOTEVAL = (sys.executable, "-m", "booteval_cli")


@contextmanager
def serve(data_dir, workers=2, env=None, booteval=BOOTEVAL):
    """`booteval serve` on a free port, once it is ready. Its address is `.url`."""
    data_dir, port = Path(data_dir).resolve(), free_port()
    data_dir.mkdir(parents=True, exist_ok=True)
    command = [*booteval, "serve", "--port", port, "--data-dir", data_dir, "--workers", workers]
    with run(command, data_dir / "serve.log", env, f"http://127.0.0.1:{port}") as running:
        running.wait_until_ready()
        yield running


@contextmanager
def redis_server(folder, *options):
    """A Redis of its own on a free loopback port. Its address is `.url`."""
    port = free_port()
    program = shutil.which("redis-server") or shutil.which("valkey-server")
    command = [program, "--bind", "127.0.0.1", "--port", port, "--dir", folder, "--save", "", *options]
    with run(command, Path(folder, "redis.log"), url=f"redis://127.0.0.1:{port}/0") as running:
        wait_for(lambda: accepts(port))
        yield running


class Relay:
    """One loopback address that leads to the Redis at `target`. Connections stay where they were made."""

    def __init__(self, target):
        self.target = target
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"redis://127.0.0.1:{self._listener.getsockname()[1]}/0"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._join, args=self._listener.accept()[:1], daemon=True).start()

    def _join(self, near):
        with (
            near,
            suppress(OSError),
            socket.create_connection(("127.0.0.1", urlsplit(self.target).port)) as far,
        ):
            for end in (near, far):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            other = {near: far, far: near}
            while block := (source := select.select(other, [], [])[0][0]).recv(1 << 16):
                other[source].sendall(block)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()


@contextmanager
def redis_pair(folder):
    """A primary and its replica behind one address. Gives that, and a function that swaps their roles."""
    with ExitStack() as stack:
        urls = []
        for name in ("one", "two"):
            Path(folder, name).mkdir()
            options = ("--repl-diskless-sync-delay", 0)
            urls.append(stack.enter_context(redis_server(Path(folder, name), *options)).url)
        clients = {url: stack.enter_context(redis.Redis.from_url(url)) for url in urls}
        clients[urls[1]].replicaof("127.0.0.1", urlsplit(urls[0]).port)
        relay = stack.enter_context(closing(Relay(urls[0])))

        def fail_over():
            old, new = (clients[url] for url in urls)
            wait_for(lambda: old.info("replication").get("slave0", {}).get("state") == "online")
            old.execute_command("FAILOVER")
            wait_for(
                lambda: (
                    new.info()["role"] == "master" and old.info()["master_failover_state"] == "no-failover"
                )
            )
            urls.reverse()
            relay.target = urls[0]

        yield relay.url, fail_over


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.received.append((self.path, dict(self.headers), body))
        self.send_response(self.server.statuses.pop(0) if self.server.statuses else 500)
        self.send_header("Location", "/hooks/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def receiving():
    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.url, server.received, server.statuses = f"http://127.0.0.1:{server.server_port}", [], []
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield server
        finally:
            server.shutdown()


def journal(data_dir):
    """The append-only file that the Redis of `serve` is writing."""
    return max(Path(data_dir, "redis").rglob("*.incr.aof"), key=lambda path: int(path.name.split(".")[2]))


def accepts(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


class Caller(httpx.Client):
    """An HTTP client with the usual exchanges."""

    def __init__(self, url, key=None):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        super().__init__(base_url=url, headers=headers, timeout=90, trust_env=False, verify=False)

    def upload(self, content):
        answer = self.post("/v1/datasets", content=content)
        assert answer.status_code == 201, answer.text
        return answer.json()["id"]

    def submit(self, body, wait=0):
        answer = self.post("/v1/jobs", json=body, headers={"Prefer": f"wait={wait}"})
        assert answer.status_code == 202, answer.text
        return answer.json()

    def job(self, job_id, wait=0):
        answer = self.get(f"/v1/jobs/{job_id}", headers={"Prefer": f"wait={wait}"})
        assert answer.status_code == 200, answer.text
        return answer.json()

    def result(self, body):
        job = self.submit(body, wait=60)
        assert job["status"] == "succeeded", job
        return job["result"]

    def metric(self, name):
        lines = self.get("/metrics").text.splitlines()
        return next(float(line.split()[-1]) for line in lines if line.startswith(f"booteval_{name} "))


def problem(answer, status, code=None):
    """The problem document that `answer` must be."""
    assert answer.status_code == status, answer.text
    assert answer.headers["content-type"] == "application/problem+json"
    document = answer.json()
    assert document["status"] == status
    assert code in (None, document["code"]), document
    return document


def small_job(**fields):
    """Accuracy on 500 rows, of which 400 are right."""
    data = {"y_true": [1, 0, 1, 1, 0] * 100, "y_pred": [1, 0, 0, 1, 0] * 100}
    return {"kind": "predictions", "data": data, "metrics": ["accuracy"]} | fields


def scores(rows, seed=0):
    """A Parquet file with binary labels, predictions and scores, and a number with its forecast."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(0, 2, rows, dtype=np.int8)
    score = 1 / (1 + np.exp(0.5 - truth - rng.normal(size=rows)))
    amount = rng.normal(size=rows)
    columns = {"y_true": truth, "y_pred": (score > 0.5).astype(np.int8), "y_score": score}
    buffer = io.BytesIO()
    pl.DataFrame(columns | {"amount": amount, "forecast": amount + rng.normal(size=rows)}).write_parquet(
        buffer
    )
    return buffer.getvalue()


def rmse_job(dataset, n_resamples, **fields):
    """A job on `scores` whose cost is in proportion to its resamples, and without bundles to its rows too."""
    columns = {"dataset": dataset, "y_true": "amount", "y_pred": "forecast"}
    return {**columns, "metrics": ["rmse"], "method": "percentile", "n_resamples": n_resamples} | fields
