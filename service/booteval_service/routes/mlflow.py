"""Events from the MLflow Model Registry."""

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field
from standardwebhooks import Webhook, WebhookVerificationError

from booteval.errors import InputError
from booteval.schema.job import MlflowEvent
from booteval.schema.validation import validate
from booteval_service import bodies, openapi
from booteval_service.access import MLFLOW_EVENTS
from booteval_service.backend import context
from booteval_workers import parsing
from booteval_workers.outbound.mlflow import handlers

router = APIRouter(tags=["integrations"])

SIGNED = {
    "webhook-id": "X-MLflow-Delivery-Id",
    "webhook-timestamp": "X-MLflow-Timestamp",
    "webhook-signature": "X-MLflow-Signature",
}


class _Version(BaseModel):
    name: str = Field(max_length=256)
    version: int


@router.post(
    MLFLOW_EVENTS,
    status_code=204,
    responses=openapi.errors(*openapi.BODY_ERRORS, 401, 404, 503),
    openapi_extra={
        **openapi.json_body(MlflowEvent, examples={}),
        "parameters": [openapi.header(name, "Set by MLflow.") for name in SIGNED.values()],
        "security": [],
    },
)
async def receive_mlflow_event(request: Request) -> None:
    """Queue the evaluation of a new model version. The signature takes the place of an API key."""
    backend, _ = context(request)
    secret = backend.settings.mlflow_webhook_secret.get_secret_value()
    if not secret:
        detail = "The operator has not set BOOTEVAL_MLFLOW_WEBHOOK_SECRET."
        raise InputError("mlflow_not_configured", detail, status=404)
    body = await bodies.read(request)
    try:
        Webhook(secret.encode()).verify(
            body, {ours: request.headers.get(theirs, "") for ours, theirs in SIGNED.items()}
        )
    except (WebhookVerificationError, ValueError):
        raise InputError(
            "unauthorized", "The signature is wrong, or over five minutes old.", status=401
        ) from None
    event = validate(MlflowEvent, parsing.decode(body, backend.settings))
    if (event.entity, event.action) == ("model_version", "created"):
        version = validate(_Version, event.data)
        await backend.call(handlers.queue, version.name, str(version.version), event.workspace)
