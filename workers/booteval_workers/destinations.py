"""Which addresses a caller may name as a job's webhook."""

import re
from contextlib import suppress

import httpx
import orjson

from booteval.errors import InputError
from booteval_workers.runtime.settings import Settings

# What a receiver might decode into a step out of the allowed path.
DISGUISED_STEP = re.compile(rb"%(2e|2f|5c|25)|\\|\.\.", re.IGNORECASE)


def require_allowed(address: str, settings: Settings) -> httpx.URL:
    """The URL, if it has the scheme, host and port of an allowed one, and lies at or below its path."""
    with suppress(httpx.InvalidURL, UnicodeError):
        url = httpx.URL(address)
        if not url.userinfo and not DISGUISED_STEP.search(url.raw_path.partition(b"?")[0]):
            for allowed in map(httpx.URL, settings.webhook_prefixes):
                same_server = (url.scheme, url.host, url.port) == (allowed.scheme, allowed.host, allowed.port)
                if same_server and f"{url.path}/".startswith(f"{allowed.path.rstrip('/')}/"):
                    return url
    detail = "This destination is not allowed. The operator lists the allowed ones in BOOTEVAL_WEBHOOK_URLS."
    raise InputError("webhook_not_allowed", detail, "/webhook")


def calls_for(address: str | None, owner: str, settings: Settings) -> dict[str, str]:
    """The call that a job's `webhook` asks for, if any, as `submit` takes it."""
    if address is None:
        return {}
    require_allowed(address, settings)
    return {"webhook": orjson.dumps({"url": address, "owner": owner}).decode()}
