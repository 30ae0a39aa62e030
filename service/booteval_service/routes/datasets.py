"""Uploads."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from booteval.schema.job import Dataset, DatasetList
from booteval_service import bodies, openapi
from booteval_service.backend import in_thread
from booteval_service.offload import uploads
from booteval_service.pages import own_address, wants_page
from booteval_service.routes.filters import Cursor, Limit
from booteval_workers.store import datasets

router = APIRouter(tags=["datasets"], responses=openapi.errors(401, 403, 503))

FORM = {"type": "object", "title": "Upload", "properties": {"file": openapi.BINARY}, "required": ["file"]}
UPLOAD = {
    "application/octet-stream": {
        "schema": openapi.BINARY,
        "examples": {"csv": {"value": "y_true,y_pred\n1,1\n0,1\n"}},
    },
    "multipart/form-data": {"schema": FORM},
}


@router.post(
    "/v1/datasets",
    status_code=201,
    responses=openapi.errors(*openapi.BODY_ERRORS, 415, 429),
    openapi_extra={"requestBody": {"required": True, "content": UPLOAD}},
)
async def create_dataset(
    request: Request,
    response: Response,
    charset: Annotated[
        str | None, Query(max_length=40, description="Of a text file. Default: UTF-8.")
    ] = None,
    header: Annotated[bool, Query(description="Without one, columns are `column_1` and so on.")] = True,
) -> Dataset:
    """Upload a table, as the body or as the multipart field `file`. Its format is found from its content."""
    content_type = request.headers.get("content-type", "")
    add = partial(uploads.add_dataset, content_type=content_type, charset=charset, header=header)
    dataset = await bodies.spooled(request, add, upload=True)
    path = f"/v1/datasets/{dataset.id}"
    if wants_page(request):  # a browser without JavaScript
        response.status_code, path = 303, f"/new?dataset={dataset.id}"
    response.headers["Location"] = own_address(request, path)
    return dataset


@router.get("/v1/datasets", responses=openapi.errors(422))
async def list_datasets(request: Request, limit: Limit = 50, cursor: Cursor = None) -> DatasetList:
    """Your uploads, newest first."""
    return await in_thread(request, datasets.page, limit, cursor)


@router.get("/v1/datasets/{id}", responses=openapi.errors(404, 409, 410))
async def get_dataset(request: Request, id: str) -> Dataset:
    """An upload's columns, and when it expires."""
    return await in_thread(request, datasets.get, id)


@router.delete("/v1/datasets/{id}", status_code=204, responses=openapi.errors(404))
async def delete_dataset(request: Request, id: str) -> None:
    """Remove an upload. Jobs that already use it still finish."""
    await in_thread(request, datasets.delete, id)
