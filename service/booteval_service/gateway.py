"""What happens around every request: its path, id and trace, the access check, its errors and its log line."""

import re
import secrets
import time

from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from booteval_service import access, problems
from booteval_workers.runtime import logs, tracing
from booteval_workers.runtime.settings import Settings
from booteval_workers.store import sessions

REQUEST_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
JOB_ID = re.compile(r"job_[0-9a-f]{24}")


class Gateway:
    """ASGI middleware. It adds the caller's name to the scope as `owner`, and `unprefixed_path`."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._settings = settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        # A proxy may strip the prefix or not, and a probe passes no proxy. ASGI's `path` holds the prefix.
        prefix, path = self._settings.path_prefix, scope["path"]
        if f"{path}/".startswith(f"{prefix}/"):
            path = path.removeprefix(prefix) or "/"
        scope.update(unprefixed_path=path, path=prefix + path, root_path=prefix)
        request = HTTPConnection(scope)
        state = ",".join(request.headers.getlist("tracestate"))
        with tracing.within(tracing.from_headers(",".join(request.headers.getlist("traceparent")), state)):
            return await self._answer(request, receive, send)

    async def _answer(self, request: HTTPConnection, receive: Receive, send: Send) -> None:
        started, scope = time.perf_counter(), request.scope
        offered = request.headers.get("x-request-id", "")
        request_id = offered if REQUEST_ID.fullmatch(offered) else secrets.token_hex(8)
        status, caching = None, b"private, no-cache"

        async def send_tagged(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [
                    *message["headers"],
                    (b"x-content-type-options", b"nosniff"),
                    (b"cache-control", caching),
                    (b"x-request-id", request_id.encode()),
                ]
            await send(message)

        try:
            scope["owner"] = access.identify(request, self._settings)
            if cookie := access.session_of(request):
                caching = b"no-store"  # or Back would show it after signing out
                if not await scope["app"].state.backend.call(sessions.is_open, cookie):
                    scope["owner"] = None
                    access.require_open_path(scope["unprefixed_path"], self._settings)
            await self._app(scope, receive, send_tagged)
        except Exception as error:
            response = problems.respond(request, error, request_id)
            if status is None:
                await response(scope, receive, send_tagged)
        if scope["unprefixed_path"] not in access.PROBES:
            # The route's pattern, since a path or a query could hold anything.
            job = JOB_ID.search(scope.get("job_id") or scope["path"])
            logs.event(
                "request",
                request_id=request_id,
                method=scope["method"],
                route=getattr(scope.get("route"), "path", None),
                status=status,
                owner=scope.get("owner"),
                job_id=job and job[0],
                milliseconds=round((time.perf_counter() - started) * 1000, 2),
            )
