"""One process as a Celery consumer, on the solo pool.

That saves a hop through a parent on every message, and a busy process takes no message that an idle one could have had.
"""

from collections.abc import Callable, Sequence
from typing import Any

from booteval_workers.broker import messages
from booteval_workers.broker.application import celery_app
from booteval_workers.runtime.settings import Settings

IMPORTS = ("celery.worker.consumer", "kombu.transport.redis", "celery.events.dispatcher")
"""What Celery loads only when a consumer or a node starts."""


def _strategy(task: Any, *_: object, **__: object) -> Callable[..., None]:
    """How Celery runs the task. Its usual way tracks a state that the leases already hold."""
    shared = {messages.queue_name(queue): queue for queue in messages.QUEUES}

    def handle(message: Any, *_: object, **__: object) -> None:
        message.ack()
        task.run(shared.get(message.delivery_info.get("routing_key")), *message.decode()[0])

    return handle


def consume(
    settings: Settings,
    name: str,
    queues: Sequence[str],
    receive: Callable[..., None],
    on_ready: Callable[[], None],
) -> None:
    """Listen to `queues`, and to one called `name`, for ever.

    `receive` gets the shared queue that a message came from, or None, and then the message's arguments.
    """
    app: Any = celery_app(settings, [name, *queues])
    app.conf.worker_enable_remote_control = False  # the worker's node answers for it
    app.task(name=messages.TASK, shared=False, lazy=False, Strategy=staticmethod(_strategy))(receive)
    app.WorkController(
        hostname=name,
        pool_cls="solo",
        concurrency=1,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
        ready_callback=lambda _: on_ready(),
    ).start()
