"""Rendering the pages that a browser gets, errors included."""

import base64
import hashlib
from functools import cache
from importlib.resources import files
from typing import Any
from urllib.parse import quote, urlencode

from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader
from starlette.requests import HTTPConnection

from booteval.report.wording import title_of
from booteval_workers.runtime.settings import ANONYMOUS

_SCRIPTS = {
    name: (files("booteval_service") / "templates" / f"{name}.js").read_text() for name in ("refresh", "new")
}
_HASHES = " ".join(
    f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
    for script in _SCRIPTS.values()
)
POLICY = (
    f"default-src 'none'; style-src 'unsafe-inline'; script-src {_HASHES}; connect-src 'self'; "
    "img-src data:; form-action 'self'; frame-ancestors 'none'"
)


def wants_page(request: HTTPConnection) -> bool:
    """Whether a person is looking. Programs ask for JSON or for anything, and a few list HTML among others."""
    headers = request.headers
    return headers.get("accept", "").startswith("text/html") and not (
        "authorization" in headers or "*/*; q=.2" in headers["accept"]  # Java's default starts with HTML
    )


def page(request: HTTPConnection, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    """A template, with the bar that says who is signed in."""
    owner = request.scope.get("owner")
    values |= {"prefix": own_address(request, "")}
    values |= {"owner": owner, "signed_in": owner not in (None, ANONYMOUS), "status": status}
    text = _templates().get_template(template).render(values)
    return HTMLResponse(text, status, {"Content-Security-Policy": POLICY})


def own_address(request: HTTPConnection, path: str) -> str:
    """A path of this service, with the operator's prefix."""
    return f"{request.app.state.backend.settings.path_prefix}{path}"


def redirect(request: HTTPConnection, path: str) -> RedirectResponse:
    """Send a browser on to another page of this service."""
    return RedirectResponse(own_address(request, path), 303)


def sign_in_page(request: HTTPConnection, status: int = 401) -> HTMLResponse:
    """Asks for the key, and then goes on to the address that was wanted."""
    query = request.scope["query_string"].decode("latin-1")
    wanted = quote(request.scope["unprefixed_path"]) + f"?{query}" * bool(query)
    return page(request, "sign_in.html", status, then=wanted if request.scope["method"] == "GET" else "/")


@cache
def _templates() -> Environment:
    environment = Environment(loader=PackageLoader("booteval_service"), autoescape=True, trim_blocks=True)
    environment.globals |= {
        "scripts": _SCRIPTS,
        "title_of": title_of,
        "address": lambda path, **query: f"{path}?{urlencode({k: v for k, v in query.items() if v}, True)}",
    }
    return environment
