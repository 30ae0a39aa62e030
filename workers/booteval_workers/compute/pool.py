"""One pool process: a message wakes it, and it takes units from the store until none is left."""

import gc
import math
import os
import signal
import time
from collections.abc import Callable, Sequence
from ctypes import c_double
from dataclasses import dataclass
from typing import Any

from threadpoolctl import threadpool_limits

from booteval.api.warmup import warm_up
from booteval_workers import warmup
from booteval_workers.broker import messages
from booteval_workers.broker.activity import Activity, task_id
from booteval_workers.broker.consumer import consume
from booteval_workers.compute.runner import Runner
from booteval_workers.runtime import logs, processes, tracing
from booteval_workers.runtime.settings import Settings
from booteval_workers.store.connection import Store
from booteval_workers.store.units import Claims, Unit

RELIEF_POLL_SECONDS = 0.05
RELIEF_IDLE_SECONDS = 30.0
PAUSE_SECONDS = 0.1


@dataclass(frozen=True)
class Assignment:
    """What a worker gives one of its processes."""

    settings: Settings
    holder: str
    """Its name on leases."""
    queues: Sequence[str]
    activity: Activity
    idle_since: c_double
    """Shared with the worker: since when the process has been waiting for a message."""
    on_ready: Callable[[], object]


class _Process:
    def __init__(self, assignment: Assignment, relief: bool = False) -> None:
        threadpool_limits(1)
        store = Store(assignment.settings, waiting=True)
        self._claims = Claims(store, assignment.holder, relief, listening=not relief)
        self._runner = Runner(store)
        self._name, self._activity = assignment.holder, assignment.activity
        self._queues = messages.QUEUES if relief else assignment.queues
        self._idle_since = c_double() if relief else assignment.idle_since  # a relief waits for no message
        self._busy = False
        self._last_in_vain = -math.inf
        signal.signal(signal.SIGTERM, self.drain)

    def receive(self, queue: str | None, handed: Sequence[Any] | None = None) -> None:
        """Act on a message from one of the shared queues, or on one that holds a unit."""
        if not self.work(queue, handed):
            # Messages for units that only another release may run come straight back.
            if time.monotonic() - self._last_in_vain < PAUSE_SECONDS / 2:
                time.sleep(PAUSE_SECONDS)
            self._last_in_vain = time.monotonic()

    def work(self, woken_by: str | None = None, handed: Sequence[Any] | None = None) -> bool:
        """Run units until there is none or this process is asked to stop. Says whether there was any."""
        self._busy = True
        self._idle_since.value = math.inf
        try:
            unit = self._claims.accept(handed) if handed else self._claims.step(self._queues, None, woken_by)
            had_work = unit is not None
            while unit:
                with tracing.within(unit.trace):
                    unit = self._carry_out(unit)
        except BaseException:
            # Celery would carry on, and the unit would stay leased to a process that has dropped it.
            logs.failure("process failed")
            os._exit(1)
        self._runner.forget_plans()
        self._idle_since.value = time.monotonic()
        self._busy = False
        if not self._queues:
            os._exit(0)
        return had_work

    def _carry_out(self, unit: Unit) -> Unit | None:
        """Run and commit a unit, and return the next."""
        task = task_id(unit.job, unit.name, self._name, self._claims.ticket)
        self._activity.tell(task)
        commit = self._runner.run(unit)
        following = self._claims.step(self._queues, commit)
        error = commit.arguments.get("code", "")
        self._activity.tell(task, commit.kind, error)
        if commit.kind in ("result", "failed"):
            logs.event("job computed", job_id=unit.job, outcome=error or "succeeded")
        return following

    def drain(self, *_: object) -> None:
        """Take nothing more, and exit once idle."""
        self._queues = ()
        if not self._busy:
            os._exit(0)


def relieve(assignment: Assignment) -> None:
    """Serve the owners that others' long units keep waiting, and exit once there have been none for a while."""
    process = _Process(assignment, relief=True)
    assignment.on_ready()
    last_unit = time.monotonic()
    while time.monotonic() - last_unit < RELIEF_IDLE_SECONDS:
        if process.work():
            last_unit = time.monotonic()
        time.sleep(RELIEF_POLL_SECONDS)


def run(assignment: Assignment, warm: bool) -> None:
    """Serve the assignment's queues, after a warm-up if `warm`."""
    if warm:
        with logs.survived("warm-up failed"):
            warm_up()
        warmup.with_small_jobs(Runner(Store(assignment.settings)).warm_up)
    processes.keep_freed_memory()
    process = _Process(assignment)

    def ready() -> None:
        gc.freeze()  # or a full collection walks every imported object in the middle of a short job
        assignment.on_ready()
        process.work()

    consume(assignment.settings, assignment.holder, assignment.queues, process.receive, ready)
