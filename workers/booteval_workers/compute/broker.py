"""Celery's settings, which the pool, the node, `celery inspect` and Flower share."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from celery import Celery
from kombu import Queue

from booteval_workers.runtime.settings import Settings
from booteval_workers.store import messages
from booteval_workers.store.connection import PREFIX, RETRY_SECONDS


def _broker_url(settings: Settings) -> str:
    url = urlsplit(settings.redis_url.get_secret_value())
    if url.scheme == "unix":
        return f"redis+socket://{url.netloc}{url.path}?{url.query.replace('db=', 'virtual_host=')}"
    if url.scheme == "rediss" and "ssl_cert_reqs" not in url.query:  # Kombu's default is not to verify
        url = url._replace(query=f"{url.query}&ssl_cert_reqs=required".lstrip("&"))
    return url.geturl()


def celery_app(settings: Settings, queues: Sequence[str] = messages.QUEUES) -> "Celery[Any]":
    """Leases in the store do what acknowledgements and results would. Every key and channel has our prefix."""
    app = messages.new_app()
    app.conf.update(
        broker_url=_broker_url(settings),
        task_queues=[Queue(messages.queue_name(queue), no_declare=True) for queue in queues],
        task_ignore_result=True,
        accept_content=["json"],
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        broker_transport_options={
            "global_keyprefix": PREFIX,
            "ack_emulation": False,
            "priority_steps": [0],
            "interval_start": RETRY_SECONDS,
            "interval_step": 0,
            "socket_keepalive": True,
        },
        worker_disable_rate_limits=True,
        worker_prefetch_multiplier=1,
    )
    app.set_current()  # a pool looks its tasks up there
    return app
