"""A finished job in other forms: downloads, the report, plots and exports."""

import asyncio
import time
from typing import Annotated, Concatenate, ParamSpec, TypeVar, get_args

import orjson
from fastapi import APIRouter, Query, Request, Response

from booteval.errors import InputError
from booteval.schema.result import ExportFormat, PlotFormat
from booteval_service import openapi
from booteval_service.backend import ForOwner, context, in_subprocess
from booteval_service.job_list import badge
from booteval_service.offload import renderings
from booteval_service.offload.renderings import FrameFormat
from booteval_service.openapi import BINARY, TEXT
from booteval_service.pages import page, wants_page
from booteval_workers.store import jobs

router = APIRouter(
    prefix="/v1/jobs/{id}",
    tags=["results"],
    default_response_class=Response,
    responses=openapi.errors(401, 403, 404, 409, 422, 429, 503),
)

FRAME_TYPES = {"csv": "text/csv", "parquet": "application/vnd.apache.parquet"}
FRAMES = {
    **openapi.content({FRAME_TYPES["csv"]: TEXT, FRAME_TYPES["parquet"]: BINARY}),
    **openapi.errors(410),
}
PLOT_TYPES = {"svg": "image/svg+xml", "png": "image/png"}
DOWNLOAD_WAIT_SECONDS = 30
# These hold callers' text, so a browser runs no script in them and fetches nothing for them.
INERT = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:"
}

P = ParamSpec("P")
T = TypeVar("T")


@router.get("/replicates", responses=FRAMES)
async def get_replicates(request: Request, id: str, format: FrameFormat = "csv") -> Response:
    """Every resample's values."""
    return await _download(request, id, "replicates", format)


@router.get("/rows", responses=FRAMES)
async def get_rows(request: Request, id: str, format: FrameFormat = "csv") -> Response:
    """Each row's losses in a comparison, the most harmed first; or its output out of bag, or over runs."""
    return await _download(request, id, "rows", format)


@router.get("/report", responses=openapi.content({"text/html": TEXT}))
async def get_report(
    request: Request,
    id: str,
    rows: Annotated[int, Query(ge=0, le=1000, description="Also list so many rows of `/rows`.")] = 0,
) -> Response:
    """One self-contained page. A browser that comes early is shown the job's progress, or its failure."""
    backend, owner = context(request)
    if wants_page(request) and (record := await backend.watcher.read(owner, id)).status != b"succeeded":
        job = orjson.loads(jobs.dump(record.view(id))) | {"badge": await backend.call(badge, id, record)}
        return page(request, "no_report.html", 409, job=job)
    if rows:
        await _wait_for_downloads(request, id)
    return Response(
        await _render(request, renderings.report, id, rows), headers=INERT, media_type="text/html"
    )


@router.get("/plots/{name}", responses=openapi.content(dict.fromkeys(PLOT_TYPES.values(), BINARY)))
async def get_plot(request: Request, id: str, name: str, format: PlotFormat = "svg") -> Response:
    """One plot of the report. A name that ends in `.svg` or `.png` chooses the format too."""
    for suffix in get_args(PlotFormat):
        if name.endswith(f".{suffix}"):
            name, format = name.removesuffix(f".{suffix}"), suffix
    image = await _render(request, renderings.plot, id, name, format)
    return Response(image, headers=INERT, media_type=PLOT_TYPES[format])


@router.get(
    "/exports/{format}",
    responses=openapi.content(
        {"text/markdown": TEXT, "text/csv": TEXT, "application/xml": TEXT, "application/json": {}}
    ),
)
async def get_export(
    request: Request,
    id: str,
    format: ExportFormat,
    model: Annotated[
        str | None, Query(max_length=256, description="The model that a `huggingface` card describes.")
    ] = None,
) -> Response:
    """The result for a pull request, a spreadsheet, a tracker, CI, Hugging Face or SageMaker."""
    body, media_type = await _render(request, renderings.export, id, format, model)
    return Response(body, headers=INERT, media_type=media_type)


async def _wait_for_downloads(request: Request, job_id: str) -> None:
    backend, owner = context(request)
    # The downloads are stored just after the result is. To announce that would cost every job, wanted or not.
    deadline, pause = time.monotonic() + DOWNLOAD_WAIT_SECONDS, 0.002
    while (record := await backend.watcher.read(owner, job_id)).finished and record.open:
        if time.monotonic() > deadline:
            detail = "The downloads are still being built. Try again shortly."
            raise InputError("download_not_ready", detail, status=503)
        await asyncio.sleep(pause)
        pause = min(2 * pause, 0.2)


async def _download(request: Request, job_id: str, name: str, format: FrameFormat) -> Response:
    await _wait_for_downloads(request, job_id)
    body = await _render(request, renderings.download, job_id, name, format)
    disposition = f'attachment; filename="{job_id}-{name}.{format}"'
    return Response(body, headers={"Content-Disposition": disposition}, media_type=FRAME_TYPES[format])


async def _render(
    request: Request,
    function: ForOwner[Concatenate[str, P], T],
    job_id: str,
    *args: P.args,
    **kwargs: P.kwargs,
) -> T:
    backend, owner = context(request)
    status = (await backend.watcher.read(owner, job_id)).status.decode()
    if status != "succeeded":
        raise InputError("no_result", f"The job has no result: its status is '{status}'.", status=409)
    return await in_subprocess(request, function, job_id, *args, **kwargs)
