"""What was asked and what came out over time: a job's request, and the summaries that outlive jobs."""

from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from booteval.errors import InputError
from booteval.metrics.registry import resolve
from booteval.schema.history import History
from booteval_service import openapi
from booteval_service.backend import in_subprocess, in_thread
from booteval_service.offload import renderings
from booteval_service.routes.filters import Cursor, Metadata, pairs_of, require_known
from booteval_workers.store import history

router = APIRouter(tags=["history"], responses=openapi.errors(401, 403, 503))

FILTERS = ("metadata", "metric", "limit", "cursor")


@router.get("/v1/history", response_model=History, responses=openapi.errors(422))
async def get_history(
    request: Request,
    metadata: Metadata = None,
    metric: Annotated[str, Query(max_length=256, description="Only this metric's estimates.")] = "",
    limit: Annotated[int, Query(ge=1, le=1000)] = 1000,
    cursor: Cursor = None,
) -> Response:
    """The summaries of your jobs that succeeded, oldest first. They outlive the jobs."""
    require_known(request, FILTERS)
    page = await in_thread(request, history.page, pairs_of(metadata or ()), metric_key(metric), limit, cursor)
    return Response(page.model_dump_json(), media_type="application/json")


@router.get(
    "/v1/jobs/{id}/request",
    response_class=Response,
    responses={
        **openapi.content({"application/json": {"type": "object"}}),
        **openapi.errors(404, 409, 410, 429),
    },
)
async def get_request(request: Request, id: str) -> Response:
    """The request without its inline data. Defaults are filled in, those from the data once it has succeeded."""
    body = await in_subprocess(request, renderings.request, id)
    return Response(body, media_type="application/json")


def metric_key(name: str) -> set[str]:
    """The names that a result may give this metric: as typed, and as the catalogue spells it."""
    names = {name} - {""}
    with suppress(InputError):
        names |= {resolve(each).key for each in names}
    return names
