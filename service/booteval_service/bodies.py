"""Reading a request's body within its limit, whether or not it states its length."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import TypeVar

from fastapi import Request

from booteval.errors import InputError
from booteval.limits import MIB
from booteval.schema.validation import Model, validate
from booteval_service.backend import context
from booteval_service.offload.uploads import refusing_a_full_disk
from booteval_workers import parsing
from booteval_workers.store.connection import Store

SMALL_BYTES = MIB // 4
"""The largest body that the API process parses itself; more would hold up other callers."""
STALL_SECONDS = 60.0

T = TypeVar("T")


def is_small(request: Request) -> bool:
    """Whether the body is known to be small."""
    return int(request.headers.get("content-length", SMALL_BYTES + 1)) <= SMALL_BYTES


async def _blocks(request: Request, limit: int, advice: str) -> AsyncIterator[bytes]:
    size, more = 0, True
    declared = int(request.headers.get("content-length", 0))
    while more and max(size, declared) <= limit:
        try:
            async with asyncio.timeout(STALL_SECONDS):
                message = await request.receive()
        except TimeoutError:
            message = {"type": "stalled"}
        if message["type"] != "http.request":
            raise InputError("incomplete_body", "The body stopped before its end. Send it again.", status=408)
        size, more = size + len(message["body"]), message.get("more_body", False)
        yield message["body"]
    if max(size, declared) > limit:
        raise InputError("body_too_large", f"The body exceeds {limit:,} bytes{advice}", status=413)


def _limit(request: Request, upload: bool) -> tuple[int, str]:
    settings = context(request)[0].settings
    if upload:
        return settings.max_upload_bytes, " (BOOTEVAL_MAX_UPLOAD_BYTES). Send fewer columns, gzip or Parquet."
    return settings.max_inline_bytes, " (BOOTEVAL_MAX_INLINE_BYTES). Upload the data to /v1/datasets."


async def read(request: Request) -> bytes:
    """A small body."""
    limit, advice = min(_limit(request, False), (SMALL_BYTES, "."))
    return b"".join([block async for block in _blocks(request, limit, advice)])


async def parse(request: Request, model: type[Model]) -> Model:
    """The model in a small JSON body."""
    return validate(model, parsing.decode(await read(request), context(request)[0].settings))


async def spooled(request: Request, function: Callable[[Store, str, Path], T], upload: bool = False) -> T:
    """Write the body of an upload, or else inline JSON, to a file, and call `function` on that in a subprocess."""
    backend, owner = context(request)
    with backend.subprocesses.admit(owner):
        with refusing_a_full_disk():
            folder = tempfile.TemporaryDirectory(prefix="booteval-")
        try:
            path = Path(folder.name, "body")
            with refusing_a_full_disk(), path.open("wb") as file:
                async for block in _blocks(request, *_limit(request, upload)):
                    await asyncio.to_thread(file.write, block)
            return await backend.subprocesses.run(function, owner, path)
        finally:
            await asyncio.to_thread(folder.cleanup)
