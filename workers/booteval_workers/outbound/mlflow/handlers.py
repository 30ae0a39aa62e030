"""The service's part: from an event to a job, and from the job's end back to MLflow.

Each handler may run more than once, and looks at the version's tags to see what is left to do.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

import orjson

from booteval.api.results import PredictionsResult
from booteval.errors import InputError
from booteval_workers import submission
from booteval_workers.outbound.mlflow import evaluation, outcome
from booteval_workers.outbound.mlflow.registry import (
    TRANSIENT_ERRORS,
    Registry,
    as_input_error,
    has_foreign_tags,
    is_gone,
    is_settled,
    tag,
)
from booteval_workers.store import calls, datasets, jobs
from booteval_workers.store.calls import Call, GiveUp, TryAgain
from booteval_workers.store.connection import Store, is_outage
from booteval_workers.store.record import Record

if TYPE_CHECKING:
    from mlflow.entities.model_registry import ModelVersion

SWEPT_SECONDS = 86_400.0
QUIET_ATTEMPTS = 3
"""An event can come before the artifacts, so a transient error is shown only after so many retries."""
_RETRIED_STATUSES = (413, 429, 503)


def queue(store: Store, name: str, number: str, workspace: str | None = None) -> None:
    """Have a version evaluated, unless it has been."""
    payload = orjson.dumps([name, number, *filter(None, [workspace])]).decode()
    calls.schedule(store, "mlflow", payload.encode().hex(), payload)


def sweep(store: Store, _: Call) -> None:
    """Catch up on recent versions whose event was lost."""
    with _outcomes():
        registry = Registry(store.settings)
        for workspace in registry.workspaces():
            with registry.inside(workspace):
                for version in registry.recent_versions(SWEPT_SECONDS):
                    if not is_settled(version):
                        queue(store, version.name, str(version.version), workspace)


def advance(store: Store, call: Call) -> None:
    """Take a version one step on: start its job, wait for it, or publish its result."""
    name, number, *workspace = orjson.loads(call.payload)
    with _outcomes():
        registry = Registry(store.settings)
        with registry.inside(next(iter(workspace), None)):
            version = registry.version(name, number)
            if is_settled(version):
                return
            reopened = not tag(version, "verdict") and (
                tag(version, "compared_with") or tag(version, "error")
            )
            if has_foreign_tags(version) or (reopened and not call.job):
                version = registry.clear_tags(version)
            try:
                _step(store, registry, version, call)
            except Exception as fault:
                if is_outage(fault):
                    raise
                error = as_input_error(fault)
                if error.status in _RETRIED_STATUSES:
                    raise TryAgain(error.detail) from None
                transient = error.code in TRANSIENT_ERRORS
                if transient and call.attempts < QUIET_ATTEMPTS and not tag(version, "verdict"):
                    registry.set_tags(version, detail=f"Waiting. {error.detail}")
                else:
                    outcome.report_error(registry, version, error)
                if transient:
                    raise TryAgain(error.detail) from None


def _step(store: Store, registry: Registry, version: "ModelVersion", call: Call) -> None:
    job_id = call.job or tag(version, "job") or ""
    record = _job(store, job_id)
    if record and not record.finished:
        return
    if record and not record.result:
        detail = orjson.loads(record.error)["detail"] if record.error else "The job was canceled."
        request = orjson.loads(store.read(f"job:{job_id}", "request")[0] or "{}")
        ids = {name: model["dataset"] for name, model in request.get("models", {}).items()}
        raise InputError("job_failed", _with_versions(detail, ids, orjson.loads(record.metadata)))
    if record and record.result:
        result = PredictionsResult.model_validate_json(record.result_json())
        if outcome.conclude(registry, version, result, orjson.loads(record.metadata)):
            return
    job = evaluation.prepare(registry, version)
    if len(address := orjson.loads(call.payload)) > 2:
        job.request.metadata["mlflow_workspace"] = address[2]
    if tag(version, "error"):
        registry.clear_tags(version)
    registry.set_tags(version, job=_submit(store, job, call.payload))


def _job(store: Store, job_id: str) -> Record | None:
    with suppress(InputError):
        return jobs.get(store, store.settings.mlflow_owner, job_id) if job_id else None
    return None


def _submit(store: Store, job: evaluation.VersionJob, payload: str) -> str:
    owner, request, ids = store.settings.mlflow_owner, job.request, {}
    try:
        for name, table in job.tables.items():
            ids[name] = datasets.add(store, owner, table).id
        for holder in (request, *(request.models or {}).values()):
            holder.dataset = ids[holder.dataset or ""]
        body = request.model_dump_json(exclude_unset=True).encode()
        return submission.submit(store, owner, body, on_end={"mlflow": payload}).id
    except InputError as error:
        detail = _with_versions(error.detail, ids, request.metadata)
        raise InputError(error.code, detail, status=error.status) from None
    finally:
        for dataset in ids.values():  # the job keeps them until it ends
            datasets.delete(store, owner, dataset)


def _with_versions(detail: str, dataset_ids: Mapping[str, str], metadata: Mapping[str, str]) -> str:
    """A message with the versions in place of their uploads' ids, which mean nothing in MLflow."""
    for name, dataset_id in dataset_ids.items():
        detail = detail.replace(dataset_id, evaluation.file_names(metadata)[name])
    return detail


@contextmanager
def _outcomes() -> Iterator[None]:
    """Give up where MLflow is not set up, or the version is gone. Any other fault is tried again."""
    try:
        yield
    except InputError as error:
        raise GiveUp(error.detail) from None
    except Exception as error:
        if is_gone(error):
            raise GiveUp("MLflow no longer has this version.") from None
        raise
