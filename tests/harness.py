"""Real booteval processes on loopback, for the tests and the benchmarks."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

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
                self.command, env=self.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=self.log.parent
            )

    def wait_until_ready(self):
        wait_for(lambda: self.process.poll() is not None or is_ready(self.url), START_SECONDS)
        assert self.process.poll() is None, self.log.read_text()

    def stop(self):
        self.process.terminate()
        try:
            self.process.wait(60)
        finally:
            self.process.kill()

    def events(self, message):
        lines = self.log.read_text().splitlines(keepends=True)
        records = (json.loads(line) for line in lines if line.startswith("{") and line.endswith("\n"))
        return [record for record in records if record["message"] == message]

    def parts(self, *names):
        """This command's living descendants in the named parts: redis, api, worker, pool, short, calls."""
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


BOOTEVAL = (sys.executable, "-m", "booteval_service")


@contextmanager
def serve(data_dir, workers=2, env=None, booteval=BOOTEVAL):
    """`booteval serve` on a free port, once it is ready. Its address is `.url`."""
    data_dir, port = Path(data_dir).resolve(), free_port()
    data_dir.mkdir(parents=True, exist_ok=True)
    command = [*booteval, "serve", "--port", port, "--data-dir", data_dir, "--workers", workers]
    with run(command, data_dir / "serve.log", env, f"http://127.0.0.1:{port}") as running:
        running.wait_until_ready()
        yield running
