"""The FastAPI application."""

import asyncio
import gc
import json
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from functools import cache, partial

import redis
from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from booteval.errors import InputError
from booteval.jobs.kinds import job_request
from booteval_service import access, openapi, problems
from booteval_service.backend import Backend
from booteval_service.gateway import Gateway
from booteval_service.routes import datasets, health, history, jobs, mlflow, new_job, pages, results, tools
from booteval_service.sending import Sender
from booteval_workers import submission, warmup
from booteval_workers.runtime.release import RELEASE
from booteval_workers.runtime.settings import CannotStart, Settings
from booteval_workers.store.connection import Store


def create_app(settings: Settings) -> FastAPI:
    """The API. Nothing is connected to or started before it is served."""

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        backend = app.state.backend = Backend(settings)
        listening = asyncio.create_task(backend.watcher.listen(backend.store.disconnect))
        await asyncio.gather(backend.subprocesses.start(), backend.call(_warm_up))
        with suppress(InputError, redis.RedisError):
            await backend.watcher.read("", "")  # connects
        gc.freeze()  # or a full collection walks every imported object in the middle of a request
        yield
        listening.cancel()
        backend.subprocesses.stop()
        await backend.watcher.close()

    app = FastAPIOffline(
        title="booteval",
        version=RELEASE,
        summary="How good a machine-learning model really is, and how sure that is.",
        lifespan=lifespan,
        redoc_url=None,
        static_url=access.DOCS_ASSETS,
        swagger_ui_parameters={"validatorUrl": None},
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={
            RequestValidationError: problems.invalid_parameters,
            HTTPException: problems.unrouted,
        },
    )
    for module in (jobs, datasets, results, history, tools, mlflow, health, pages, new_job):
        app.include_router(module.router)
        _require_apart(settings.path_prefix, [getattr(route, "path", "") for route in module.router.routes])
    _require_apart(settings.path_prefix, [access.DOCS_ASSETS, *access.OPEN_PATHS])
    app.add_middleware(Sender, settings=settings)
    app.add_middleware(Gateway, settings=settings)
    app.openapi = cache(partial(openapi.document, app))  # type: ignore[method-assign]
    return app


def _warm_up(store: Store) -> None:
    warmup.with_small_jobs(lambda document: submission.check(store, "", job_request(document)))


def _require_apart(prefix: str, paths: Iterable[str]) -> None:
    """Under such a prefix, a path that a proxy has stripped would look like one that it has not."""
    if prefix and any(f"{path}/".startswith(f"{prefix}/") for path in paths):
        raise CannotStart(f"BOOTEVAL_PATH_PREFIX: booteval's own paths start with {prefix}. Choose another.")


def openapi_text() -> str:
    """The OpenAPI document as it is committed."""
    return json.dumps(create_app(Settings.model_construct()).openapi(), indent=1, ensure_ascii=False)
