"""What the routes of one API process share."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from typing import Concatenate, ParamSpec, TypeVar

from fastapi import Request

from booteval_service.offload.subprocesses import Subprocesses
from booteval_service.watcher import Watcher
from booteval_workers.runtime.settings import Settings
from booteval_workers.store.connection import Store

THREADS = 16

P = ParamSpec("P")
T = TypeVar("T")
ForOwner = Callable[Concatenate[Store, str, P], T]
"""A function that takes the store and the caller's name first."""


class Backend:
    """The store, the long polls and the subprocesses."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.watcher = Watcher(settings)
        self.subprocesses = Subprocesses(settings)
        self.store = Store(settings)
        self._threads = ThreadPoolExecutor(THREADS)

    async def call(
        self, function: Callable[Concatenate[Store, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Call a quick `function(store, ...)` in a thread, as the store blocks."""
        bound = partial(function, self.store, *args, **kwargs)
        return await asyncio.wrap_future(self._threads.submit(copy_context().run, bound))


def context(request: Request) -> tuple[Backend, str]:
    """The backend, and the name of the caller."""
    return request.app.state.backend, request.scope["owner"]


async def in_thread(request: Request, function: ForOwner[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Call a quick function for the caller."""
    backend, owner = context(request)
    return await backend.call(function, owner, *args, **kwargs)


async def in_subprocess(request: Request, function: ForOwner[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Call a slow or large function for the caller."""
    backend, owner = context(request)
    with backend.subprocesses.admit(owner):
        return await backend.subprocesses.run(function, owner, *args, **kwargs)
