"""Outgoing calls, which are kept in Redis until they succeed or are given up."""

from collections.abc import Collection
from typing import NamedTuple

from booteval.schema.job import Delivery
from booteval_workers.runtime import tracing
from booteval_workers.store.connection import Store, milliseconds


class Call(NamedTuple):
    """One call of a handler. `job` is the id of the job whose end caused it, or empty."""

    id: str
    handler: str
    payload: str
    job: str
    attempts: int
    trace: str = ""


class TryAgain(Exception):
    """A handler failed for now. The text is shown on the job, so it holds no secret."""


class GiveUp(Exception):
    """A handler failed for good. The text is shown on the job, so it holds no secret."""


def schedule(store: Store, handler: str, key: str, payload: str) -> None:
    """Have a handler called, unless a call of it with the same `key` is still pending."""
    call = {"id": f"{handler}:{key}", "handler": handler, "payload": payload, "trace": tracing.current()}
    store.run("calls.schedule", call)


def take(store: Store, running: Collection[str], room: int) -> list[Call]:
    """Renew the leases of the `running` calls, and lease up to `room` more that are due."""
    taken = store.run("calls.take", {"running": list(running), "room": room})
    return [
        Call(i.decode(), h.decode(), p.decode(), j.decode(), int(n), (t or b"").decode())
        for i, h, p, j, n, t in taken
    ]


def settle(store: Store, call: Call, state: Delivery, delay_seconds: float) -> None:
    """Record an attempt. A call that is still pending comes due again after the delay."""
    arguments = {"id": call.id, "attempts": state.attempts, "state": state.model_dump_json()}
    if state.status == "pending":
        arguments["delay"] = milliseconds(delay_seconds)
    store.run("calls.settle", arguments)
