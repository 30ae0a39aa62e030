"""The OpenAPI document. `scripts/generate` writes it out.

Routes read their bodies and hot headers themselves, for speed and for errors that echo nothing, so they
describe those with the functions here.
"""

import json
from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from booteval.intervals.methods import NAMED
from booteval.jobs.kinds import DEFAULT_KIND, KINDS
from booteval.schema.calculators import ProportionRequest, SampleSizeRequest
from booteval.schema.job import MlflowEvent, Problem
from booteval.schema.out_of_bag import ResamplesRequest
from booteval.tasks.registry import TASKS
from booteval_service import problems

REFERENCE = "#/components/schemas/{model}"
JOBS = [kind.request for kind in KINDS.values()]
REQUESTS = (*JOBS, ResamplesRequest, ProportionRequest, SampleSizeRequest, MlflowEvent)
BINARY = {"type": "string", "format": "binary"}
TEXT = {"type": "string"}
ERRORS = {
    400: "The body cannot be parsed.",
    401: "The API key is missing or wrong.",
    403: "The host name or the calling page is not allowed.",
    404: "No such thing, or not yours.",
    408: "The body stalled.",
    409: "The job is not in the state that this call needs.",
    410: "No longer stored.",
    413: "Too large, or over the storage quota.",
    415: "The file is of a kind that is never read, such as a pickle.",
    422: "The request or its data cannot be used.",
    429: "Too much under way for this key; wait for `Retry-After`.",
    503: "Overloaded, or Redis is away; wait for `Retry-After`.",
}
BODY_ERRORS = (400, 408, 413, 422)


def _reference(model: type[BaseModel]) -> dict[str, Any]:
    return {"$ref": REFERENCE.format(model=model.__name__)}


def errors(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """The `responses` of a route's problem documents."""
    content = {problems.MEDIA_TYPE: {"schema": _reference(Problem)}}
    return {status: {"description": ERRORS[status], "content": content} for status in sorted(statuses)}


def content(media: Mapping[str, Mapping[str, str]]) -> dict[int | str, dict[str, Any]]:
    """The `responses` of a route that answers with something other than a model."""
    return {200: {"content": {media_type: {"schema": schema} for media_type, schema in media.items()}}}


def json_body(*models: type[BaseModel], examples: Mapping[str, object]) -> dict[str, Any]:
    """The `openapi_extra` of a route that takes one of `models`."""
    schema = {"oneOf": [_reference(model) for model in models]} if models[1:] else _reference(models[0])
    media = {"schema": schema, "examples": {name: {"value": value} for name, value in examples.items()}}
    return {"requestBody": {"required": True, "content": {"application/json": media}}}


def header(name: str, description: str) -> dict[str, Any]:
    """An optional header, for `parameters` in `openapi_extra`."""
    return {"name": name, "in": "header", "description": description, "schema": TEXT}


def _request_schemas() -> dict[str, Any]:
    """With each default in words, since openapi-typescript takes a field with a `default` to be required.

    That is right only for a `kind` that the service would not assume.
    """
    _, requests = models_json_schema([(model, "validation") for model in REQUESTS], ref_template=REFERENCE)
    for schema in requests["$defs"].values():
        if "properties" in schema and schema.get("additionalProperties"):
            schema["additionalProperties"] = True  # TypeScript would hold the named fields to their type too
        for name, field in schema.get("properties", {}).items():
            if name == "kind" and field["default"] != DEFAULT_KIND:
                continue
            if (default := field.pop("default", None)) is not None:
                field["description"] = (
                    f"{field.get('description', '')} Default: `{json.dumps(default)}`.".strip()
                )
    return dict(requests["$defs"])


def document(app: FastAPI) -> dict[str, Any]:
    """FastAPI's document, with the request models and the key."""
    spec = get_openapi(title=app.title, version=app.version, summary=app.summary, routes=app.routes)
    _, problem = models_json_schema([(Problem, "serialization")], ref_template=REFERENCE)
    schemas = spec["components"]["schemas"] | problem["$defs"] | _request_schemas()
    for path in spec["paths"].values():
        for operation in path.values():
            if "application/json" in operation["responses"].get("422", {}).get("content", {}):
                del operation["responses"]["422"]  # FastAPI's own, on a route whose parameters are any text
    for job in JOBS:  # the models know no registry
        fields = schemas[job.__name__]["properties"]
        fields["method"]["enum"] = ["auto", *NAMED]
        if "task" in fields:
            fields["task"]["anyOf"][0]["enum"] = list(TASKS)
    for unused in ("HTTPValidationError", "ValidationError"):
        schemas.pop(unused, None)
    spec["components"]["schemas"] = dict(sorted(schemas.items()))
    spec["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    spec["security"] = [{"key": []}, {}]
    return spec
