"""Large answers go out in slices, so that readers who stall cannot hold the API's memory."""

import asyncio
from collections import Counter

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from booteval.errors import InputError
from booteval_service.bodies import SMALL_BYTES, STALL_SECONDS
from booteval_workers.runtime.settings import Settings


class Sender:
    """ASGI middleware. It bounds the bytes that each owner has yet to read, and hangs up on a stalled reader."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._most = settings.max_unsent_bytes
        self._unsent: Counter[str | None] = Counter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        owner, counted = scope["owner"], 0

        async def send_sliced(message: Message) -> None:
            nonlocal counted
            if message["type"] == "http.response.start":
                size = int(dict(message["headers"]).get(b"content-length", 0))
                if size > SMALL_BYTES:
                    # A 202 must go out, or its caller would not know of the job.
                    if message["status"] != 202 and 0 < self._unsent[owner] > self._most - size:
                        detail = "Your other downloads have yet to be read (BOOTEVAL_MAX_UNSENT_BYTES)."
                        raise InputError("too_many_requests", detail, status=429)
                    counted = size
                    self._unsent[owner] += size
            elif counted:
                body = message.get("body", b"")
                for start in range(0, len(body), SMALL_BYTES):
                    async with asyncio.timeout(STALL_SECONDS):
                        await send({**message, "body": body[start : start + SMALL_BYTES], "more_body": True})
                message = {**message, "body": b""}
                async with asyncio.timeout(STALL_SECONDS):
                    return await send(message)
            return await send(message)

        try:
            await self._app(scope, receive, send_sliced)
        except TimeoutError:
            if not counted:
                raise
        finally:
            self._unsent[owner] -= counted
        return None
