"""Accepting a job: check the request and its data, then store it with one write."""

import hashlib
import json
import math
import secrets
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import orjson

from booteval.errors import InputError
from booteval.jobs import kinds
from booteval.jobs.kinds import job_request
from booteval.limits import Limits
from booteval.metrics.registry import stated_metrics
from booteval.schema.datasets import TableSummary
from booteval.schema.job import Delivery
from booteval.schema.kinds import JobRequest
from booteval.tables.addresses import is_url
from booteval.tables.inline import from_python
from booteval.tables.summary import summarize
from booteval.tables.table import INLINE
from booteval_workers import allowed, parsing
from booteval_workers.broker import messages
from booteval_workers.runtime import tracing
from booteval_workers.store import blobs, datasets
from booteval_workers.store.connection import Store, milliseconds
from booteval_workers.store.record import Record

# Planning a job that is larger than these would hold up the process that is kept for short jobs.
SHORT_CELLS = 500_000
SHORT_BYTES = 1_000_000
QUICK_CHECK = 10_000_000
"""The most inline rows times bytes of the other fields: any model, slice or term may cost a pass over the rows."""
_INLINE_DATA: Any = dict.fromkeys(["data", "predictions", "resamples"], True) | {
    "models": {"__all__": {"predictions"}}
}


class Accepted(NamedTuple):
    """A stored job, or the first job of its idempotency key."""

    id: str
    record: Record


class NotQuick(Exception):
    """The job's check belongs in a process whose time and memory are watched. Nothing was stored."""


class _ScoringBegins(Exception):
    """Ends the check of a job's values where planning would start to compute a metric."""


class _CheckingLimits(Limits):
    def before_scoring_rows(self, seconds: float, remedy: str) -> None:
        super().before_scoring_rows(seconds, remedy)
        raise _ScoringBegins


def new_id() -> str:
    """A random id for a job."""
    return f"job_{secrets.token_hex(12)}"


def submit(
    store: Store,
    owner: str,
    body: bytes,
    idempotency_key: str | None = None,
    on_end: Mapping[str, str] | None = None,
    job_id: str | None = None,
    only_if_quick: bool = False,
) -> Accepted:
    """Check the job in the JSON `body`, and queue it.

    `on_end` maps names of `dispatch.HANDLERS` to payloads: each is called once the job has ended.
    With `only_if_quick`, a job whose check may take much time or memory raises `NotQuick`.
    """
    settings, job_id = store.settings, job_id or new_id()
    document = parsing.decode(body, settings)
    identity = {"idempotency": "", "digest": ""}
    if idempotency_key:
        identity["idempotency"] = _digest(f"{owner}:{idempotency_key}".encode())
        identity["digest"] = _digest(_canonical(document))
    try:
        request = job_request(document)
        calls = dict(on_end or {})
        if request.webhook is not None:
            allowed.webhook_url(request.webhook, settings)
            calls["webhook"] = orjson.dumps({"url": request.webhook, "owner": owner}).decode()
        columns, cells = check(store, owner, request, only_if_quick)
    except InputError:
        # A retry gets its first job, even if the dataset has been deleted since.
        if idempotency_key and (earlier := store.run("intake.replay", identity)):
            return Accepted(earlier[0].decode(), Record(*earlier[1:]))
        raise
    record = {
        "kind": request.kind,
        "columns": orjson.dumps(columns).decode(),
        "metadata": orjson.dumps(request.metadata).decode(),
        "request": request.model_dump_json(exclude=_INLINE_DATA),
        "result_ttl": milliseconds(settings.result_ttl_seconds),
        "download_ttl": milliseconds(settings.download_ttl_seconds),
        "trace": tracing.current(),
        "on_end": orjson.dumps(calls).decode(),
        **{f"call:{handler}": Delivery(status="pending", attempts=0).model_dump_json() for handler in calls},
    }
    arguments = {
        **identity,
        "id": job_id,
        "owner": owner,
        "queue": messages.SHORT if cells <= SHORT_CELLS and len(body) <= SHORT_BYTES else messages.LONG,
        "datasets": _uploads(request),
        "record": [item for pair in record.items() for item in pair],
        "max_active": settings.max_active_jobs,
        "max_queued": settings.max_queued_jobs,
    }
    stored = blobs.admit(store, "intake.submit", arguments, f"work:{job_id}", [("request", body)])
    return Accepted(stored[0].decode(), Record(*stored[1:]))


def check(
    store: Store, owner: str, request: JobRequest, only_if_quick: bool = False
) -> tuple[dict[str, list[str]], float]:
    """Refuse what the request, its inline values and its uploads' summaries reveal.

    Returns the columns that a worker must load from each table, and how many cells those hold.
    """
    settings = store.settings
    inline = {} if request.data is None else {INLINE: from_python(request.data, settings)}
    summaries = {dataset: _summary(store, owner, dataset) for dataset in _uploads(request)}
    summaries |= {key: summarize(table) for key, table in inline.items()}
    if urls := list(filter(is_url, request.dataset_ids())):
        # Only a worker reads them, so it checks the columns. In their place it gets the allowed prefixes.
        stated_metrics(request)
        columns = {key: [column.name for column in summary.columns] for key, summary in summaries.items()}
        return columns | {url: allowed.source_prefixes(url, owner, settings) for url in urls}, math.inf
    columns = kinds.check(request, summaries, settings)
    if columns.keys() == inline.keys():
        fields = request.model_dump_json(exclude={"data", "metadata"}, exclude_unset=True)
        if only_if_quick and summaries[INLINE].rows * len(fields) > QUICK_CHECK:
            raise NotQuick
        with suppress(_ScoringBegins):
            kinds.plan(request, inline, _checking_limits(store))
    return columns, sum(summaries[table].rows * len(names) for table, names in columns.items())


@lru_cache(maxsize=1)
def _checking_limits(store: Store) -> Limits:
    return _CheckingLimits(**store.settings.model_dump(include=set(Limits.model_fields)))


def _uploads(request: JobRequest) -> list[str]:
    return [dataset for dataset in request.dataset_ids() if not is_url(dataset)]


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
