"""For browsers: the list of jobs, a model's history, and signing in and out."""

import re
from typing import Annotated, Any
from urllib.parse import parse_qs

from fastapi import APIRouter, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from booteval.report.trend import history_view
from booteval.report.wording import series_of
from booteval_service import access, bodies, job_list
from booteval_service.backend import context, in_thread
from booteval_service.job_list import CHOICES, Search
from booteval_service.pages import own_address, page, redirect, sign_in_page
from booteval_service.routes.filters import Cursor, pairs_of
from booteval_service.routes.history import metric_key
from booteval_workers.store import history, sessions
from booteval_workers.store.connection import Store

router = APIRouter(include_in_schema=False)

HISTORY_SIZE = 200
OWN_ADDRESS = re.compile(r"/(?![/\\])[!-\[\]-~]*")


@router.get("/")
async def recent_jobs(
    request: Request,
    q: Annotated[str, Query(max_length=1024)] = "",
    show: str = "",
    cursor: Cursor = None,
    apart: bool = False,
) -> Response:
    """The search looks for its words together, and only if that finds nothing for each word `apart`."""
    if not request.scope["owner"]:
        return sign_in_page(request, 200)
    rows, older = await in_thread(request, job_list.rows, Search(q, not apart), show, cursor)
    if not (rows or cursor or apart) and len(q.split()) > 1:
        apart = True
        rows, older = await in_thread(request, job_list.rows, Search(q, False), show, cursor)
    scheme = request.headers.get("x-forwarded-proto", request.url.scheme)
    origin = f"{scheme}://{request.headers.get('x-forwarded-host', request.url.netloc)}"
    query: dict[str, Any] = {"q": q, "show": show, "apart": apart}
    return page(
        request, "jobs.html", jobs=rows, older=older, paged=cursor, choices=CHOICES, origin=origin, **query
    )


@router.get("/history")
async def model_history(
    request: Request, metadata: Annotated[list[str] | None, Query()] = None, metric: str = ""
) -> Response:
    """The versions of the model that the `metadata` names or, without any, the list of models."""
    if not (given := [pair for pair in metadata or () if pair]):
        return page(request, "models.html", models=await in_thread(request, _models), metric=metric)
    summaries = await in_thread(
        request, history.page, pairs_of(given), metric_key(metric), HISTORY_SIZE, latest=True
    )

    def render() -> Response:
        view = history_view(summaries, lambda job_id: own_address(request, f"/v1/jobs/{job_id}/report"))
        return page(
            request, "history.html", metadata=given, metric=metric, more=summaries.next_cursor, **view
        )

    return await run_in_threadpool(render)


def _models(store: Store, owner: str) -> dict[tuple[str, str] | None, dict[str, Any]]:
    """By the pair that names a model, or None: how many jobs it has, and the date of the last."""
    models: dict[tuple[str, str] | None, dict[str, Any]] = {}
    for created, metadata in history.recent_metadata(store, owner):
        models.setdefault(series_of(metadata), {"jobs": 0, "date": created})["jobs"] += 1
    return models


@router.get("/sign-in")
@router.get("/sign-out")
async def home(request: Request) -> Response:
    """Where the address bar is left after a wrong key."""
    return redirect(request, "/")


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
    response, path = redirect(request, then), backend.settings.path_prefix or "/"
    https = request.scope["scheme"] == "https" or request.headers.get("origin", "").startswith("https:")
    response.set_cookie(access.COOKIE, cookie, access.SESSION_SECONDS, path=path, secure=https, httponly=True)
    return response


@router.post("/sign-out")
async def sign_out(request: Request) -> Response:
    backend, _ = context(request)
    await backend.call(sessions.end, request.cookies.get(access.COOKIE, ""))
    response = redirect(request, "/")
    response.headers["Clear-Site-Data"] = '"cache"'
    response.delete_cookie(access.COOKIE, backend.settings.path_prefix or "/")
    return response
