"""One pool process: a message wakes it, and it takes units from the store until none is left."""

import gc
import math
import os
import signal
import time
from collections.abc import Callable, Sequence
from ctypes import c_double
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


class _Process:
    def __init__(
        self,
        settings: Settings,
        name: str,
        queues: Sequence[str],
        activity: Activity,
        idle_since: c_double | None,
    ) -> None:
        """A relief process has no `idle_since`, as it keeps asking the store."""
        relief = idle_since is None
        self._idle_since = c_double() if idle_since is None else idle_since
        store = Store(settings, waiting=True)
        self._claims = Claims(store, name, relief, listening=not relief)
        self._runner = Runner(store)
        self._name = name
        self._queues = queues
        self._activity = activity
        self._busy = False
        self._last_in_vain = -math.inf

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


def relieve(settings: Settings, name: str, activity: Activity, on_ready: Callable[[], object]) -> None:
    """Serve the owners that others' long units keep waiting, and exit once there have been none for a while."""
    threadpool_limits(1)
    process = _Process(settings, name, messages.QUEUES, activity, None)
    signal.signal(signal.SIGTERM, process.drain)
    on_ready()
    last_unit = time.monotonic()
    while time.monotonic() - last_unit < RELIEF_IDLE_SECONDS:
        if process.work():
            last_unit = time.monotonic()
        time.sleep(RELIEF_POLL_SECONDS)


def run(
    settings: Settings,
    name: str,
    queues: Sequence[str],
    activity: Activity,
    warm: bool,
    idle_since: c_double,
    on_ready: Callable[[], object],
) -> None:
    """Serve `queues` under the lease-holder's `name`, after a warm-up if `warm`."""
    if warm:
        with logs.survived("warm-up failed"):
            warm_up()
        warmup.with_small_jobs(Runner(Store(settings)).warm_up)
    threadpool_limits(1)
    processes.keep_freed_memory()
    process = _Process(settings, name, queues, activity, idle_since)
    signal.signal(signal.SIGTERM, process.drain)

    def ready() -> None:
        gc.freeze()  # or a full collection walks every imported object in the middle of a short job
        on_ready()
        process.work()

    consume(settings, name, queues, process.receive, ready)
