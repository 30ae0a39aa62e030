"""A worker as Celery's tools see it: the process that answers `inspect` and sends the events for Flower.

It computes nothing, so it answers while every pool process is in native code. No job depends on it.
"""

import logging
import os
import signal
import socket
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Protocol

import psutil
import redis
from celery.utils.sysinfo import load_average
from celery.worker.state import SOFTWARE_INFO

from booteval_workers.broker.activity import Activity, Note, job_and_unit, task_id
from booteval_workers.broker.application import celery_app
from booteval_workers.broker.messages import TASK
from booteval_workers.runtime import logs
from booteval_workers.runtime.processes import StopRequest
from booteval_workers.runtime.release import RELEASE
from booteval_workers.runtime.settings import KEY_PREFIX, REDIS_TIMEOUTS, Settings

TICK_SECONDS = 0.1
HEARTBEAT_SECONDS = 2.0
RECONNECT_SECONDS = 1.0
NO_CHANNELS = (
    "Jobs run, but celery inspect and Flower will not see this worker. "
    "Grant the user of BOOTEVAL_REDIS_URL `&{0}* &{0}/{1}.celery.pidbox &{0}/{1}.celeryev/*`."
)
UNSUPPORTED = {
    "error": "booteval's workers do not take this command. Change their settings and restart them."
}


@dataclass(frozen=True)
class Presence:
    """A worker's name, events and heartbeat, as Celery's tools see them."""

    name: str = field(default_factory=lambda: f"booteval-{os.getpid()}@{socket.gethostname()}")
    task_events: bool = False
    """Whether to send them from the start. Flower turns them on by itself."""
    heartbeat_seconds: float | None = HEARTBEAT_SECONDS


class Work(Protocol):
    """What the node asks of the job store."""

    def held(self) -> dict[str, tuple[str, str, int]]:
        """The job, unit and ticket of each busy process of this worker."""

    def cancel(self, job_id: str) -> bool:
        """End a job, whoever owns it. False if there is none."""

    def ping(self) -> None:
        """Raise if Redis does not answer."""


class _Node:
    def __init__(self, settings: Settings, presence: Presence, work: Work, activity: Activity) -> None:
        self.settings, self.presence, self.work = settings, presence, work
        self.app: Any = celery_app(settings)
        self.task_events = presence.task_events
        self.running: dict[str, Note] = {}
        self.total: Counter[str] = Counter()
        self.started = time.monotonic()
        self.next_heartbeat = 0.0
        self.broker: dict[str, object] = {}
        self._activity = activity
        self._complaint = ""

    def run(self) -> None:
        stopping = StopRequest()
        while not stopping:
            try:
                self._serve(stopping)
            except Exception as error:
                self._complain(error)
                deadline = time.monotonic() + RECONNECT_SECONDS
                while not stopping and time.monotonic() < deadline:
                    self.follow(None)
                    time.sleep(TICK_SECONDS)

    def _serve(self, stopping: StopRequest) -> None:
        connection = self.app.connection_for_read(transport_options=REDIS_TIMEOUTS | {"max_retries": 0})
        try:
            self._listen(connection, stopping)
        finally:
            connection.collect()  # a polite close would wait for a Redis that may be away

    def _listen(self, connection: Any, stopping: StopRequest) -> None:
        self.broker = {
            name: connection.info()[name] for name in ("hostname", "port", "virtual_host", "transport")
        }
        mailbox = self.app.control.mailbox(connection)
        mailbox.producer_pool = None  # replies go through this connection, with its timeouts
        handlers = defaultdict(lambda: lambda *_, **__: UNSUPPORTED, COMMANDS)
        mailbox.Node(self.presence.name, self, connection.default_channel, handlers).listen()
        self.events = self.app.events.Dispatcher(
            connection,
            self.presence.name,
            buffer_while_offline=False,
            buffer_group=["task"],
            buffer_limit=500,
        )
        self._announce("worker-online")
        while not stopping:
            with suppress(TimeoutError):
                connection.drain_events(timeout=TICK_SECONDS)
            self._complaint = ""
            self.follow(self.events)
            if time.monotonic() >= self.next_heartbeat:
                self._announce("worker-heartbeat")
        self.follow(self.events)
        self._announce("worker-offline")

    def _announce(self, event: str) -> None:
        seconds = self.presence.heartbeat_seconds
        self.next_heartbeat = time.monotonic() + (seconds or HEARTBEAT_SECONDS)
        self.work.ping()  # a subscription alone would never notice that its server has gone
        if seconds:
            figures = {"active": len(self.running), "processed": self.total[TASK], "loadavg": load_average()}
            self.events.send(event, freq=seconds, **figures, **SOFTWARE_INFO)

    def _complain(self, error: Exception) -> None:
        complaint = "waiting for Redis"
        cause = error.__cause__ or error
        if isinstance(cause, redis.exceptions.NoPermissionError):
            complaint = NO_CHANNELS.format(KEY_PREFIX, self.app.connection().virtual_host)
        if complaint != self._complaint:
            logs.event(complaint, logging.WARNING, part="node", cause=type(cause).__name__)
        self._complaint = complaint

    def follow(self, events: Any) -> None:
        """Catch up with the pool, and send what has happened as one message."""
        dead = [note for note in self.running.values() if not psutil.pid_exists(note.pid)]
        happened: list[tuple[str, Note, dict[str, object]]] = []
        for note in self._activity.read():
            if not note.outcome:
                self.running[note.task] = note
                self.total[TASK] += 1
                job, unit = job_and_unit(note.task)
                call = {"name": TASK, "args": repr((job, unit)), "kwargs": "{}", "root_id": job, "retries": 0}
                happened += [("task-received", note, dict(call)), ("task-started", note, {})]
            elif begun := self.running.pop(note.task, None):
                success = {"result": repr(note.outcome), "runtime": note.time - begun.time}
                happened.append(
                    ("task-failed", note, {"exception": note.error})
                    if note.error
                    else ("task-succeeded", note, success)
                )
        for note in dead:
            if self.running.pop(note.task, None):
                lost = {"exception": "Its process ended. The unit is queued again unless its job has ended."}
                happened.append(("task-failed", note._replace(time=time.time()), dict(lost)))
        if events and self.task_events and happened:
            for kind, note, fields in happened:
                events.send(kind, uuid=note.task, timestamp=note.time, **fields)
            events.flush()


def _active(node: _Node, **_: object) -> list[dict[str, object]]:
    """The leases say what runs, so this holds after a restart of the node too."""
    held = node.work.held()
    node.follow(node.events)
    tasks: list[dict[str, object]] = []
    for holder, (job, unit, ticket) in held.items():
        note = node.running.get(task := task_id(job, unit, holder, ticket))
        tasks.append(
            {
                "id": task,
                "name": TASK,
                "type": TASK,
                "args": [job, unit],
                "kwargs": {},
                "hostname": node.presence.name,
                "time_start": note and note.time,
                "worker_pid": note and note.pid,
                "acknowledged": True,
                "delivery_info": {},
            }
        )
    return tasks


def _query_task(node: _Node, ids: list[str], **_: object) -> dict[object, object]:
    return {task["id"]: ["active", task] for task in _active(node) if task["id"] in ids}


def _stats(node: _Node, **_: object) -> dict[str, object]:
    return {
        "pid": os.getppid(),
        "release": RELEASE,
        "uptime": round(time.monotonic() - node.started),
        "clock": str(node.app.clock),
        "total": node.total,
        "prefetch_count": 0,
        "broker": node.broker,
        "pool": {"implementation": "booteval", "max-concurrency": node.settings.workers},
    }


def _switch_events(on: bool) -> Callable[..., object]:
    def switch(node: _Node) -> object:
        node.task_events = on
        return {"ok": f"task events {'enabled' if on else 'disabled'}"}

    return switch


def _heartbeat(node: _Node) -> None:
    node.next_heartbeat = 0


def _revoke(node: _Node, task_id: str | list[str], **_: object) -> object:
    """A job needs all its units, so revoking one cancels the job. A job's own id will do too."""
    jobs = {task.partition(".")[0] for task in ([task_id] if isinstance(task_id, str) else task_id)}
    canceled = list(filter(node.work.cancel, jobs))
    return {"ok": f"canceled unless ended: {', '.join(canceled)}"} if canceled else {"error": "no such job"}


def _shutdown(_: _Node, **__: object) -> object:
    os.kill(os.getppid(), signal.SIGTERM)
    return {"ok": "draining"}


COMMANDS: dict[str, Callable[..., object]] = {
    "ping": lambda node, **_: {"ok": "pong"},
    "active": _active,
    "query_task": _query_task,
    **{nothing: lambda node, **_: [] for nothing in ("reserved", "scheduled", "revoked")},
    "registered": lambda node, **_: [TASK],
    "active_queues": lambda node: [queue.as_dict(recurse=True) for queue in node.app.amqp.queues.values()],
    "stats": _stats,
    "conf": lambda node, **_: {name: value for name, value in node.settings if name.startswith("max_")},
    "clock": lambda node, **_: {"clock": node.app.clock.value},
    "enable_events": _switch_events(True),
    "disable_events": _switch_events(False),
    "heartbeat": _heartbeat,
    "revoke": _revoke,
    "terminate": _revoke,
    "shutdown": _shutdown,
}


def run(settings: Settings, presence: Presence, work: Work, activity: Activity) -> None:
    """Answer for a worker, until asked to stop."""
    _Node(settings, presence, work, activity).run()
