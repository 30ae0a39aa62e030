"""The application that `celery -A booteval_workers` finds. Its `worker` is the same as `booteval worker`."""

import os
from typing import Any

import click
from celery import Celery
from celery.concurrency import get_implementation
from celery.platforms import create_pidlock
from celery.utils.nodenames import node_format
from celery.utils.sysinfo import cpu_budget, is_auto_concurrency  # type: ignore[attr-defined]
from click.core import ParameterSource

from booteval_workers.runtime.startup import configured

OBEYED = {
    *("concurrency", "hostname", "loglevel", "logfile", "pidfile"),
    *("task_events", "heartbeat_interval", "without_heartbeat"),
    *("detach", "uid", "gid", "umask", "executable"),  # by Celery, before it makes the worker
    *("without_gossip", "without_mingle", "optimization", "disable_prefetch"),  # as it is anyway
}
_TIME = "Set BOOTEVAL_MAX_JOB_SECONDS, which also stops native code."
_MEMORY = "Set BOOTEVAL_MAX_JOB_MEMORY_BYTES, which also holds while a unit runs."
_QUEUES = "Every worker serves both queues, and keeps one process for short jobs."
REMEDIES = {
    "time_limit": _TIME,
    "soft_time_limit": _TIME,
    "max_memory_per_child": _MEMORY,
    "max_tasks_per_child": _MEMORY,
    "queues": _QUEUES,
    "exclude_queues": _QUEUES,
    "pool": "Units always run in processes, as under prefork.",
    "prefetch_multiplier": "A process holds one unit at a time.",
    "autoscale": "Set --concurrency, and scale the number of workers.",
    "purge": "Cancel jobs through the API.",
    "broker": "Set BOOTEVAL_REDIS_URL.",
}


def _given(context: click.Context, name: str) -> bool:
    return context.get_parameter_source(name) in (ParameterSource.COMMANDLINE, ParameterSource.ENVIRONMENT)


def _refusal(context: click.Context, name: str) -> click.UsageError:
    option = next(
        max(parameter.opts, key=len) for parameter in context.command.params if parameter.name == name
    )
    return click.UsageError(
        f"booteval does not take {option}. {REMEDIES.get(name, 'Leave it out.')}", context
    )


class Worker:
    """What Celery's `worker` command makes and starts. An option is obeyed or refused, never ignored."""

    exitcode = 0

    def __init__(self, **options: Any) -> None:
        context = click.get_current_context(silent=True) or click.Context(click.Command("worker"))
        usual = {"pool": get_implementation("prefork"), "prefetch_multiplier": 1}
        for name, value in context.params.items():
            if _given(context, name) and name not in OBEYED and value != usual.get(name):
                raise _refusal(context, name)
        if context.args:
            raise click.UsageError("booteval's settings are BOOTEVAL_* variables, not arguments.", context)
        self._options = options | {"loglevel": _given(context, "loglevel") and options["loglevel"]}

    def start(self) -> None:
        """Work until asked to stop."""
        from booteval_workers.broker import node
        from booteval_workers.compute import worker
        from booteval_workers.runtime import logs

        option = self._options.get
        processes = (
            cpu_budget().count if is_auto_concurrency(option("concurrency")) else option("concurrency")
        )
        presence = node.Presence(
            option("hostname") or node.Presence().name,
            bool(option("task_events")),
            None if option("without_heartbeat") else option("heartbeat_interval") or node.HEARTBEAT_SECONDS,
        )
        if pidfile := option("pidfile"):
            create_pidlock(pidfile)
        if logfile := option("logfile"):
            try:
                with open(node_format(logfile, presence.name), "ab") as file:
                    os.dup2(file.fileno(), 2)
            except OSError as error:
                raise click.FileError(logfile, error.strerror) from None
        with configured(workers=processes, outside_redis=True) as settings:
            logs.configure(option("loglevel") or logs.USUAL_LEVEL)
            worker.run(settings, presence=presence)


def _application() -> "Celery[Any]":
    if context := click.get_current_context(silent=True):
        for name in ("broker", "result_backend", "config", "loader"):
            if context.find_root().get_parameter_source(name) == ParameterSource.COMMANDLINE:
                raise SystemExit(f"Error: {_refusal(context.find_root(), name).message}")
    with configured(outside_redis=True) as settings:
        from booteval_workers.broker.application import celery_app

        application = celery_app(settings)
    application.Worker = Worker  # type: ignore[assignment, misc]
    return application


app = _application()
