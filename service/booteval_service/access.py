"""Who is calling: API keys, a browser's session, and the loopback rule for a service without keys."""

import hashlib
import hmac
import ipaddress
import re
import secrets
import time
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection

from booteval.errors import InputError
from booteval_workers.runtime.settings import ANONYMOUS, Settings

COOKIE = "booteval_session"
SESSION_SECONDS = 12 * 3600
PROBES = frozenset({"/health/live", "/health/ready"})
MLFLOW_EVENTS = "/v1/integrations/mlflow/events"
"""Its route checks a signature in place of a key."""
DOCS_ASSETS = "/docs/assets"
OPEN_PATHS = frozenset({"/", "/sign-in", "/sign-out", "/docs", "/openapi.json"})
FORM_PATHS = re.compile(r"/new|/v1/datasets|/v1/jobs/\w+/cancel")
"""All that a session may post to, and only where the browser vouches that the page is one of ours."""


def identify(request: HTTPConnection, settings: Settings) -> str | None:
    """The caller's name, or None on a path that needs none. Raises for a caller who may not be here."""
    path, method = request.scope["unprefixed_path"], request.scope["method"]
    if path in PROBES or path == MLFLOW_EVENTS:
        return None
    authorization = request.headers.get("authorization")
    if not settings.keys:
        if not settings.allow_anonymous:
            _require_loopback(request)
        _refuse_other_sites(request)
        return ANONYMOUS
    if authorization is not None:
        scheme, _, secret = authorization.partition(" ")
        key = find_key(secret.strip(), settings) if scheme.lower() == "bearer" else None
        owner = key and key[0]
    else:
        _refuse_other_sites(request)
        from_our_page = "sec-fetch-site" in request.headers or "origin" in request.headers
        allowed = method == "GET" or (method == "POST" and from_our_page and FORM_PATHS.fullmatch(path))
        owner = _session_owner(request.cookies.get(COOKIE, ""), settings) if allowed else None
    if not owner:
        require_open_path(path, settings)
    return owner


def require_open_path(path: str, settings: Settings) -> None:
    """Refuse a caller without a key, unless the path needs none."""
    if path in OPEN_PATHS or path.startswith(f"{DOCS_ASSETS}/"):
        return
    detail = f"Send a valid API key as `Authorization: Bearer KEY`. In a browser, sign in at {settings.path_prefix}/."
    raise InputError("unauthorized", detail, status=401)


def session_of(request: HTTPConnection) -> str | None:
    """The cookie that gave the caller a name, if no key did."""
    by_cookie = request.scope["owner"] not in (None, ANONYMOUS) and "authorization" not in request.headers
    return request.cookies[COOKIE] if by_cookie else None


def find_key(secret: str, settings: Settings) -> tuple[str, str] | None:
    """The key with this secret. Digests of equal length are compared, all of them, in constant time."""
    given = hashlib.sha256(secret.encode()).digest()
    matching = [
        key for key in settings.keys if hmac.compare_digest(given, hashlib.sha256(key[1].encode()).digest())
    ]
    return matching[0] if matching else None


def new_session(key: tuple[str, str]) -> str:
    """A cookie's value, which does not hold the secret and ends when the key is withdrawn."""
    return _session(key, f"{int(time.time()) + SESSION_SECONDS}-{secrets.token_hex(8)}")


def _session(key: tuple[str, str], stamp: str) -> str:
    claim = f"{stamp}.{key[0]}"
    return f"{claim}.{hmac.new(key[1].encode(), f'session:{claim}'.encode(), 'sha256').hexdigest()}"


def _session_owner(cookie: str, settings: Settings) -> str | None:
    stamp = cookie.partition(".")[0]
    signed = [
        key for key in settings.keys if hmac.compare_digest(cookie.encode(), _session(key, stamp).encode())
    ]
    return signed[0][0] if signed and int(stamp.partition("-")[0]) > time.time() else None


@lru_cache(maxsize=16)
def _is_loopback(header: str) -> bool:
    try:
        host = urlsplit(f"//{header}").hostname or ""
        return host == "localhost" or host.endswith(".localhost") or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _require_loopback(request: HTTPConnection) -> None:
    """A name that an outsider points at 127.0.0.1 would otherwise make their page this service's own."""
    if _is_loopback(request.headers.get("host", "")):
        return
    detail = "Without API keys the service answers only as localhost or 127.0.0.1. Set BOOTEVAL_API_KEYS."
    raise InputError("host_not_allowed", detail, status=403)


def _refuse_other_sites(request: HTTPConnection) -> None:
    """Another site may link to a page here, and do nothing else."""
    headers = request.headers
    site, origin = headers.get("sec-fetch-site"), headers.get("origin")
    if site is None:
        foreign = origin is not None and origin.partition("://")[2] != headers.get("host")
    else:
        link = request.scope["method"] == "GET" and headers.get("sec-fetch-dest") == "document"
        foreign = site not in ("same-origin", "none") and not link
    if foreign:
        raise InputError("origin_not_allowed", "Pages of other sites may not call this service.", status=403)
