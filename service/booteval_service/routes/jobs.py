"""Creating, polling, listing, canceling and deleting jobs."""

import re
import zlib
from contextlib import suppress
from functools import partial

from fastapi import APIRouter, Request, Response

from booteval.schema.job import Job, JobList, Status
from booteval_service import bodies, openapi
from booteval_service.backend import context, in_subprocess, in_thread
from booteval_service.offload import uploads
from booteval_service.pages import own_address, redirect, wants_page
from booteval_service.routes.filters import Cursor, Limit, Metadata, pairs_of, require_known
from booteval_workers import submission
from booteval_workers.store import jobs
from booteval_workers.store.record import Record

router = APIRouter(tags=["jobs"], responses=openapi.errors(401, 403, 503))

FILTERS = ("status", "metadata", "limit", "cursor")
MAX_WAIT_SECONDS = 60
WAIT = re.compile(r'(?:^|,)\s*wait\s*=\s*"?([0-9]+(?:\.[0-9]+)?)', re.IGNORECASE)
PREFER = openapi.header("Prefer", "`wait=N` holds the answer until the job ends, for at most N (60) seconds.")
IDEMPOTENCY_KEY = openapi.header(
    "Idempotency-Key", "A repeat with the same key and body returns the first job."
)
EXAMPLES = {
    "accuracy": {
        "kind": "predictions",
        "data": {"y_true": [1, 0, 1, 1, 0, 1, 0, 0], "y_pred": [1, 0, 0, 1, 0, 1, 1, 0]},
        "metrics": ["accuracy"],
    },
    "out_of_bag": {
        "kind": "out_of_bag",
        "data": {"x": [1, 2, 3, 4, 5, 6, 7, 8, 9, 10], "y": [0, 0, 0, 1, 0, 1, 0, 1, 1, 1]},
        "target": "y",
        "estimator": {"type": "LogisticRegression"},
        "metrics": ["accuracy"],
        "n_resamples": 200,
    },
}


@router.post(
    "/v1/jobs",
    status_code=202,
    response_model=Job,
    responses=openapi.errors(*openapi.BODY_ERRORS, 404, 429),
    openapi_extra={
        **openapi.json_body(*openapi.JOBS, examples=EXAMPLES),
        "parameters": [PREFER, IDEMPOTENCY_KEY],
    },
)
async def create_job(request: Request) -> Response:
    """Queue an evaluation. Once this answers 202, the job is on disk and will end."""
    backend, owner = context(request)
    key, seconds, new_id = request.headers.get("idempotency-key"), _wait(request), submission.new_id()
    with backend.watcher.watching(new_id) as updates:
        job_id, record = await _submit(request, key, new_id)
        if seconds and not record.finished:
            since = updates if job_id == new_id else None
            record = await backend.watcher.wait(owner, job_id, seconds, record, since)
    request.scope["job_id"] = job_id
    response = _respond(job_id, record, 202)
    response.headers["Location"] = own_address(request, f"/v1/jobs/{job_id}")
    return response


async def _submit(request: Request, key: str | None, job_id: str) -> submission.Accepted:
    """Check and store the job in a request. A large body goes to a subprocess."""
    if not bodies.is_small(request):
        return await bodies.spooled(request, partial(uploads.submit, idempotency_key=key, job_id=job_id))
    return await submit_body(request, await bodies.read(request), key, job_id)


async def submit_body(request: Request, body: bytes, key: str | None, job_id: str) -> submission.Accepted:
    """Check and store the job in a small body: in this process, unless its check may take long."""
    with suppress(submission.NotQuick):
        return await in_thread(request, submission.submit, body, key, job_id=job_id, only_if_quick=True)
    return await in_subprocess(request, submission.submit, body, key, job_id=job_id)


@router.get(
    "/v1/jobs/{id}",
    response_model=Job,
    responses={304: {"description": "The job has not changed."}, **openapi.errors(404, 409)},
    openapi_extra={"parameters": [PREFER, openapi.header("If-None-Match", "An earlier answer's `ETag`.")]},
)
async def get_job(request: Request, id: str) -> Response:
    """A job, with its result once it has succeeded."""
    backend, owner = context(request)
    record = await backend.watcher.wait(owner, id, _wait(request))
    headers = _headers(record)
    known = request.headers.get("if-none-match", "")
    if headers["ETag"] in known or known == "*":
        return Response(status_code=304, headers=headers)
    return _respond(id, record)


@router.get("/v1/jobs", response_model=JobList, responses=openapi.errors(422))
async def list_jobs(
    request: Request,
    status: Status | None = None,
    metadata: Metadata = None,
    limit: Limit = 50,
    cursor: Cursor = None,
) -> Response:
    """Your jobs, newest first and without their results."""
    require_known(request, FILTERS)
    page = await in_thread(request, jobs.page, limit, cursor, status, pairs_of(metadata or ()))
    return Response(jobs.dump(page), media_type="application/json")


@router.post("/v1/jobs/{id}/cancel", response_model=Job, responses=openapi.errors(404, 409))
async def cancel_job(request: Request, id: str) -> Response:
    """Stop a job. One that has already ended stays as it is."""
    backend, owner = context(request)
    await in_thread(request, jobs.cancel, id)
    if wants_page(request):
        return redirect(request, f"/v1/jobs/{id}/report")
    return _respond(id, await backend.watcher.read(owner, id))


@router.delete("/v1/jobs/{id}", status_code=204, responses=openapi.errors(404, 409))
async def delete_job(request: Request, id: str) -> None:
    """Remove a job that has ended, with its result, downloads and summary."""
    await in_thread(request, jobs.delete, id)


def _wait(request: Request) -> float:
    asked = WAIT.search(",".join(request.headers.getlist("prefer")))
    return min(float(asked[1]), MAX_WAIT_SECONDS) if asked else 0


def _headers(record: Record) -> dict[str, str]:
    state = b"%b %b %b %b" % (record.status, record.completed, record.total, record.webhook or b"")
    headers = {"ETag": f'"{record.status.decode()}-{zlib.crc32(state):08x}"'}
    return headers if record.finished else headers | {"Retry-After": "1"}


def _respond(job_id: str, record: Record, status: int = 200) -> Response:
    return Response(jobs.dump(record.view(job_id)), status, _headers(record), "application/json")
