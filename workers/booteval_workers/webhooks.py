"""Telling a caller's own server that a job has ended, signed as Standard Webhooks lays down."""

import re
from contextlib import suppress
from datetime import UTC, datetime

import httpx
import orjson
from standardwebhooks import Webhook

from booteval.errors import InputError
from booteval_workers.settings import Settings
from booteval_workers.store import jobs
from booteval_workers.store.calls import Call, GiveUp, TryAgain
from booteval_workers.store.connection import Store

TIMEOUT_SECONDS = 10.0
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


def deliver(store: Store, call: Call) -> None:
    """Post the job, as `GET /v1/jobs/{id}` would show it."""
    payload = orjson.loads(call.payload)
    try:
        url = require_allowed(payload["url"], store.settings)
        body = jobs.dump(jobs.get(store, payload["owner"], call.job).view(call.job))
    except InputError as error:
        raise GiveUp(error.detail) from None
    now = datetime.now(UTC)
    signer = Webhook(store.settings.webhook_secret.get_secret_value())
    headers = {
        "content-type": "application/json",
        "webhook-id": call.job,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": signer.sign(call.job, now, body),
    }
    try:
        # Streamed, so that the answer's body is never read. httpx follows no redirect unless told to.
        with httpx.stream("POST", url, content=body, headers=headers, timeout=TIMEOUT_SECONDS) as answer:
            status = answer.status_code
    except httpx.HTTPError as error:
        raise TryAgain(f"The receiver could not be reached ({type(error).__name__}).") from None
    if not httpx.codes.is_success(status):
        raise (GiveUp if status == httpx.codes.GONE else TryAgain)(f"The receiver answered {status}.")
