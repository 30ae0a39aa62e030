"""`booteval worker`: keeps the pool processes running, renews their leases and enforces a job's limits.

Leases are renewed from here because native code can hold a pool process for long. This process also sees
which child died holding what, so only such deaths count against a unit, and never an outage or its own end.
"""

import gc
import importlib
import logging
import math
import secrets
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from ctypes import c_double
from functools import partial
from typing import TypedDict

import redis

from booteval.limits import MIB
from booteval_workers.broker import consumer, messages, node
from booteval_workers.broker.activity import Activity
from booteval_workers.compute import pool
from booteval_workers.outbound import dispatch
from booteval_workers.runtime import logs, processes
from booteval_workers.runtime.release import BUILD
from booteval_workers.runtime.settings import Settings
from booteval_workers.store import rights
from booteval_workers.store.connection import Store, milliseconds, stored_problem
from booteval_workers.store.units import WorkerUnits

TICK_SECONDS = 0.05
BEAT_SECONDS = 1.0
ENDED_JOB_BEATS = 3
"""How long a process may go on with a job that has ended before it is replaced."""
HUNG_BEATS = 60
"""How long a process may hold a unit without using the processor, while Redis answers."""
FORGOTTEN_BEATS = 3
"""How long Redis may show a unit with a process that is waiting for a message."""
STARVING_BEATS = 2
NODE_STOP_SECONDS = 1.0
MAX_RELIEFS = 4
TRIES = 3
IDLE_BYTES = 512 * MIB
"""What a pool process holds apart from its job."""
SHARED_IMPORTS = (
    "booteval.jobs.predictions.plan",
    "booteval.jobs.out_of_bag.plan",
    "booteval.jobs.out_of_bag.estimators.catalogue",
    "scipy.special",
    *consumer.IMPORTS,
)


class _Fault(TypedDict):
    """What a job fails with once one of its units has cost `tries` processes."""

    problem: str
    tries: int


class _PoolProcess(processes.Child):
    """A process that runs units. One without `queues` is an extra for starving owners, and is not restarted."""

    def __init__(
        self, settings: Settings, worker_id: str, activity: Activity, name: str, queues: Sequence[str] = ()
    ) -> None:
        self._activity = activity
        self._settings = settings
        self._worker_id = worker_id
        self.queues = queues
        self.crashed_warming = False
        super().__init__(name, lambda: None, settings.max_job_memory_bytes + IDLE_BYTES)

    def start(self) -> None:
        self.holder = f"{self._worker_id}/{self.name}-{secrets.token_hex(8)}"
        self._warmed, notice = processes.context.Pipe(duplex=False)
        self.busy = self.reported = self.dismissed = False
        self._on_ended_job = self._idle = self._forgotten = 0
        self._asked = 0.0
        self._seconds = 0.0
        self._idle_since = processes.context.RawValue(c_double, math.inf)
        ready = partial(notice.send_bytes, b"")
        assignment = pool.Assignment(
            self._settings, self.holder, self.queues, self._activity, self._idle_since, ready
        )
        serve = partial(pool.run, warm=not self.crashed_warming) if self.queues else pool.relieve
        self.target = partial(serve, assignment)
        super().start()

    def is_warm(self) -> bool:
        return self._warmed.poll()

    def observe(self, busy: bool, on_ended_job: bool, asked: float) -> None:
        """At each beat: replace the process if its job has ended, or if it hangs."""
        self.busy = busy
        self._on_ended_job = self._on_ended_job + 1 if on_ended_job else 0
        seconds, self._seconds = self._seconds, self.watchdog.processor_seconds
        self._idle = self._idle + 1 if busy and seconds == self._seconds else 0
        # Redis has lost the process's last commit, or the message that handed it a unit was lost.
        self._forgotten = self._forgotten + 1 if busy and self._idle_since.value < self._asked else 0
        self._asked = asked
        self.dismissed = self._forgotten >= FORGOTTEN_BEATS or self._on_ended_job > ENDED_JOB_BEATS
        if self.dismissed or self._idle > HUNG_BEATS:
            self.process.kill()

    def fault(self) -> _Fault | None:
        """After its exit: what that means for the unit that it held."""
        code = self.process.exitcode
        if self.watchdog.killed_for == "memory":
            detail = (
                f"The job needs more than {self._settings.max_job_memory_bytes:,} bytes of memory "
                "(BOOTEVAL_MAX_JOB_MEMORY_BYTES). Use fewer rows or resamples, or a smaller estimator."
            )
            return _Fault(problem=stored_problem("memory_limit", detail), tries=1)
        if self.watchdog.killed_for or self.dismissed or code == 0:
            return None
        detail = (
            f"One part of this job killed or hung its process three times (exit code {code}). "
            "It may have run out of memory: use fewer rows or a smaller estimator."
        )
        return _Fault(problem=stored_problem("worker_crashed", detail, 500), tries=TRIES)


class _Parent:
    def __init__(
        self, settings: Settings, on_ready: Callable[[], None], worker_id: str, presence: node.Presence
    ) -> None:
        self._on_ready = on_ready
        self._settings = settings
        self._worker_id = worker_id
        self._store = Store(settings)
        self._stopping = processes.StopRequest()
        self._name = f"{BUILD} lanes=2 {secrets.token_hex(6)}@{socket.gethostname()}"
        rights.require(self._store)
        activity = Activity()
        self._new_process = partial(_PoolProcess, settings, worker_id, activity)
        self._pool = [self._new_process("pool", messages.QUEUES) for _ in range(settings.workers)]
        self._pool.append(self._new_process("short", (messages.SHORT,)))
        self._presence = presence
        self._node = processes.Child("node", partial(_node, settings, presence, worker_id, activity))
        self._calls = processes.Child("calls", partial(dispatch.run, settings))
        self._gone: dict[str, _Fault | None] = {}
        self._ready = self._announced = False
        self._last_beat = 0.0
        self._starving = 0

    def run(self) -> None:
        try:
            while not self._stopping:
                self._watch()
                self._calls.revive()
                self._node.revive()
                self._pool = [member for member in self._pool if member.queues or not member.reported]
                for member in self._pool:
                    if member.reported:
                        member.revive()
                self._relieve()
                time.sleep(TICK_SECONDS)
        finally:
            self._ready = self._announced = True  # nothing is left to announce
            self._stopping.ask()
            processes.stop([*self._pool, self._calls], self._settings.drain_seconds, self._watch)
            self._watch()
            self._beat()
            processes.stop([self._node], NODE_STOP_SECONDS)

    def _watch(self) -> None:
        urgent = not self._ready and all(member.is_warm() and not member.reported for member in self._pool)
        self._ready |= urgent
        for member in self._pool:
            if member.process.is_alive():
                member.watchdog.check()
            elif not member.reported:
                self._gone[member.holder] = None if self._stopping else member.fault()
                # Native code can crash a warm-up too. The jobs that do not need that code still run.
                if not member.is_warm() and member.process.exitcode in processes.CRASHES:
                    member.crashed_warming = True
                member.reported = urgent = True
        if urgent or time.monotonic() - self._last_beat >= BEAT_SECONDS:
            self._beat()

    def _relieve(self) -> None:
        """A unit cannot be paused, so an owner who starves behind others' long units gets one more process."""
        reliefs = sum(not member.queues for member in self._pool)
        taken = all(member.busy for member in self._pool if member.name != "short")
        if self._starving >= STARVING_BEATS and taken and reliefs < MAX_RELIEFS:
            self._starving = 0
            self._pool.append(self._new_process("relief"))

    def _announce(self) -> None:
        rights.require(self._store)
        with suppress(redis.ResponseError):  # the user may lack the right to ask
            info = self._store.redis.info()
            is_bounded = info.get("maxmemory") and info.get("maxmemory_policy") == "noeviction"
            if not (info.get("aof_enabled") and is_bounded):
                advice = "Redis can lose jobs unless it has appendonly, a maxmemory and noeviction"
                logs.event(advice, logging.WARNING)
        self._announced = True
        logs.event("worker ready", name=self._presence.name, processes=len(self._pool))
        with suppress(OSError):  # nobody may be reading any longer
            self._on_ready()

    def _beat(self) -> None:
        now = time.monotonic()
        elapsed, self._last_beat = min(now - self._last_beat, 2 * BEAT_SECONDS), now
        if self._settings.heartbeat_file:
            with suppress(OSError):  # the probe that reads it then fails
                self._settings.heartbeat_file.touch()
        limit = self._settings.max_job_seconds
        too_slow = f"The job computed for over {limit:,g} s (BOOTEVAL_MAX_JOB_SECONDS). Use fewer resamples."
        living = [member for member in self._pool if not member.reported]
        arguments = {
            "worker": self._name,
            "worker_id": self._worker_id,
            "ready": self._ready and not self._stopping,
            "processes": [member.holder for member in living],
            "gone": self._gone,
            "elapsed": milliseconds(elapsed),
            "time_limit": milliseconds(limit),
            "too_slow": stored_problem("time_limit", too_slow),
        }
        try:
            busy, on_ended_job, starving = self._store.run("upkeep.beat", arguments)
            if arguments["ready"] and not self._announced:
                self._announce()
        except redis.RedisError as error:
            logs.event("waiting for Redis", logging.WARNING, cause=type(error).__name__)
            if not self._announced:
                rights.require(self._store)
            return
        self._gone.clear()
        self._starving = self._starving + 1 if starving else 0
        for member in living:
            member.observe(member.holder.encode() in busy, member.holder.encode() in on_ended_job, now)


def _node(settings: Settings, presence: node.Presence, worker_id: str, activity: Activity) -> None:
    node.run(settings, presence, WorkerUnits(Store(settings), worker_id), activity)


def preload() -> None:
    """The part of warming up that forked processes can share: all that does not use Polars."""
    gc.disable()  # these objects all stay, and a collection in a child would copy every page that holds one
    for module in SHARED_IMPORTS:
        with logs.survived("warm-up failed"):
            importlib.import_module(module)
    messages.as_lua()
    gc.freeze()
    gc.enable()


def run(
    settings: Settings,
    on_ready: Callable[[], None] = lambda: None,
    worker_id: str = "",
    presence: node.Presence | None = None,
) -> None:
    """Work until asked to stop, then let each process commit the unit that it holds.

    A caller who knows that its last worker is dead names the same `worker_id` again, and no lease is waited for.
    """
    preload()
    _Parent(settings, on_ready, worker_id or secrets.token_hex(6), presence or node.Presence()).run()
