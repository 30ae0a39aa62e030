"""`booteval serve`, `api`, `worker`, `backup` and `restore`."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from booteval_workers.runtime.settings import Settings

app = typer.Typer()

Host = Annotated[str | None, typer.Option(help="The address to listen on. Default: 127.0.0.1.")]
Port = Annotated[int | None, typer.Option(help="Default: 8000.")]
Workers = Annotated[int | None, typer.Option(help="Processes that compute. Default: one per core.")]
DataDir = Annotated[Path | None, typer.Option(help="Where jobs are kept. Default: ~/.local/share/booteval.")]


@app.command()
def serve(host: Host = None, port: Port = None, data_dir: DataDir = None, workers: Workers = None) -> None:
    """Run the API, the workers and a private Redis on this machine."""
    with configured(host=host, port=port, data_dir=data_dir, workers=workers) as settings:
        from booteval_service import supervisor

        supervisor.run(settings)


@app.command()
def api(host: Host = None, port: Port = None) -> None:
    """Run the API alone, against BOOTEVAL_REDIS_URL."""
    with configured(host=host, port=port, outside_redis=True) as settings:
        from booteval_service import server

        server.run(settings, server.listen(settings))


@app.command()
def worker(
    workers: Workers = None,
    check: Annotated[
        bool, typer.Option("--check", help="Only test that a worker on this host is ready.")
    ] = False,
) -> None:
    """Run a worker alone, against BOOTEVAL_REDIS_URL."""
    with configured(workers=workers, outside_redis=True) as settings:
        if check:
            raise typer.Exit(0 if _worker_is_ready(settings) else 1)
        from booteval_workers.compute.worker import run

        run(settings)


@app.command()
def backup(file: Annotated[Path, typer.Argument(help="A new file.")], data_dir: DataDir = None) -> None:
    """Save all that `serve` stores in one file. The service may be running."""
    with configured(data_dir=data_dir) as settings:
        from booteval_service.backup import save

        save(settings, file)


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(help="What `backup` wrote.")], data_dir: DataDir = None
) -> None:
    """Fill a new data folder from a backup."""
    with configured(data_dir=data_dir) as settings:
        from booteval_service.backup import restore

        restore(settings, file.resolve())


def _worker_is_ready(settings: "Settings") -> bool:
    import socket

    from redis import RedisError

    from booteval_workers.store.connection import Store

    with suppress(RedisError):
        names = Store(settings).run("upkeep.live_workers", {})
        return any(name.decode().endswith(f"@{socket.gethostname()}") for name in names)
    return False


@contextmanager
def configured(outside_redis: bool = False, **options: object) -> Iterator["Settings"]:
    """The settings, with the options that were given, and the log set up."""
    from booteval_workers.runtime import startup

    with startup.configured(outside_redis, **options) as settings:
        from booteval_workers.runtime import logs

        logs.configure()
        yield settings
