"""`booteval serve`: a private Redis, the API and a worker, each restarted when it exits."""

import socket
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from pydantic import SecretStr

from booteval_service import private_redis, server
from booteval_workers.compute import worker
from booteval_workers.runtime import processes
from booteval_workers.runtime.settings import Settings
from booteval_workers.store import rights
from booteval_workers.store.connection import Store

TICK_SECONDS = 0.05


def run(settings: Settings) -> None:
    """Serve until asked to stop. Then the API and the worker drain, and Redis goes last."""
    stopping = processes.StopRequest()
    folder = private_redis.data_folder(settings)
    # The socket is bound here, so that callers wait in its backlog while the API restarts.
    with private_redis.locked(folder), server.listen(settings) as listener, ExitStack() as stack:
        storage: list[processes.Child] = []
        worker_id = ""
        if settings.redis_url.get_secret_value():
            rights.require(Store(settings))
        else:
            private = stack.enter_context(private_redis.running(settings, folder, stopping))
            settings = settings.model_copy(update={"redis_url": SecretStr(private.url)})
            storage, worker_id = [private], "serve"  # the lock on the folder allows no second one
        ready = partial(print, f"booteval is ready at {server.address_of(listener)}", flush=True)
        parts: list[processes.Child] = []
        try:
            worker.preload()  # once for the API, the worker and every restart
            work = partial(worker.run, settings, ready, worker_id)
            parts.append(processes.Child("worker", partial(_worker, listener, work)))
            parts.append(processes.Child("api", partial(server.run, settings, listener, folder)))
            while not stopping:
                for part in storage + parts:
                    part.revive()
                time.sleep(TICK_SECONDS)
        finally:
            listener.close()
            processes.stop(parts, settings.drain_seconds + 5)


def _worker(listener: socket.socket, run: Callable[[], None]) -> None:
    listener.close()
    run()
