"""`booteval serve`: a private Redis, the API and a worker, each restarted when it exits."""

import fcntl
import hashlib
import os
import shutil
import socket
import stat
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO
from urllib.parse import quote

from pydantic import SecretStr

from booteval_service import server
from booteval_workers.compute import worker
from booteval_workers.runtime import processes
from booteval_workers.runtime.settings import CannotStart, Settings

TICK_SECONDS = 0.05
LOCK_SECONDS = 3.0
MAX_SOCKET_PATH = 100
NO_REDIS = (
    "There is no redis-server or valkey-server on the PATH. Install one with "
    "`sudo apt-get install redis-server`, `brew install redis` or "
    "`conda install -c conda-forge redis-server`, or set BOOTEVAL_REDIS_URL."
)


def run(settings: Settings) -> None:
    """Serve until asked to stop. Then the API and the worker drain, and Redis goes last."""
    stopping = processes.StopRequest()
    folder = settings.data_dir.expanduser().resolve()
    # The socket is bound here, so that callers wait in its backlog while the API restarts.
    with _lock(folder), server.listen(settings) as listener:
        storage: list[processes.Part] = []
        if not settings.redis_url.get_secret_value():
            path = _socket_path(folder)
            settings = settings.model_copy(update={"redis_url": SecretStr(f"unix://{quote(str(path))}")})
            storage.append(processes.Part("redis", partial(_exec, _redis_command(settings, folder, path))))
        ready = partial(print, f"booteval is ready at {server.address_of(listener)}", flush=True)
        parts: list[processes.Part] = []
        try:
            worker.preload()  # once for the API, the worker and every restart
            parts.append(
                processes.Part("worker", partial(_worker, listener, partial(worker.run, settings, ready)))
            )
            parts.append(processes.Part("api", partial(_api, settings, listener, folder / "spool")))
            while not stopping:
                for part in storage + parts:
                    part.revive()
                time.sleep(TICK_SECONDS)
        finally:
            listener.close()
            processes.stop(parts, settings.drain_seconds + 5)
            processes.stop(storage, settings.drain_seconds)


def _lock(folder: Path) -> IO[str]:
    """Take the data folder. Every forked part inherits the lock, so it lasts until all have gone."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (folder / "lock").open("w")
    except OSError as error:
        raise CannotStart(f"Cannot use {folder} as the data folder: {error.strerror}.") from None
    os.set_inheritable(lock.fileno(), True)
    deadline = time.monotonic() + LOCK_SECONDS  # the parts of a killed service take a moment to die
    while True:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() > deadline:
                raise CannotStart(
                    f"Another booteval is using {folder}. Stop it, or pass --data-dir."
                ) from None
            time.sleep(TICK_SECONDS)
        else:
            return lock


def _socket_path(folder: Path) -> Path:
    """In the data folder, unless that path is too long for a socket or cannot be written in a URL."""
    path = folder / "redis.sock"
    if len(bytes(path)) <= MAX_SOCKET_PATH and quote(str(path)) == str(path):
        return path
    private = Path("/tmp", f"booteval-{os.getuid()}")
    private.mkdir(mode=0o700, exist_ok=True)
    found = private.lstat()
    if found.st_uid != os.getuid() or found.st_mode & (stat.S_IRWXG | stat.S_IRWXO):
        raise CannotStart(f"{private} is not private to this user. Remove it, or pass a shorter --data-dir.")
    return private / f"{hashlib.sha256(bytes(folder)).hexdigest()[:16]}.sock"


def _redis_command(settings: Settings, folder: Path, path: Path) -> list[str]:
    places = os.pathsep.join([os.environ.get("PATH", ""), str(Path(sys.executable).parent)])
    program = shutil.which("redis-server", path=places) or shutil.which("valkey-server", path=places)
    if not program:
        raise CannotStart(NO_REDIS)
    (folder / "redis").mkdir(mode=0o700, exist_ok=True)
    options = {
        "port": 0,
        "unixsocket": path,
        "unixsocketperm": 600,
        "dir": folder / "redis",
        "logfile": folder / "redis.log",
        "save": "",
        "appendonly": "yes",
        "appendfsync": "always",
        "maxmemory": settings.redis_memory_bytes,
        "maxmemory-policy": "noeviction",
    }
    return [program, *(word for name, value in options.items() for word in (f"--{name}", str(value)))]


def _exec(command: list[str]) -> None:
    os.execv(command[0], command)


def _worker(listener: socket.socket, run: Callable[[], None]) -> None:
    listener.close()
    run()


def _api(settings: Settings, listener: socket.socket, spool: Path) -> None:
    shutil.rmtree(spool, ignore_errors=True)  # whatever a killed API left
    spool.mkdir(mode=0o700, exist_ok=True)
    os.environ["TMPDIR"] = tempfile.tempdir = str(spool)
    server.run(settings, listener)
