"""`booteval worker`: keeps the pool processes running, renews their leases and enforces a job's limits.

Leases are renewed from here because native code can hold a pool process for long. This process also sees
which child died holding what, so only such deaths count against a unit, and never an outage or its own end.
"""

import gc
import importlib
import logging
import secrets
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import redis

from booteval.errors import InputError
from booteval.limits import MIB
from booteval.schema.job import Problem
from booteval_workers.compute import pool
from booteval_workers.outbound import dispatch
from booteval_workers.runtime import logs, processes
from booteval_workers.runtime.settings import Settings
from booteval_workers.store import wake
from booteval_workers.store.connection import Store, milliseconds

TICK_SECONDS = 0.05
BEAT_SECONDS = 1.0
NEEDLESS_BEATS = 3
"""How long a process may go on with a job that has ended before it is replaced."""
IDLE_BYTES = 512 * MIB
"""What a pool process holds apart from its job."""
SHARED_IMPORTS = (
    "booteval.jobs.predictions.plan",
    "booteval.jobs.out_of_bag.plan",
    "booteval.jobs.out_of_bag.estimators.catalogue",
    "scipy.special",
    "celery.worker.consumer",
    "kombu.transport.redis",
)


def _problem(code: str, detail: str, status: int = 422) -> str:
    return Problem.of(InputError(code, detail, status=status)).model_dump_json()


class _PoolProcess(processes.Part):
    def __init__(self, settings: Settings, name: str, lanes: Sequence[str]) -> None:
        self._settings = settings
        self._lanes = lanes
        super().__init__(name, lambda: None)

    def start(self) -> None:
        self.holder = f"{self.name}-{secrets.token_hex(8)}"
        self.warm, notice = processes.context.Pipe(duplex=False)
        self.needless = 0
        self.blame: str | None = None
        """The problem that its unit's job would fail with; empty if the unit is not at fault."""
        self.reported = False
        self.target = partial(
            pool.run, self._settings, self.holder, self._lanes, partial(notice.send_bytes, b"")
        )
        super().start()


class _Worker:
    def __init__(self, settings: Settings, on_ready: Callable[[], None]) -> None:
        self._on_ready = on_ready
        self._settings = settings
        self._store = Store(settings)
        self._name = f"{secrets.token_hex(6)}@{socket.gethostname()}"
        self._stopping = processes.StopRequest()
        self._pool = [
            _PoolProcess(settings, "pool", (wake.SHORT, wake.LONG)) for _ in range(settings.workers)
        ]
        self._pool.append(_PoolProcess(settings, "short", (wake.SHORT,)))
        self._parts = [*self._pool, processes.Part("calls", partial(dispatch.run, settings))]
        self._gone: dict[str, str] = {}
        self._ready = self._announced = False
        self._last_beat = 0.0

    def run(self) -> None:
        try:
            while not self._stopping:
                self._watch()
                for part in self._parts:
                    if not isinstance(part, _PoolProcess) or part.reported:
                        part.revive()
                time.sleep(TICK_SECONDS)
        finally:
            processes.stop(self._parts, self._settings.drain_seconds, self._watch)
            self._watch()
            self._beat()

    def _watch(self) -> None:
        urgent = not self._ready and all(member.warm.poll() and not member.reported for member in self._pool)
        self._ready |= urgent
        for member in self._pool:
            if member.process.is_alive():
                self._limit_memory(member)
            elif not member.reported:
                self._gone[member.holder] = self._blame(member)
                member.reported = urgent = True
        if urgent or time.monotonic() - self._last_beat >= BEAT_SECONDS:
            self._beat()

    def _limit_memory(self, member: _PoolProcess) -> None:
        if processes.resident_bytes(member.process.pid) > self._settings.max_job_memory_bytes + IDLE_BYTES:
            member.blame = _problem(
                "memory_limit",
                f"The job needs more than {self._settings.max_job_memory_bytes:,} bytes of memory "
                "(BOOTEVAL_MAX_JOB_MEMORY_BYTES). Use fewer rows or resamples, or a smaller estimator.",
            )
            member.process.kill()

    def _blame(self, member: _PoolProcess) -> str:
        if member.blame is not None:
            return member.blame
        if self._stopping or member.process.exitcode == 0:
            return ""
        detail = (
            f"One part of this job killed its process three times (exit code {member.process.exitcode}). "
            "It may have run out of memory: use fewer rows or a smaller estimator."
        )
        return _problem("worker_crashed", detail, 500)

    def _announce(self) -> None:
        info = self._store.redis.info()
        if not (
            info.get("aof_enabled") and info.get("maxmemory") and info.get("maxmemory_policy") == "noeviction"
        ):
            logs.event(
                "Redis can lose jobs unless it has appendonly, a maxmemory and noeviction", logging.WARNING
            )
        self._announced = True
        logs.event("worker ready", processes=len(self._pool))
        with suppress(OSError):  # nobody may be reading any longer
            self._on_ready()

    def _beat(self) -> None:
        now = time.monotonic()
        elapsed, self._last_beat = min(now - self._last_beat, 2 * BEAT_SECONDS), now
        limit = self._settings.max_job_seconds
        too_slow = f"The job computed for over {limit:,g} s (BOOTEVAL_MAX_JOB_SECONDS). Use fewer resamples."
        living = [member for member in self._pool if not member.reported]
        arguments = {
            "worker": self._name,
            "ready": self._ready and not self._stopping,
            "processes": [member.holder for member in living],
            "gone": self._gone,
            "elapsed": milliseconds(elapsed),
            "time_limit": milliseconds(limit),
            "too_slow": _problem("time_limit", too_slow),
        }
        try:
            needless = self._store.run("upkeep.beat", arguments)
            if arguments["ready"] and not self._announced:
                self._announce()
        except redis.RedisError as error:
            logs.event("waiting for Redis", logging.WARNING, cause=type(error).__name__)
            return
        self._gone.clear()
        for member in living:
            member.needless = member.needless + 1 if member.holder.encode() in needless else 0
            if member.needless > NEEDLESS_BEATS:
                member.blame = ""
                member.process.kill()


def preload() -> None:
    """The part of warming up that forked processes can share: all that does not use Polars."""
    gc.disable()  # these objects all stay, and a collection in a child would copy every page that holds one
    for module in SHARED_IMPORTS:
        importlib.import_module(module)
    # Numba builds its compiler's tables at the first kernel, cached or not.
    importlib.import_module("numba.core.registry").cpu_target.target_context.refresh()
    gc.freeze()
    gc.enable()


def run(settings: Settings, on_ready: Callable[[], None] = lambda: None) -> None:
    """Work until asked to stop, then let each process commit the unit that it holds."""
    preload()
    _Worker(settings, on_ready).run()
