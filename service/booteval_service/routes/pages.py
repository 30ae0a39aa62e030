"""For browsers: the list of jobs, a model's history, and signing in and out."""

import re
from typing import Annotated
from urllib.parse import parse_qs

import orjson
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse
from starlette.concurrency import run_in_threadpool

from booteval_service import access, bodies
from booteval_service.backend import context
from booteval_service.pages import page, sign_in_page
from booteval_service.routes.filters import pairs_of
from booteval_service.routes.history import metric_key
from booteval_workers.store import history, jobs, sessions
from booteval_workers.store.record import Record

router = APIRouter(include_in_schema=False)

PAGE_SIZE = 50
HISTORY_SIZE = 200
CHOICES = {
    "": "All",
    "pass": "Passed",
    "fail": "Failed the gate",
    "inconclusive": "Inconclusive",
    "unfinished": "Unfinished",
    "failed": "Ended in an error",
    "canceled": "Canceled",
}
OWN_ADDRESS = re.compile(r"/(?![/\\])[!-\[\]-~]*")


@router.get("/")
async def recent_jobs(
    request: Request,
    q: Annotated[str, Query(max_length=1024)] = "",
    show: str = "",
    cursor: Annotated[str | None, Query(pattern=jobs.CURSOR)] = None,
) -> Response:
    backend, owner = context(request)
    if not owner:
        return sign_in_page(request, 200)

    verdicts = {}

    def matches(job_id: str, record: Record) -> bool:
        verdicts[job_id] = (record.verdict or b"").decode()
        states = (record.verdict, record.status, None if record.finished else b"unfinished")
        pairs = (f"{name}={value}" for name, value in orjson.loads(record.metadata).items())
        text = " ".join([job_id, record.kind.decode(), *pairs]).casefold()
        return (not show or show.encode() in states) and all(word in text for word in q.casefold().split())

    found = await backend.call(jobs.page, owner, PAGE_SIZE, cursor, where=matches)
    listed = orjson.loads(jobs.dump(found))
    return page(
        request,
        "jobs.html",
        jobs=[job | {"verdict": verdicts[job["id"]]} for job in listed["items"]],
        older=listed["next_cursor"],
        paged=cursor,
        q=q,
        show=show,
        choices=CHOICES,
        origin=f"{request.headers.get('x-forwarded-proto', request.url.scheme)}://"
        + request.headers.get("x-forwarded-host", request.url.netloc),
    )


@router.get("/history")
async def model_history(
    request: Request, metadata: Annotated[list[str] | None, Query()] = None, metric: str = ""
) -> Response:
    from booteval.report.trend import history_view

    backend, owner = context(request)
    given = [pair for pair in metadata or () if pair]
    found = await backend.call(
        history.page, owner, pairs_of(given), metric_key(metric), HISTORY_SIZE, latest=True
    )

    def render() -> Response:
        view = history_view(found, plotted=bool(given))
        return page(request, "history.html", metadata=given, metric=metric, more=found.next_cursor, **view)

    return await run_in_threadpool(render)


@router.get("/sign-in")
@router.get("/sign-out")
async def home(request: Request) -> Response:
    """Where the address bar is left after a wrong key."""
    return RedirectResponse(f"{context(request)[0].settings.path_prefix}/", 303)


@router.post("/sign-in")
async def sign_in(request: Request) -> Response:
    backend, _ = context(request)
    form = parse_qs((await bodies.read(request)).decode("latin-1"))
    then = then if OWN_ADDRESS.fullmatch(then := form.get("then", ["/"])[0]) else "/"
    key = access.find_key(form.get("key", [""])[0].strip(), backend.settings)
    if key is None:
        return page(request, "sign_in.html", 401, then=then, refused=True)
    cookie = access.new_session(key)
    await backend.call(sessions.start, cookie, access.SESSION_SECONDS)
    prefix = backend.settings.path_prefix
    response = RedirectResponse(prefix + then, 303)
    https = request.scope["scheme"] == "https" or request.headers.get("origin", "").startswith("https:")
    response.set_cookie(
        access.COOKIE, cookie, access.SESSION_SECONDS, path=prefix or "/", secure=https, httponly=True
    )
    return response


@router.post("/sign-out")
async def sign_out(request: Request) -> Response:
    backend, _ = context(request)
    prefix = backend.settings.path_prefix
    await backend.call(sessions.end, request.cookies.get(access.COOKIE, ""))
    response = RedirectResponse(f"{prefix}/", 303, {"Clear-Site-Data": '"cache"'})
    response.delete_cookie(access.COOKIE, prefix or "/")
    return response
