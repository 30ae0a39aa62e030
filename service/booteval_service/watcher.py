"""Reading jobs on the event loop, and holding long polls on one subscription for the whole process."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

import redis
import redis.asyncio
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from booteval_workers.runtime.release import BUILD
from booteval_workers.runtime.settings import REDIS_RETRY_SECONDS, REDIS_TIMEOUTS, Settings
from booteval_workers.store import jobs
from booteval_workers.store.connection import API_RELEASE, CHANGED, NOTHING, PREFIX, is_demoted
from booteval_workers.store.record import FIELDS, Record

CONNECTIONS = 32
SILENCE_SECONDS = 10.0
PROBE_SECONDS = 0.5
POLL_SECONDS = 0.1
TIMER_SLACK = 0.002

Updates = asyncio.Queue[Sequence[bytes | None]]
"""For one waiter: a job's stored fields, or nothing if it must read them."""


def _is_complete(values: Sequence[bytes]) -> bool:
    """Whether announced values are those of `FIELDS`, with a result exactly if the job has succeeded."""
    return len(values) == len(FIELDS) and bool(values[-1]) == (values[FIELDS.index("status")] == b"succeeded")


class Watcher:
    """Waits for jobs without holding a thread or a connection per caller."""

    def __init__(self, settings: Settings) -> None:
        url = settings.redis_url.get_secret_value()
        self._redis: Any = redis.asyncio.Redis.from_url(url, retry=Retry(NoBackoff(), 1), **REDIS_TIMEOUTS)
        self._connections = asyncio.Semaphore(CONNECTIONS)
        self._waiting: dict[str, set[Updates]] = {}
        self._released = False

    async def read(self, owner: str, job_id: str) -> Record:
        """One of the owner's jobs."""
        async with self._connections:
            values = await self._redis.hmget(f"{PREFIX}job:{job_id}", FIELDS)
            if values[0] is None:
                await self._redis.delete(NOTHING)  # only the primary can say that there is no such job
        return jobs.owned(values, owner)

    @contextmanager
    def watching(self, job_id: str) -> Iterator[Updates]:
        """Collect a job's changes from now on. It need not exist yet."""
        updates: Updates = asyncio.Queue()
        waiting = self._waiting.setdefault(job_id, set())
        waiting.add(updates)
        try:
            yield updates
        finally:
            waiting.remove(updates)
            if not waiting:
                del self._waiting[job_id]

    async def wait(
        self,
        owner: str,
        job_id: str,
        seconds: float,
        known: Record | None = None,
        since: Updates | None = None,
    ) -> Record:
        """The job, as soon as it has ended, or as it stands after `seconds`.

        Through an outage the wait goes on, and ends with the last state that was `known`. A caller who has
        been `watching` the job `since` before that state saves a read.
        """
        if not seconds:
            return await self.read(owner, job_id)
        loop = asyncio.get_running_loop()
        deadline = loop.time() + seconds
        # Watch before the first read, so that no change falls between the two.
        with nullcontext(since) if since else self.watching(job_id) as updates:
            timer = loop.call_later(seconds, updates.put_nowait, ())
            try:
                values = await updates.get() if since and not self._released else ()
                while True:
                    try:
                        known = jobs.owned(values, owner) if values else await self.read(owner, job_id)
                    except redis.RedisError:
                        if known is None:
                            raise
                    if known.finished or self._released or loop.time() >= deadline - TIMER_SLACK:
                        return known
                    values = await updates.get()
            finally:
                timer.cancel()

    async def listen(self, on_failover: Callable[[], None]) -> None:
        """Wake the waiters of each job that changes, for ever."""
        while True:
            try:
                async with self._redis.client() as probe, self._redis.pubsub() as subscription:
                    with suppress(redis.OutOfMemoryError):
                        await probe.set(API_RELEASE, BUILD)
                    await subscription.subscribe(CHANGED)
                    await self._relay(subscription, probe)
            except (redis.RedisError, OSError) as error:
                if is_demoted(error):
                    on_failover()
                    with suppress(redis.RedisError, OSError):
                        await self._redis.connection_pool.disconnect(inuse_connections=False)
            self._wake_all()
            await asyncio.sleep(REDIS_RETRY_SECONDS)

    async def _relay(self, subscription: Any, probe: Any) -> None:
        """Pass announcements on, until the connection goes silent or its server stops taking writes."""
        clock = asyncio.get_running_loop().time
        heard = probed = clock()
        subscribed = True
        while clock() - heard < SILENCE_SECONDS:
            try:
                message = await subscription.get_message(
                    timeout=PROBE_SECONDS if subscribed else POLL_SECONDS
                )
            except redis.exceptions.NoPermissionError:  # a user without channels
                message, subscribed = None, False
            if message or not subscribed:
                heard = clock()
            if not subscribed or (message and message["type"] == "subscribe"):  # changes may have been missed
                self._wake_all()
            elif message and message["type"] == "message":
                job_id, *values = message["data"].split(b"\n", len(FIELDS))
                # Another release may announce other fields. The waiter then reads the job itself.
                values = values if _is_complete(values) else []
                for updates in self._waiting.get(job_id.decode(), ()):
                    updates.put_nowait([value or None for value in values])
            if clock() - probed >= PROBE_SECONDS:
                probed = clock()
                await probe.delete(NOTHING)
                if subscribed:
                    await subscription.ping()

    def release(self) -> None:
        """Answer every long poll now, as the process is stopping."""
        self._released = True
        self._wake_all()

    def _wake_all(self) -> None:
        for waiting in self._waiting.values():
            for updates in waiting:
                updates.put_nowait(())

    async def close(self) -> None:
        """Close the connections."""
        await self._redis.aclose()
