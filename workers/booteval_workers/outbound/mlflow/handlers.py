"""The service's part: from an event to a job, and from the job's end back to MLflow.

Each handler may run more than once, and looks at the version's tags to see what is left to do.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import orjson

from booteval.api.results import PredictionsResult
from booteval.errors import InputError
from booteval_workers import submission
from booteval_workers.outbound.mlflow import evaluation
from booteval_workers.outbound.mlflow.registry import NotLogged, Registry, tag
from booteval_workers.store import calls, datasets, jobs
from booteval_workers.store.calls import Call, GiveUp, TryAgain
from booteval_workers.store.connection import Store
from booteval_workers.store.record import Record

SWEPT_SECONDS = 86_400.0
_RETRIED_STATUSES = (413, 429, 503)


def queue(store: Store, name: str, number: str) -> None:
    """Have a version evaluated, unless it has been."""
    payload = orjson.dumps([name, number]).decode()
    calls.schedule(store, "mlflow", payload.encode().hex(), payload)


def sweep(store: Store, _: Call) -> None:
    """Catch up on recent versions whose event was lost."""
    with _outcomes():
        for version in Registry(store.settings).recent_versions(SWEPT_SECONDS):
            if not tag(version, "verdict"):
                queue(store, version.name, str(version.version))


def advance(store: Store, call: Call) -> None:
    """Take a version one step on: start its job, wait for it, or publish its result."""
    with _outcomes():
        registry = Registry(store.settings)
        version = registry.version(*orjson.loads(call.payload))
        if tag(version, "verdict"):
            return
        try:
            record = _job(store, call.job or tag(version, "job"))
            if record and not record.finished:
                return
            if record and not record.result:
                detail = orjson.loads(record.error)["detail"] if record.error else "The job was canceled."
                raise InputError("job_failed", detail)
            if record and record.result:
                result = PredictionsResult.model_validate_json(record.result_json())
                if evaluation.conclude(registry, version, result, orjson.loads(record.metadata)):
                    return
            registry.set_tags(
                version, job=_submit(store, evaluation.prepare(registry, version), call.payload)
            )
        except InputError as error:
            if isinstance(error, NotLogged) or error.status in _RETRIED_STATUSES:
                raise TryAgain(error.detail) from None
            evaluation.report_error(registry, version, error)


def _job(store: Store, job_id: str | None) -> Record | None:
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
        return submission.submit(store, owner, body, on_end={"mlflow": payload})[0]
    finally:
        for dataset in ids.values():  # the job keeps them until it ends
            datasets.delete(store, owner, dataset)


@contextmanager
def _outcomes() -> Iterator[None]:
    """Give up where MLflow is not set up, or the version is gone. Any other fault is tried again."""
    try:
        yield
    except InputError as error:
        raise GiveUp(error.detail) from None
    except Exception as error:
        if getattr(error, "error_code", None) == "RESOURCE_DOES_NOT_EXIST":
            raise GiveUp("MLflow no longer has this version or its run.") from None
        raise
