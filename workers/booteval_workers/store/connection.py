"""The connection to Redis, the scripts, and the errors that they answer with."""

import hashlib
import logging
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from importlib.resources import files
from typing import Any, TypeVar

import hiredis
import orjson
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from booteval.errors import InputError
from booteval.schema.job import Problem
from booteval_workers.broker import messages
from booteval_workers.runtime import logs
from booteval_workers.runtime.release import BUILD
from booteval_workers.runtime.settings import KEY_PREFIX, REDIS_RETRY_SECONDS, REDIS_TIMEOUTS, Settings
from booteval_workers.store import record

PREFIX = KEY_PREFIX
FORMAT = 2
"""The newest format that this release reads."""
NOTHING = f"{PREFIX}nothing"
"""A key that never exists. Deleting it tests that a server takes writes, and writes nothing."""
CHANGED = f"{PREFIX}changed"
"""The channel that announces a job when it ends."""
API_RELEASE = f"{PREFIX}api_release"
"""The release of the API process that connected last. A worker of that release has the last word on any job."""
OUTAGES = (redis.ConnectionError, redis.TimeoutError, redis.OutOfMemoryError)
DEMOTIONS = (redis.ReadOnlyError, redis.exceptions.MasterDownError)
REJECTIONS = 8
"""How often a Redis that answers otherwise may hang up on one command before that is given up."""
SCRIPTS = ("intake", "units", "upkeep", "calls", "history", "sessions")

REFUSALS = {
    "job_not_found": (404, "There is no such job. It may have expired or been deleted."),
    "dataset_not_found": (
        404,
        "There is no such dataset. It may have expired or been deleted; upload it again. "
        "Data on the workers' disk goes by a URL, such as file:///data/scored/.",
    ),
    "job_active": (409, "The job has not ended. Cancel it, or wait for it, and then delete it."),
    "newer_format": (409, "A newer release of booteval stored this record. Upgrade to read it."),
    "idempotency_key_reused": (422, "This Idempotency-Key came with another body before. Use a new key."),
    "quota_exceeded": (
        413,
        "This would exceed your storage (BOOTEVAL_MAX_STORED_BYTES). Delete datasets or jobs.",
    ),
    "too_many_jobs": (
        429,
        "You have too many unfinished jobs (BOOTEVAL_MAX_ACTIVE_JOBS). Wait for some to end.",
    ),
    "queue_full": (503, "The queue is full (BOOTEVAL_MAX_QUEUED_JOBS). Try again shortly."),
    "storage_full": (
        503,
        "The service's storage is nearly full. Try again later, or delete datasets or jobs.",
    ),
    "storage_unavailable": (503, "The service cannot reach its storage. Try again shortly."),
}

T = TypeVar("T")


def refusal(code: str) -> InputError:
    """The error for one of the `REFUSALS`."""
    status, detail = REFUSALS[code]
    return InputError(code, detail, status=status)


def stored_problem(code: str, detail: str, status: int = 422) -> str:
    """A failed job's `error`, as its record holds it."""
    return Problem.of(InputError(code, detail, status=status)).model_dump_json()


def require_format(stored: bytes) -> None:
    """Refuse a record that this release cannot read."""
    if int(stored) > FORMAT:
        raise refusal("newer_format")


def milliseconds(seconds: float) -> int:
    """A duration as the scripts take it."""
    return round(seconds * 1000)


@cache
def source(name: str) -> str:
    """The whole text of one of the `SCRIPTS`."""
    folder = files(__package__) / "lua"
    parts = ((folder / f"{part}.lua").read_text() for part in ("common", "room", "summaries", "leases", name))
    fields = f"local RECORD_FIELDS = {{ {', '.join(map(repr, record.FIELDS))} }}"
    return "\n".join([messages.as_lua(), fields, *parts, "return perform()"])


@cache
def _digest(script: str) -> bytes:
    return hashlib.sha1(source(script).encode()).hexdigest().encode()


class Store:
    """Redis, for any number of threads. A `waiting` store retries through an outage, and another raises."""

    def __init__(self, settings: Settings, waiting: bool = False) -> None:
        self.settings = settings
        self._waiting = waiting
        # One retry replaces a connection that a restart broke. Every script is safe to repeat.
        url = settings.redis_url.get_secret_value()
        self.redis: Any = redis.Redis.from_url(url, retry=Retry(NoBackoff(), 1), **REDIS_TIMEOUTS)
        self._threads = threading.local()
        self._generation = 0
        self._sharing = {"assumed_memory": settings.redis_memory_bytes, "owners": len(settings.owners)}

    def run(
        self, operation: str, arguments: Mapping[str, object], fields: Mapping[str, bytes] | None = None
    ) -> Any:
        """Call `script.function` of the Lua folder."""
        script, _, function = operation.partition(".")
        values = [function.encode(), orjson.dumps({"release": BUILD, **self._sharing, **arguments})]
        for name, value in (fields or {}).items():
            values += name.encode(), value
        try:
            return self.attempt(lambda: self._evaluate(script, values))
        except redis.ResponseError as error:
            if str(error).startswith("REFUSED "):
                raise refusal(str(error).split()[1]) from None
            raise

    def _evaluate(self, script: str, values: list[bytes], retries: int = 1) -> Any:
        """On a connection that this thread keeps: the client's pool and records cost more than the exchange."""
        thread = self._threads
        if not hasattr(thread, "connection"):
            thread.connection = self.redis.connection_pool.get_connection()
            thread.generation = self._generation
        if thread.generation != self._generation:
            thread.generation = self._generation
            thread.connection.disconnect()
        command: Any = (b"EVALSHA", _digest(script), b"0", *values)
        try:
            thread.connection.send_packed_command([hiredis.pack_command(command)])
            try:
                return thread.connection.read_response()
            except redis.exceptions.NoScriptError:
                thread.connection.send_command("EVAL", source(script), 0, *values)
                return thread.connection.read_response()
        except (redis.ConnectionError, redis.TimeoutError):
            thread.connection.disconnect()
            if not retries:
                raise
        return self._evaluate(script, values, retries - 1)

    def read(self, key: str, *fields: str) -> list[Any]:
        """Some fields of a hash; None for each that is missing."""
        return self.attempt(lambda: list(self.redis.hmget(PREFIX + key, fields)))

    def attempt(self, command: Callable[[], T]) -> T:
        """Run a command, through an outage if this is a `waiting` store."""
        reported, rejections = False, 0
        while True:
            try:
                return self._on_primary(command)
            except redis.RedisError as error:
                hung_up = isinstance(error, redis.ConnectionError)
                rejections = rejections + 1 if self._waiting and hung_up and self._answers() else 0
                if not (self._waiting and is_outage(error)) or rejections > REJECTIONS:
                    raise
                if not reported:
                    logs.event("waiting for Redis", logging.WARNING, cause=type(error).__name__)
                reported = True
                time.sleep(REDIS_RETRY_SECONDS)

    def follow_primary(self) -> None:
        """Before reading after a pause: a server that has been demoted meanwhile would answer with old data."""
        with suppress(redis.ResponseError):
            self._on_primary(lambda: self.redis.delete(NOTHING))

    def disconnect(self) -> None:
        """Have the next commands connect anew."""
        self._generation += 1
        self.redis.connection_pool.disconnect(inuse_connections=False)

    def _on_primary(self, command: Callable[[], T]) -> T:
        """A failover may leave connections open to the old primary, while its address leads to the new one."""
        try:
            return command()
        except redis.ResponseError as error:
            if not is_demoted(error):
                raise
        self.disconnect()
        return command()

    def _answers(self) -> bool:
        try:
            return bool(self.redis.ping())
        except redis.RedisError:
            return False


def is_demoted(error: BaseException) -> bool:
    """Whether the server is a replica. Redis 6 wraps that error when a script meets it."""
    return isinstance(error, DEMOTIONS) or "-READONLY" in str(error)


def is_outage(error: BaseException) -> bool:
    """Whether Redis is away, full, busy or unable to write to its disk, so that trying again may help."""
    return isinstance(error, OUTAGES) or (
        isinstance(error, redis.ResponseError)
        and (is_demoted(error) or str(error).startswith(("MISCONF", "BUSY", "NOREPLICAS")))
    )
