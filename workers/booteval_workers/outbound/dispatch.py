"""The process that makes outgoing calls, so that a slow receiver never holds up a computation.

A handler runs at least once per call. It is queued by `store.calls.schedule`, or by `on_end` of a job.
"""

import random
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from booteval.schema.job import Delivery
from booteval_workers.outbound import webhooks
from booteval_workers.outbound.mlflow import handlers as mlflow
from booteval_workers.runtime import logs, tracing
from booteval_workers.runtime.processes import StopRequest
from booteval_workers.runtime.settings import Settings
from booteval_workers.store import calls, history
from booteval_workers.store.calls import Call, GiveUp, TryAgain
from booteval_workers.store.connection import Store

HANDLERS: dict[str, Callable[[Store, Call], None]] = {
    "webhook": webhooks.deliver,
    "mlflow": mlflow.advance,
    "mlflow_sweep": mlflow.sweep,
    "catch_up": history.catch_up,
}
THREADS = 16
POLL_SECONDS = 0.1
ATTEMPTS = 10
BACKOFF = 3


def run(settings: Settings) -> None:
    """Make calls as they come due, until asked to stop."""
    stopping = StopRequest()
    store = Store(settings, waiting=True)
    running: dict[Call, Future[Delivery]] = {}
    next_sweep = time.monotonic()
    calls.schedule(store, "catch_up", "", "")
    with ThreadPoolExecutor(THREADS) as threads:
        while running or not stopping:
            if settings.mlflow_url and time.monotonic() >= next_sweep:
                calls.schedule(store, "mlflow_sweep", "", "")
                next_sweep = time.monotonic() + settings.mlflow_poll_seconds
            for call in [call for call, future in running.items() if future.done()]:
                state = running.pop(call).result()
                delay = settings.retry_seconds * BACKOFF**call.attempts * random.uniform(0.9, 1.1)
                calls.settle(store, call, state, delay)
                with tracing.within(call.trace):
                    logs.event("call made", handler=call.handler, job_id=call.job, **state.model_dump())
            room = 0 if stopping else THREADS - len(running)
            taken = calls.take(store, [call.id for call in running], room)
            running |= {call: threads.submit(_attempt, store, call) for call in taken}
            time.sleep(POLL_SECONDS)


def _attempt(store: Store, call: Call) -> Delivery:
    attempts = call.attempts + 1
    with tracing.within(call.trace):
        try:
            HANDLERS[call.handler](store, call)
            return Delivery(status="delivered", attempts=attempts)
        except GiveUp as error:
            return Delivery(status="failed", attempts=attempts, last_error=str(error))
        except TryAgain as error:
            reason = str(error)
        except Exception as error:
            logs.failure("call failed", handler=call.handler, job_id=call.job)
            reason = f"The call failed ({type(error).__name__})."
    return Delivery(
        status="pending" if attempts < ATTEMPTS else "failed", attempts=attempts, last_error=reason
    )
