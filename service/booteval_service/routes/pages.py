"""For browsers: the list of recent jobs, and signing in."""

from typing import Annotated, Any
from urllib.parse import parse_qs

import orjson
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader

from booteval_service import access, bodies
from booteval_service.backend import context
from booteval_workers.store import jobs

router = APIRouter(include_in_schema=False)

PAGE_SIZE = 50
POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; frame-ancestors 'none'"
)
TEMPLATES = Environment(loader=PackageLoader("booteval_service"), autoescape=True, trim_blocks=True)


@router.get("/")
async def recent_jobs(
    request: Request, cursor: Annotated[str | None, Query(pattern=jobs.CURSOR)] = None
) -> Response:
    backend, owner = context(request)
    if not owner:
        return _page(signed_out=True)
    page = orjson.loads(jobs.dump(await backend.call(jobs.page, owner, PAGE_SIZE, cursor)))
    return _page(
        jobs=page["items"], older=page["next_cursor"], owner=owner if backend.settings.keys else None
    )


@router.post("/sign-in")
async def sign_in(request: Request) -> Response:
    form = parse_qs((await bodies.read(request)).decode("latin-1"))
    key = access.find_key(form.get("key", [""])[0].strip(), context(request)[0].settings)
    if key is None:
        return _page(401, signed_out=True, refused=True)
    response = RedirectResponse("/", 303)
    https = request.scope["scheme"] == "https" or request.headers.get("origin", "").startswith("https:")
    response.set_cookie(
        access.COOKIE, access.new_session(key), access.SESSION_SECONDS, secure=https, httponly=True
    )
    return response


@router.post("/sign-out")
async def sign_out() -> Response:
    response = RedirectResponse("/", 303)
    response.delete_cookie(access.COOKIE)
    return response


def _page(status: int = 200, **values: Any) -> Response:
    return HTMLResponse(
        TEMPLATES.get_template("jobs.html").render(values), status, {"Content-Security-Policy": POLICY}
    )
