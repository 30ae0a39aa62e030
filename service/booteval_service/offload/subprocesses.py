"""Subprocesses of the API for whatever is large or slow: parsing files and big bodies, and rendering.

They keep that work off the event loop and its interpreter lock, and are killed when they pass the limits.
"""

import asyncio
import importlib
import logging
import multiprocessing
import os
import secrets
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from queue import LifoQueue
from typing import Any, Concatenate, ParamSpec, TypeVar

from booteval.errors import InputError
from booteval.limits import MIB
from booteval_workers.runtime import logs, processes, tracing
from booteval_workers.runtime.settings import Settings
from booteval_workers.runtime.watchdog import Watchdog
from booteval_workers.store.connection import Store, is_outage, refusal

SUBPROCESSES = 4
SUBPROCESSES_PER_OWNER = 2
WATCH_SECONDS = 0.02
START_SECONDS = 120
READY = "ready"
REMEDY = "Send fewer rows or columns."
IDLE_BYTES = 512 * MIB
"""A subprocess that still holds more than this after a call is replaced."""

P = ParamSpec("P")
T = TypeVar("T")


def _serve(settings: Settings, pipe: Connection) -> None:
    """Answer each call together with its id. The first answer says that the process is ready."""
    os.nice(5)
    store = Store(settings)
    with logs.survived("warm-up failed"):
        importlib.import_module("booteval_service.offload.uploads")
    with suppress(EOFError, BrokenPipeError):
        pipe.send((READY, None))
        while True:
            call_id, trace, *call = pipe.recv()
            with tracing.within(trace):
                pipe.send((call_id, _answer(store, *call)))
            del call


def _answer(store: Store, function: Callable[..., object], args: Any, kwargs: Any) -> object:
    try:
        store.follow_primary()
        return function(store, *args, **kwargs)
    except InputError as error:
        return error
    except Exception as error:
        if is_outage(error):
            return refusal("storage_unavailable")
        logs.failure("request failed", function=function.__name__)
        return InputError(
            "internal_error", "booteval failed on this request. The log has the cause.", status=500
        )


class _Subprocess:
    """One process at a time. It is used again only after a call that ended with that call's own answer."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._process: BaseProcess | None = None

    def start(self) -> None:
        if self._process and self._process.is_alive():
            return
        spawn = multiprocessing.get_context("spawn")  # the API has threads, and has used Polars
        self._pipe, theirs = spawn.Pipe()
        target = partial(_serve, self._settings, theirs)
        self._process = spawn.Process(target=processes.enter_child, args=(os.getpid(), target), daemon=True)
        self._process.start()
        with self._stopped_on_failure():
            theirs.close()
            self._watchdog = Watchdog(self._process.pid, self._settings.max_file_memory_bytes)
            self._receive(READY)

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.join()

    def call(self, *message: object) -> object:
        self.start()
        call_id = secrets.token_hex(8)
        with self._stopped_on_failure():
            self._pipe.send((call_id, *message))
            answer = self._receive(call_id)
        self._watchdog.check()
        if self._watchdog.killed_for or self._watchdog.resident_bytes > IDLE_BYTES:
            self.stop()
        return answer

    @contextmanager
    def _stopped_on_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self.stop()
            if isinstance(error, EOFError | OSError):
                raise self._death() from None
            raise

    def _receive(self, call_id: str) -> object:
        started = time.monotonic()
        while not self._pipe.poll(WATCH_SECONDS):
            self._watchdog.check()
            held, waited = self._watchdog.resident_bytes, time.monotonic() - started
            self._settings.require("max_file_memory_bytes", held, "bytes of memory", "", REMEDY)
            if call_id != READY:
                self._settings.require("max_file_seconds", waited, "seconds", "", REMEDY)
            elif waited > START_SECONDS:
                raise TimeoutError
        answered, answer = self._pipe.recv()
        if answered != call_id:
            raise OSError("The answer is to another call.")
        return answer

    def _death(self) -> InputError:
        code = self._process and self._process.exitcode
        logs.event("subprocess died", logging.WARNING, exit_code=code)
        if code in processes.CRASHES:
            return InputError("unreadable_data", "The reader crashed on this data. It may be damaged.")
        detail = "The process that handled this request was stopped. Send the request again."
        return InputError("interrupted", detail, status=503)


class Subprocesses:
    """A few subprocesses, started as needed. No owner can keep them all busy."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._all = [_Subprocess(settings) for _ in range(SUBPROCESSES)]
        self._idle: LifoQueue[_Subprocess] = LifoQueue()
        for child in self._all:
            self._idle.put(child)
        # A subprocess dies with the thread that started it, and these threads last as long as the API.
        self._threads = ThreadPoolExecutor(SUBPROCESSES)
        self._turns: defaultdict[str, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(SUBPROCESSES_PER_OWNER)
        )
        self._admitted: Counter[str] = Counter()

    async def start(self) -> None:
        """Have one subprocess ready. If that fails, the first request starts one."""
        with suppress(OSError, InputError):
            await asyncio.wrap_future(self._threads.submit(self._all[-1].start))

    def stop(self) -> None:
        """End every subprocess."""
        for child in self._all:
            child.stop()
        self._threads.shutdown(cancel_futures=True)

    @contextmanager
    def admit(self, owner: str) -> Iterator[None]:
        """Count a request that holds disk or memory while it waits for a subprocess."""
        if self._admitted[owner] >= self._settings.max_file_requests:
            detail = "You have too many uploads and downloads under way (BOOTEVAL_MAX_FILE_REQUESTS)."
            raise InputError("too_many_requests", detail, status=429)
        self._admitted[owner] += 1
        try:
            yield
        finally:
            self._admitted[owner] -= 1

    async def run(
        self, function: Callable[Concatenate[Store, str, P], T], owner: str, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Call `function(store, owner, ...)` in a subprocess."""
        async with self._turns[owner]:
            answer = await asyncio.wrap_future(
                self._threads.submit(self._call, tracing.current(), function, (owner, *args), kwargs)
            )
        if isinstance(answer, InputError):
            raise answer
        return answer  # type: ignore[return-value]

    def _call(self, *message: object) -> object:
        child = self._idle.get()
        try:
            return child.call(*message)
        finally:
            self._idle.put(child)
