"""`booteval backup` and `restore`: all that `serve` stores, as one Redis snapshot."""

import os
import shutil
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import redis

from booteval_service import private_redis
from booteval_service.private_redis import POLL_SECONDS, SINGLE_FILE, SNAPSHOT
from booteval_workers.runtime.settings import CannotStart, Settings


def save(settings: Settings, file: Path) -> None:
    """Write a snapshot to a new file, whether or not the service is running."""
    folder = _folder(settings)
    if not private_redis.has_journal(folder / "redis"):
        raise CannotStart(f"{folder} holds no data of booteval's. Pass the --data-dir that `serve` uses.")
    if file.exists():
        raise CannotStart(f"{file} exists. Name a new file.")
    with ExitStack() as stack:
        client = stack.enter_context(redis.Redis(unix_socket_path=str(private_redis.socket_path(folder))))
        try:
            client.ping()
        except redis.ConnectionError:
            stack.enter_context(private_redis.locked(folder))
            stack.enter_context(private_redis.running(settings, folder))
        _snapshot(client)
        try:
            _place(folder / "redis" / SNAPSHOT, file)
        finally:
            (folder / "redis" / SNAPSHOT).unlink()


def restore(settings: Settings, file: Path) -> None:
    """Check a snapshot, and put it in a data folder that holds no data yet."""
    folder = _folder(settings)
    if not private_redis.holds_our_keys(file):
        raise CannotStart(f"{file} cannot be read, or is no backup of booteval's.")
    with private_redis.locked(folder):
        home = private_redis.redis_folder(folder)
        if private_redis.has_journal(home):
            raise CannotStart(f"{home} already holds data. Move it away, or pass another --data-dir.")
        if not private_redis.check("rdb", file):
            raise CannotStart(f"{file} is damaged or cut short, or a newer Redis than this one wrote it.")
        _place(file, home / SINGLE_FILE)


def _folder(settings: Settings) -> Path:
    if settings.redis_url.get_secret_value():
        raise CannotStart(
            "This command is for the Redis that `serve` starts, and BOOTEVAL_REDIS_URL names another. "
            "docs/operations.md says how to back that up."
        )
    return private_redis.data_folder(settings)


def _snapshot(client: Any) -> None:
    def busy() -> bool:
        state = client.info("persistence")
        return bool(state["rdb_bgsave_in_progress"] or state["aof_rewrite_in_progress"])

    try:
        while busy():
            time.sleep(POLL_SECONDS)
        client.bgsave(schedule=False)
        while client.info("persistence")["rdb_bgsave_in_progress"]:
            time.sleep(POLL_SECONDS)
        if client.info("persistence")["rdb_last_bgsave_status"] != "ok":
            raise CannotStart(
                "Redis could not write the snapshot. Check that the data folder's disk has room."
            )
    except redis.RedisError as error:
        raise CannotStart(f"Redis could not take a snapshot ({error}). Try again.") from None


def _place(source: Path, target: Path) -> None:
    """Copy so that `target` is whole and on disk, or absent. Only its owner may read it."""
    try:
        with tempfile.TemporaryDirectory(prefix=".booteval-", dir=target.parent) as scratch:
            with source.open("rb") as original, Path(scratch, "copy").open("wb") as copy:
                os.fchmod(copy.fileno(), 0o600)
                shutil.copyfileobj(original, copy)
                copy.flush()
                os.fsync(copy.fileno())
            Path(copy.name).replace(target)
    except OSError as error:
        raise CannotStart(f"Cannot write {target}: {error.strerror}.") from None
