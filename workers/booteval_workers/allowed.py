"""Which addresses the operator lets a caller name, as a job's webhook or as its dataset."""

import re
from contextlib import suppress

import httpx

from booteval.errors import InputError
from booteval.tables.addresses import Address
from booteval_workers.runtime.settings import Settings

# What a receiver might decode into a step out of the allowed path.
DISGUISED_STEP = re.compile(rb"%(2e|2f|5c|25)|\\|\.\.", re.IGNORECASE)


def webhook_url(address: str, settings: Settings) -> httpx.URL:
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


def source_prefixes(url: str, owner: str, settings: Settings) -> list[str]:
    """The prefixes that the operator has given the `owner`, if one of them holds the URL."""
    prefixes = [prefix for name, prefix in settings.source_prefixes if name in (None, owner)]
    address = Address.of(url)
    if not any(Address.of(prefix).holds(address) for prefix in prefixes):
        detail = "This place may not be read. The operator lists the allowed ones in BOOTEVAL_SOURCES."
        raise InputError("source_not_allowed", detail, "/dataset")
    return prefixes
