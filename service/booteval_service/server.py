"""The listening socket, and Uvicorn on it."""

import ipaddress
import os
import resource
import socket
from contextlib import suppress
from pathlib import Path

from booteval_service import spool
from booteval_workers.runtime import logs
from booteval_workers.runtime.settings import CannotStart, Settings
from booteval_workers.store import rights
from booteval_workers.store.connection import Store

BACKLOG = 4096
KEEP_ALIVE_SECONDS = 75  # longer than a load balancer's usual 60, so that it closes first


def listen(settings: Settings) -> socket.socket:
    """Bind the API's address. Without keys, anything wider than loopback must be asked for."""
    try:
        addresses = socket.getaddrinfo(settings.host, settings.port, type=socket.SOCK_STREAM)
        family, *_, address = min(addresses, key=lambda entry: entry[0])
        if not (settings.keys or settings.allow_anonymous or ipaddress.ip_address(address[0]).is_loopback):
            raise CannotStart(
                f"Anyone who can reach {settings.host} could read every job. "
                "Set BOOTEVAL_API_KEYS, or BOOTEVAL_ALLOW_ANONYMOUS=true if something else guards the port."
            )
        listener = socket.create_server(address, family=family, backlog=BACKLOG)
    except OSError as error:
        raise CannotStart(f"Cannot listen on {settings.host}:{settings.port}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    logs.event("listening", url=address_of(listener))
    return listener


def address_of(listener: socket.socket) -> str:
    """The URL of a listening socket."""
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run(settings: Settings, listener: socket.socket, folder: Path | None = None) -> None:
    """Answer requests until asked to stop. Uploads pass through `folder`, or else TMPDIR."""
    import uvicorn

    from booteval_service.app import create_app

    rights.require(Store(settings))
    # Each waiting long poll holds a descriptor, and the usual soft limit is 1,024.
    with suppress(ValueError, OSError):
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 65_536 if hard < 0 else hard), hard))

    os.environ.pop("POLARS_MAX_THREADS", None)  # for the subprocesses, which parse a file on every core
    app = create_app(settings)

    class Server(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            app.state.backend.watcher.release()
            await super().shutdown(sockets)

    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        ws="none",
        backlog=BACKLOG,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=int(settings.drain_seconds),
    )
    with spool.private_folder(folder):
        Server(config).run([listener])
