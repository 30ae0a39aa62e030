"""The Redis that `booteval serve` keeps in `redis/` of its data folder. Nothing else there is written to."""

import fcntl
import hashlib
import logging
import mmap
import os
import shutil
import stat
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from urllib.parse import quote

import redis

from booteval_workers.runtime import logs, processes
from booteval_workers.runtime.settings import CannotStart, Settings
from booteval_workers.store.connection import PREFIX

LOCK_SECONDS = 3.0
POLL_SECONDS = 0.02
MAX_SOCKET_PATH = 100
MARK = "made-by-booteval"
SINGLE_FILE = "appendonly.aof"
"""Redis 6's append-only file, which later ones take over. It may start with a snapshot."""
MANIFEST = "appendonlydir/appendonly.aof.manifest"
SNAPSHOT = "dump.rdb"
TORN = "Unexpected end of file reading the append only file"
ROUTINE = ("WARNING", "Server initialized")
"""What Redis logs as a warning at any start."""
NO_REDIS = (
    "There is no redis-server or valkey-server on the PATH. Install one with "
    "`sudo apt-get install redis-server`, `brew install redis` or "
    "`conda install -c conda-forge redis-server`, or set BOOTEVAL_REDIS_URL."
)
REMEDIES = {
    "No space left": "Free some space on the disk of {home}.",
    "Permission denied": "Let this user read and write {home} and all in it.",
    "RDB format version": "A newer Redis wrote these files. Install that version.",
    "": (
        "If its files are damaged, move {home} away and run `booteval restore` with a backup. Or copy it, and run "
        "`redis-check-aof --fix` on the file named above, which drops all that follows the damage."
    ),
}


def data_folder(settings: Settings) -> Path:
    """The data folder as an absolute path."""
    return settings.data_dir.expanduser().resolve()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Take the data folder. Every child inherits the lock, so it lasts until all have gone."""
    # Format 1 locked a file there instead, and such a service may still be running.
    earlier = [folder / "lock"] if (folder / "lock").is_file() and (folder / "redis.log").exists() else []
    with ExitStack() as stack:
        for path in (folder, *earlier):
            try:
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                lock = os.open(path, os.O_RDONLY)
            except OSError as error:
                raise CannotStart(f"Cannot use {folder} as the data folder: {error.strerror}.") from None
            stack.callback(os.close, lock)
            os.set_inheritable(lock, True)
            if not _acquire(lock):
                raise CannotStart(f"Another booteval is using {folder}. Stop it, or pass --data-dir.")
        yield


def _acquire(lock: int) -> bool:
    deadline = time.monotonic() + LOCK_SECONDS  # the parts of a killed service take a moment to die
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        time.sleep(POLL_SECONDS)
    return False


def socket_path(folder: Path) -> Path:
    """Beside Redis's files, unless that path is too long for a socket or cannot be written in a URL."""
    path = folder / "redis" / "redis.sock"
    if len(bytes(path)) <= MAX_SOCKET_PATH and quote(str(path)) == str(path):
        return path
    private = Path("/tmp", f"booteval-{os.getuid()}")
    private.mkdir(mode=0o700, exist_ok=True)
    status = private.lstat()
    if status.st_uid != os.getuid() or status.st_mode & (stat.S_IRWXG | stat.S_IRWXO):
        raise CannotStart(f"{private} is not private to this user. Remove it, or pass a shorter --data-dir.")
    return private / f"{hashlib.sha256(bytes(folder)).hexdigest()[:16]}.sock"


def holds_our_keys(path: Path) -> bool:
    """Whether a file is a snapshot or an append-only file of booteval's."""
    with (
        suppress(OSError, ValueError),
        path.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        return content.find(PREFIX.encode()) >= 0
    return False


def redis_folder(folder: Path) -> Path:
    """The folder of Redis's files, which must be new, empty or booteval's."""
    home = folder / "redis"
    try:
        home.mkdir(mode=0o700, exist_ok=True)
        if not (home / MARK).exists():
            files = [path for path in home.rglob("*") if path.is_file() and path.suffix != ".manifest"]
            if files and not any(path.suffix in (".aof", ".rdb") and holds_our_keys(path) for path in files):
                raise CannotStart(f"{home} holds files that booteval did not make. Pass another --data-dir.")
            (home / MARK).touch()
        (home / "redis.log").touch()
    except OSError as error:
        raise CannotStart(f"Cannot keep Redis's files in {home}: {error.strerror}.") from None
    return home


def has_journal(home: Path) -> bool:
    """Whether Redis has run here."""
    return (home / MANIFEST).exists() or (home / SINGLE_FILE).exists()


def _program() -> str:
    places = os.pathsep.join([os.environ.get("PATH", ""), str(Path(sys.executable).parent)])
    program = shutil.which("redis-server", path=places) or shutil.which("valkey-server", path=places)
    if not program:
        raise CannotStart(NO_REDIS)
    return program


def check(kind: str, *arguments: str | Path) -> bool:
    """Run redis-check-aof or redis-check-rdb, which are the server under another name, and say yes to it."""
    command = [Path(_program()).name.replace("server", f"check-{kind}"), *arguments]
    return not subprocess.run(command, executable=_program(), input=b"y\n", capture_output=True).returncode


class PrivateRedis(processes.Child):
    """A Redis on a Unix socket that writes each change to disk before it answers."""

    def __init__(self, settings: Settings, folder: Path) -> None:
        program = _program()
        self._home = redis_folder(folder)
        self._log = self._home / "redis.log"
        self._log_start = 0
        self.url = f"unix://{quote(str(socket_path(folder)))}"
        if (self._home / SNAPSHOT).exists() and not has_journal(self._home):  # or Redis would ignore it
            shutil.copyfile(self._home / SNAPSHOT, self._home / SINGLE_FILE)
        options = {
            "port": 0,
            "unixsocket": socket_path(folder),
            "unixsocketperm": 600,
            "dir": self._home,
            "logfile": self._log,
            "save": "",
            "appendonly": "yes",
            "appendfsync": "always",
            "aof-load-truncated": "no",  # Redis 7.0 would cut inside a transaction, and replay half of it later
            "maxmemory": settings.redis_memory_bytes,
            "maxmemory-policy": "noeviction",
        }
        words = [word for name, value in options.items() for word in (f"--{name}", str(value))]
        super().__init__("redis", partial(os.execv, program, [program, *words]))

    def start(self) -> None:
        with suppress(OSError):
            self._log_start = self._log.stat().st_size
        self._reason: str | None = None
        super().start()

    def revive(self) -> None:
        """Start again after an exit: at once if a torn write was the cause, and else after logging the cause."""
        code = self.process.exitcode
        if self._reason is None and code is not None and (code > 0 or code in processes.CRASHES):
            if TORN in self._log_text() and self._drop_torn_write():
                return self.start()
            self._reason = self._failure()
            logs.event(self._reason, logging.ERROR)
            return None
        return super().revive()

    def wait_until_loaded(self, stopping: object = False) -> None:
        """Return once Redis answers. If it fails instead, say why and what to do."""
        while not stopping:
            with suppress(redis.RedisError), redis.Redis.from_url(self.url) as client:
                client.ping()
                return
            self.revive()
            if self._reason:
                raise CannotStart(self._reason)
            time.sleep(POLL_SECONDS)

    def _log_text(self) -> str:
        with suppress(OSError), self._log.open(errors="replace") as log:
            log.seek(self._log_start)
            return log.read()
        return ""

    def _failure(self) -> str:
        warnings = [line.partition(" # ")[2] for line in self._log_text().splitlines() if " # " in line]
        said = " ".join([line for line in warnings if not line.startswith(ROUTINE)][-2:])
        failed = f"Redis failed with exit code {self.process.exitcode} ({self._log}):"
        if not said:
            return (
                f"{failed} It logged no reason. Check that `{_program()}` runs, and that the disk has room."
            )
        remedy = next(text for cause, text in REMEDIES.items() if cause in said).format(home=self._home)
        return f"{failed} {said.rstrip('.')}. {remedy}"

    def _drop_torn_write(self) -> bool:
        """Cut the file back to its last whole transaction. Nobody was told that the torn one was stored."""
        journal = self._home / (MANIFEST if (self._home / MANIFEST).exists() else SINGLE_FILE)
        dropped = check("aof", "--fix", journal)
        logs.event("torn write", logging.WARNING, dropped=dropped)
        return dropped


@contextmanager
def running(settings: Settings, folder: Path, stopping: object = False) -> Iterator[PrivateRedis]:
    """The Redis of a data folder that is `locked`, once it has loaded its files."""
    part = PrivateRedis(settings, folder)
    try:
        part.wait_until_loaded(stopping)
        yield part
    finally:
        processes.stop([part], settings.drain_seconds)
