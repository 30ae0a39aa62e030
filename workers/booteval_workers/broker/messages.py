"""Celery's queues, and its messages for them.

The scripts push the messages, so a unit and its message are stored in one step or not at all. A queue holds
one for each unit that waits. These name no job: a process that gets one asks the store whose turn it is.
Only a job that is handed to an idle process travels in a message, to that process's own queue.
"""

import os
from functools import cache
from typing import TYPE_CHECKING, Any

import orjson

if TYPE_CHECKING:
    from celery import Celery

TASK = "booteval.work"
SHORT = "short"
LONG = "long"
QUEUES = (SHORT, LONG)
FOREIGN_VARIABLES = ("CELERY_BROKER_", "CELERY_RESULT_", "CELERY_CONFIG_", "CELERY_LOADER")
"""Variables meant for another Celery application, which would override ours."""
_SLOT = "booteval-unit"


def queue_name(queue: str) -> str:
    """Celery's name for one of the `QUEUES`, or for the queue of one process."""
    return f"wake:{queue}"


def new_app() -> "Celery[Any]":
    """A Celery application that nothing outside has configured."""
    from celery import Celery

    for variable in [name for name in os.environ if name.startswith(FOREIGN_VARIABLES)]:
        del os.environ[variable]
    return Celery("booteval", fixups=[], set_as_current=False)


@cache
def as_lua() -> str:
    """The scripts' `MESSAGES`, by queue, and `HANDING`, the text before and after a unit's place in one."""
    waiting = ", ".join(f"{queue} = [==[{_message(queue)}]==]" for queue in (*QUEUES, "process"))
    before, after = _message("process", _SLOT).split(rf"\"{_SLOT}\"")
    return f"local MESSAGES, HANDING = {{ {waiting} }}, {{ [==[{before}]==], [==[{after}]==] }}"


def _message(queue: str, *arguments: str) -> str:
    """What Celery stores for a call of the task. It is the same in every process, and so are the scripts."""
    from kombu import Connection

    name = queue_name(queue)
    amqp: Any = new_app().amqp
    call = amqp.as_task_v2(name, TASK, arguments, origin="booteval", ignore_result=True, argsrepr="")
    with Connection("memory://", transport_options={"body_encoding": "utf-8"}) as connection:
        connection.Producer().publish(call.body, name, headers=call.headers, **call.properties)
        channel: Any = connection.default_channel
        stored = channel.basic_get(name, no_ack=True).serializable()
    stored["properties"]["delivery_tag"] = name
    return orjson.dumps(stored, default=bytes.decode).decode()
