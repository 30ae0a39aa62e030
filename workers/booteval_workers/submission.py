"""Accepting a job: every check that needs no worker, then one write."""

import hashlib
import json
import math
import secrets
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any, NamedTuple

import orjson

from booteval.errors import InputError
from booteval.jobs import kinds
from booteval.jobs.kinds import job_request
from booteval.metrics.registry import stated_metrics
from booteval.schema.datasets import TableSummary
from booteval.schema.job import Delivery
from booteval.schema.kinds import JobRequest
from booteval.tables.addresses import is_url
from booteval.tables.inline import from_python
from booteval.tables.summary import summarize
from booteval.tables.table import INLINE
from booteval_workers import destinations, parsing, places
from booteval_workers.runtime import tracing
from booteval_workers.runtime.settings import Settings
from booteval_workers.store import blobs, datasets, messages
from booteval_workers.store.connection import Store, milliseconds
from booteval_workers.store.record import Record

# Planning a job that is larger than these would hold up the process that is kept for short jobs.
SHORT_CELLS = 500_000
SHORT_BYTES = 1_000_000
UNCHECKED_BYTES = 65_536
_INLINE_DATA: Any = dict.fromkeys(["data", "predictions", "resamples"], True) | {
    "models": {"__all__": {"predictions"}}
}


class Accepted(NamedTuple):
    """A stored job, or the first job of its idempotency key."""

    id: str
    record: Record
    confirm: Callable[[], None] | None = None
    """Checks the inline values and, if they are refused, takes the job back and raises."""


def new_id() -> str:
    """For a job."""
    return f"job_{secrets.token_hex(12)}"


def submit(
    store: Store,
    owner: str,
    body: bytes,
    idempotency_key: str | None = None,
    on_end: Mapping[str, str] | None = None,
) -> tuple[str, Record]:
    """Queue the job in the JSON `body`. Returns its id and record, or those of the key's first job.

    `on_end` maps names of `dispatch.HANDLERS` to payloads: each is called once the job has ended.
    """
    job_id, record, confirm = accept(store, owner, body, new_id(), idempotency_key, on_end)
    if confirm:
        confirm()
    return job_id, record


def accept(
    store: Store,
    owner: str,
    body: bytes,
    job_id: str,
    idempotency_key: str | None = None,
    on_end: Mapping[str, str] | None = None,
    awaited: bool = False,
) -> Accepted:
    """All of `submit` but the checks that a job which has succeeded meanwhile does not need.

    Those are of its inline values and, for a small job that is `awaited`, of its inline columns too.
    """
    settings = store.settings
    document = parsing.decode(body, settings)
    identity = {"idempotency": "", "digest": ""}
    if idempotency_key:
        identity["idempotency"] = _digest(f"{owner}:{idempotency_key}".encode())
        identity["digest"] = _digest(_canonical(document))
    try:
        request = job_request(document)
        calls = {**(on_end or {}), **destinations.calls_for(request.webhook, owner, settings)}
        if awaited and not calls and len(body) <= UNCHECKED_BYTES and _is_all_inline(request):
            record = _record(request, {INLINE: None}, messages.SHORT, settings)
            check_values: Callable[[], object] | None = partial(_check_all, store, request)
        else:
            record, check_values = _check(store, owner, request)
    except InputError:
        # A retry gets its first job, even if the dataset has been deleted since.
        if idempotency_key and (earlier := store.run("intake.replay", identity)):
            return Accepted(earlier[0].decode(), Record(*earlier[1:]))
        raise
    if len(body) > SHORT_BYTES:
        record["lane"] = messages.LONG
    if trace := tracing.current():
        record["trace"] = trace
    record["on_end"] = orjson.dumps(calls).decode()
    for handler in calls:
        record[f"call:{handler}"] = Delivery(status="pending", attempts=0).model_dump_json()
    arguments = {
        **identity,
        "id": job_id,
        "owner": owner,
        "datasets": _uploads(request),
        "record": [item for pair in record.items() for item in pair],
        "max_active": settings.max_active_jobs,
        "max_queued": settings.max_queued_jobs,
    }
    # Checking values takes as long as a small job, so a worker starts meanwhile, and a job that fails the
    # check is taken back. A call that has gone out cannot be, so a job with calls is checked first.
    if calls and check_values:
        check_values()
    stored = blobs.admit(store, "intake.submit", arguments, f"work:{job_id}", [("request", body)])
    confirm = partial(_confirm, store, job_id, check_values) if check_values and not calls else None
    return Accepted(stored[0].decode(), Record(*stored[1:]), confirm)


def _confirm(store: Store, job_id: str, check_values: Callable[[], object]) -> None:
    try:
        check_values()
    except Exception:
        store.run("intake.retract", {"id": job_id})
        raise


def rehearse(store: Store, body: bytes) -> None:
    """Check a job, and store nothing."""
    _check_all(store, job_request(parsing.decode(body, store.settings)))


def _is_all_inline(request: JobRequest) -> bool:
    return request.data is not None and not request.dataset_ids()


def _check_all(store: Store, request: JobRequest) -> None:
    _, check_values = _check(store, "", request)
    if check_values:
        check_values()


def _check(
    store: Store, owner: str, request: JobRequest
) -> tuple[dict[str, object], Callable[[], object] | None]:
    """Check the tables' summaries. Gives the job's fields, and the check of its values if all are inline."""
    settings = store.settings
    summaries = {dataset: _summary(store, owner, dataset) for dataset in _uploads(request)}
    inline = {} if request.data is None else {INLINE: from_python(request.data, settings)}
    summaries |= {key: summarize(table) for key, table in inline.items()}
    if urls := list(filter(is_url, request.dataset_ids())):
        # Only a worker reads them, so it checks the columns. In their place it gets the allowed prefixes.
        stated_metrics(request)
        columns = {key: [column.name for column in summary.columns] for key, summary in summaries.items()}
        columns |= {url: places.require_listed(url, owner, settings) for url in urls}
        cells = math.inf
    else:
        columns = kinds.check(request, summaries, settings)
        cells = sum(summaries[table].rows * len(names) for table, names in columns.items())
    record = _record(request, columns, messages.SHORT if cells <= SHORT_CELLS else messages.LONG, settings)
    return record, (
        lambda: kinds.plan(request, inline, settings)
    ) if columns.keys() == inline.keys() else None


def _uploads(request: JobRequest) -> list[str]:
    return [dataset for dataset in request.dataset_ids() if not is_url(dataset)]


def _record(
    request: JobRequest, columns: Mapping[str, list[str] | None], queue: str, settings: Settings
) -> dict[str, object]:
    """A table without `columns` is for the worker to check."""
    return {
        "kind": request.kind,
        "lane": queue,
        "columns": orjson.dumps(columns).decode(),
        "metadata": orjson.dumps(request.metadata).decode(),
        "request": request.model_dump_json(exclude=_INLINE_DATA),
        "result_ttl": milliseconds(settings.result_ttl_seconds),
        "download_ttl": milliseconds(settings.download_ttl_seconds),
    }


def _canonical(document: object) -> bytes:
    try:
        return orjson.dumps(document, option=orjson.OPT_SORT_KEYS)
    except orjson.JSONEncodeError:  # an integer beyond 64 bits
        return json.dumps(document, sort_keys=True).encode()


def _digest(text: bytes) -> str:
    return hashlib.sha256(text).hexdigest()


@lru_cache(maxsize=32)
def _summary(store: Store, owner: str, dataset_id: str) -> TableSummary:
    """A summary never changes, and the script that stores the job checks that the dataset is still there."""
    return datasets.get(store, owner, dataset_id)
