"""One pool process: a Celery worker whose only task takes units from the store until none is left.

Each process is its own consumer, on Celery's solo pool. That saves a hop through a parent on every
message, and a busy process takes no message that an idle one could have had.
"""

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
from booteval_workers.compute.activity import Activity, task_id
from booteval_workers.compute.broker import celery_app
from booteval_workers.compute.runner import Runner
from booteval_workers.runtime import logs, processes, tracing
from booteval_workers.runtime.settings import Settings
from booteval_workers.store import messages
from booteval_workers.store.connection import Store
from booteval_workers.store.units import Claims, Unit

RELIEF_POLL_SECONDS = 0.05
RELIEF_IDLE_SECONDS = 30.0
PAUSE_SECONDS = 0.1


class _Consumer:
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
        store = Store(settings, patient=True)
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
            found = unit is not None
            while unit:
                with tracing.within(unit.trace):
                    unit = self._carry_out(unit)
        except BaseException:
            # Celery would carry on, and the unit would stay leased to a process that has dropped it.
            logs.failure("process failed")
            os._exit(1)
        self._runner.rest()
        self._idle_since.value = time.monotonic()
        self._busy = False
        if not self._queues:
            os._exit(0)
        return found

    def _carry_out(self, unit: Unit) -> Unit | None:
        """Gives the next one."""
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


def _strategy(task: Any, *_: object, **__: object) -> Callable[..., None]:
    """How Celery runs the task. Its own way tracks a state that the leases hold, at a cost to every small job."""
    shared = {messages.queue_name(queue): queue for queue in messages.QUEUES}

    def handle(message: Any, *_: object, **__: object) -> None:
        message.ack()
        task.run(shared.get(message.delivery_info.get("routing_key")), *message.decode()[0])

    return handle


def relieve(settings: Settings, name: str, activity: Activity, on_ready: Callable[[], object]) -> None:
    """Serve the owners that others' long units keep waiting, and exit once there have been none for a while."""
    threadpool_limits(1)
    consumer = _Consumer(settings, name, messages.QUEUES, activity, None)
    signal.signal(signal.SIGTERM, consumer.drain)
    on_ready()
    last_unit = time.monotonic()
    while time.monotonic() - last_unit < RELIEF_IDLE_SECONDS:
        if consumer.work():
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
    consumer = _Consumer(settings, name, queues, activity, idle_since)
    signal.signal(signal.SIGTERM, consumer.drain)
    app = celery_app(settings, [name, *queues])
    app.conf.worker_enable_remote_control = False  # the worker's node answers for it
    register = app.task(name=messages.TASK, shared=False, lazy=False, Strategy=staticmethod(_strategy))
    register(consumer.receive)

    def ready(_: object) -> None:
        gc.freeze()  # or a full collection walks every imported object in the middle of a short job
        on_ready()
        consumer.work()

    worker: Any = app.WorkController
    worker(
        hostname=name,
        pool_cls="solo",
        concurrency=1,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
        ready_callback=ready,
    ).start()
