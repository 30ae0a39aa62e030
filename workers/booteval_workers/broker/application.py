"""Celery's settings, which the pool, the node, `celery inspect` and Flower share."""

from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote, urlencode

from celery import Celery
from kombu import Queue
from redis.connection import SSLConnection, parse_url

from booteval_workers.broker import messages
from booteval_workers.runtime.settings import KEY_PREFIX, REDIS_RETRY_SECONDS, REDIS_SOCKET_OPTIONS, Settings


def _broker_url(options: Mapping[str, Any]) -> str:
    """The server, database, user and TLS options that redis-py reads from the URL, as Kombu spells them."""
    user = ":".join(quote(options.get(name, ""), safe="") for name in ("username", "password"))
    database = options.get("db", 0)
    if "path" in options:
        return f"redis+socket://{user}@{quote(options['path'])}?virtual_host={database}"
    host = options.get("host", "localhost")
    server = f"{user}@{f'[{host}]' if ':' in host else host}:{options.get('port', 6379)}/{database}"
    if options.get("connection_class") is not SSLConnection:
        return f"redis://{server}"
    tls = {name: value for name, value in options.items() if name.startswith("ssl_")}
    return f"rediss://{server}?{urlencode({'ssl_cert_reqs': 'required'} | tls)}"  # Kombu would not verify


def celery_app(settings: Settings, queues: Sequence[str] = messages.QUEUES) -> "Celery[Any]":
    """Leases in the store do what acknowledgements and results would. Every key and channel has our prefix."""
    app = messages.new_app()
    options = parse_url(settings.redis_url.get_secret_value())  # type: ignore[no-untyped-call]
    app.conf.update(
        broker_url=_broker_url(options),
        task_queues=[Queue(messages.queue_name(queue), no_declare=True) for queue in queues],
        task_ignore_result=True,
        accept_content=["json"],
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        broker_transport_options={
            "global_keyprefix": KEY_PREFIX,
            "ack_emulation": False,
            "priority_steps": [0],
            "interval_start": REDIS_RETRY_SECONDS,
            "interval_step": 0,
            "socket_keepalive": True,
            **{name: options[name] for name in REDIS_SOCKET_OPTIONS if name in options},
        },
        worker_disable_rate_limits=True,
        worker_prefetch_multiplier=1,
    )
    app.set_current()  # a pool looks its tasks up there
    return app
