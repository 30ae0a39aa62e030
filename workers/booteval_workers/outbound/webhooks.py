"""Telling a caller's own server that a job has ended, signed as Standard Webhooks lays down."""

from datetime import UTC, datetime

import httpx
import orjson
from standardwebhooks import Webhook

from booteval.errors import InputError
from booteval_workers.allowed import webhook_url
from booteval_workers.runtime import tracing
from booteval_workers.store import jobs
from booteval_workers.store.calls import Call, GiveUp, TryAgain
from booteval_workers.store.connection import Store

TIMEOUT_SECONDS = 10.0


def deliver(store: Store, call: Call) -> None:
    """Post the job, as `GET /v1/jobs/{id}` would show it."""
    payload = orjson.loads(call.payload)
    try:
        url = webhook_url(payload["url"], store.settings)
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
        **tracing.headers(),
    }
    try:
        # Streamed, so that the answer's body is never read. httpx follows no redirect unless told to.
        with httpx.stream("POST", url, content=body, headers=headers, timeout=TIMEOUT_SECONDS) as answer:
            status = answer.status_code
    except httpx.HTTPError as error:
        raise TryAgain(f"The receiver could not be reached ({type(error).__name__}).") from None
    if not httpx.codes.is_success(status):
        raise (GiveUp if status == httpx.codes.GONE else TryAgain)(f"The receiver answered {status}.")
