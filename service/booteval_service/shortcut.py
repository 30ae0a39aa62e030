"""A way past FastAPI's router for the call that creates a job, which reads its own body and headers anyway."""

from fastapi import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from booteval_service.routes import jobs


class Shortcut:
    """ASGI middleware. Routing and solving dependencies would take a fifth of the API's time for a small job."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        (self._route,) = (
            route for route in jobs.router.routes if getattr(route, "endpoint", None) is jobs.create_job
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (scope.get("method"), scope.get("own_path")) != ("POST", "/v1/jobs"):
            return await self._app(scope, receive, send)
        scope["route"] = self._route
        response = await jobs.create_job(Request(scope, receive))
        return await response(scope, receive, send)
