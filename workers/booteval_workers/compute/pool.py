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
from urllib.parse import urlsplit

from celery import Celery
from kombu import Queue
from threadpoolctl import threadpool_limits

from booteval.api.warmup import warm_up
from booteval_workers.compute.runner import Runner
from booteval_workers.rehearsal import rehearse
from booteval_workers.runtime import logs
from booteval_workers.runtime.settings import Settings
from booteval_workers.store import wake
from booteval_workers.store.connection import PREFIX, RETRY_SECONDS, Store
from booteval_workers.store.units import Claims

RELIEF_POLL_SECONDS = 0.05
RELIEF_IDLE_SECONDS = 30.0


class _Consumer:
    def __init__(
        self, settings: Settings, name: str, queues: Sequence[str], idle_since: c_double | None
    ) -> None:
        """A relief process has no `idle_since`, as it keeps asking the store."""
        relief = idle_since is None
        self._idle_since = c_double() if idle_since is None else idle_since
        store = Store(settings, patient=True)
        self._claims = Claims(store, name, relief)
        self._runner = Runner(store)
        self._queues = queues
        self._busy = False

    def work(self) -> bool:
        """Run units until there is none or this process is asked to stop. Says whether there was any."""
        self._busy = True
        self._idle_since.value = math.inf
        try:
            unit = self._claims.step(self._queues)
            found = unit is not None
            while unit:
                commit = self._runner.run(unit)
                job, unit = unit.job, self._claims.step(self._queues, commit)
                if commit.kind in ("result", "failed"):
                    logs.event("job computed", job_id=job, outcome=commit.arguments.get("code", "succeeded"))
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

    def drain(self, *_: object) -> None:
        """Take nothing more, and exit once idle."""
        self._queues = ()
        if not self._busy:
            os._exit(0)


def celery_app(settings: Settings, queues: Sequence[str]) -> "Celery[Any]":
    """Celery only wakes processes. Leases in the store do what acknowledgements and results would."""
    url = urlsplit(settings.redis_url.get_secret_value())
    broker = url.geturl()
    if url.scheme == "unix":
        broker = f"redis+socket://{url.netloc}{url.path}?{url.query.replace('db=', 'virtual_host=')}"
    elif url.scheme == "rediss" and "ssl_cert_reqs" not in url.query:  # Kombu's default is not to verify
        broker = url._replace(query=f"{url.query}&ssl_cert_reqs=required".lstrip("&")).geturl()
    for variable in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[variable]  # another application's, and they would win over these settings
    app: Celery[Any] = Celery("booteval", broker=broker, fixups=[])
    app.conf.update(
        task_queues=[Queue(f"{PREFIX}wake:{queue}", no_declare=True) for queue in queues],
        task_ignore_result=True,
        accept_content=["json"],
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        broker_transport_options={
            "ack_emulation": False,
            "priority_steps": [0],
            "interval_start": RETRY_SECONDS,
            "interval_step": 0,
        },
        worker_enable_remote_control=False,
        worker_disable_rate_limits=True,
        worker_prefetch_multiplier=1,
    )
    return app


def relieve(settings: Settings, name: str, on_ready: Callable[[], object]) -> None:
    """Serve the owners that others' long units keep waiting, and exit once there have been none for a while."""
    threadpool_limits(1)
    consumer = _Consumer(settings, name, wake.QUEUES, None)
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
    warm: bool,
    idle_since: c_double,
    on_ready: Callable[[], object],
) -> None:
    """Serve `queues` under the lease-holder's `name`, after a warm-up if `warm`."""
    if warm:
        with logs.survived("warm-up failed"):
            warm_up()
        rehearse(Runner(Store(settings)).rehearse)
    threadpool_limits(1)
    consumer = _Consumer(settings, name, queues, idle_since)
    signal.signal(signal.SIGTERM, consumer.drain)
    app = celery_app(settings, queues)

    @app.task(name=wake.TASK, shared=False, lazy=False)
    def work() -> None:
        consumer.work()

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
