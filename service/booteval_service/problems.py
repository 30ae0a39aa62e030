"""Every error leaves as a problem document (RFC 9457)."""

from http import HTTPStatus

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.routing import Match

from booteval.errors import InputError
from booteval.schema.job import Problem
from booteval.schema.validation import invalid
from booteval_service import pages
from booteval_workers.runtime import logs
from booteval_workers.store.connection import is_outage, refusal

MEDIA_TYPE = "application/problem+json"
RETRY_AFTER = {"Retry-After": "2"}
HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: RETRY_AFTER, 503: RETRY_AFTER}
METHODS = ("GET", "POST", "DELETE")


def respond(request: HTTPConnection, error: Exception, request_id: str = "") -> Response:
    """The answer to an exception that is being handled. A browser gets it as a page."""
    if is_outage(error):
        error = refusal("storage_unavailable")
    if not isinstance(error, InputError):
        logs.failure("request failed", request_id=request_id)
        detail = f"booteval failed on this request. The log has the cause, under the request id {request_id}."
        error = InputError("internal_error", detail, status=500)
    problem = Problem.of(error)
    if not pages.wants_page(request):
        return Response(problem.model_dump_json(), error.status, HEADERS.get(error.status), MEDIA_TYPE)
    if error.status == HTTPStatus.UNAUTHORIZED:
        page = pages.sign_in_page(request)
    else:
        page = pages.page(request, "problem.html", error.status, problem=problem)
    page.headers.update(HEADERS.get(error.status, {}))
    return page


async def invalid_parameters(request: Request, error: RequestValidationError) -> Response:
    """A fault in the path or the query."""
    given = {**request.query_params, **request.path_params}
    return respond(request, invalid(error.errors(), given))


async def unrouted(request: Request, error: HTTPException) -> Response:
    """An unknown path or method."""
    phrase = HTTPStatus(error.status_code).phrase
    code = phrase.lower().replace(" ", "_")
    detail = f"{phrase}. {pages.own_address(request, '/docs')} lists the calls."
    response = respond(request, InputError(code, detail, status=error.status_code))
    if error.status_code == HTTPStatus.METHOD_NOT_ALLOWED:
        response.headers["Allow"] = ", ".join(
            method
            for method in METHODS
            if any(
                route.matches({**request.scope, "method": method})[0] == Match.FULL
                for route in request.app.routes
            )
        )
    return response
