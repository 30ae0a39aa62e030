"""Accepting a job: every check that needs no worker, then one write."""

import hashlib
import json
import secrets
from collections.abc import Mapping
from functools import lru_cache

import orjson

from booteval import jobs
from booteval.errors import InputError
from booteval.jobs import JobRequest
from booteval.schema.datasets import TableSummary
from booteval.schema.job import Delivery
from booteval.tables.inline import from_python
from booteval.tables.summary import summarize
from booteval.tables.table import INLINE
from booteval_workers import parsing, webhooks
from booteval_workers.store import blobs, datasets, wake
from booteval_workers.store.connection import Store, milliseconds
from booteval_workers.store.jobs import FIELDS, Record

SHORT_CELLS = 500_000
"""Planning a job on more cells than this would hold up the process that is kept for short jobs."""
REHEARSALS = (
    b'{"data": {"y_true": [0, 1], "y_score": [0.2, 0.7]}}',
    b'{"kind": "out_of_bag", "data": {"x": [1, 2, 3, 4, 5, 6], "y": [0, 1, 0, 1, 1, 0]}, "target": "y",'
    b' "estimator": {"type": "LogisticRegression"}}',
)


def submit(
    store: Store,
    owner: str,
    body: bytes,
    idempotency_key: str | None = None,
    on_end: Mapping[str, str] | None = None,
) -> tuple[str, Record]:
    """Queue the job in the JSON `body`. Returns its id and record, or those of the key's first job.

    `on_end` maps names of `calls.HANDLERS` to payloads: each is called once the job has ended.
    """
    settings = store.settings
    document = parsing.decode(body, settings)
    identity: dict[str, object] = {"idempotency": "", "digest": "", "show": FIELDS}
    if idempotency_key:
        identity["idempotency"] = _digest(f"{owner}:{idempotency_key}")
        identity["digest"] = _digest(json.dumps(document, sort_keys=True))
    try:
        request = parsing.job_request(document)
        if request.webhook is not None:
            webhooks.require_allowed(request.webhook, settings)
        columns, cells = _check(store, owner, request)
    except InputError:
        # A retry gets its first job, even if the dataset has been deleted since.
        if idempotency_key and (earlier := store.run("intake.replay", identity)):
            return earlier[0].decode(), Record(*earlier[1:])
        raise

    record = {
        "kind": request.kind,
        "lane": wake.SHORT if cells <= SHORT_CELLS else wake.LONG,
        "columns": orjson.dumps(columns).decode(),
        "metadata": orjson.dumps(request.metadata).decode(),
        "result_ttl": milliseconds(settings.result_ttl_seconds),
        "download_ttl": milliseconds(settings.download_ttl_seconds),
    }
    calls = dict(on_end or {})
    if request.webhook is not None:
        calls["webhook"] = orjson.dumps({"url": request.webhook, "owner": owner}).decode()
        record["call:webhook"] = Delivery(status="pending", attempts=0).model_dump_json()
    record["on_end"] = orjson.dumps(calls).decode()
    job_id = f"job_{secrets.token_hex(12)}"
    arguments = {
        **identity,
        "id": job_id,
        "owner": owner,
        "datasets": jobs.dataset_ids(request),
        "record": [item for pair in record.items() for item in pair],
        "max_active": settings.max_active_jobs,
        "max_queued": settings.max_queued_jobs,
    }
    stored = blobs.admit(store, "intake.submit", arguments, f"work:{job_id}", [("request", body)])
    return stored[0].decode(), Record(*stored[1:])


def rehearse(store: Store) -> None:
    """Load what the first submission would otherwise wait for."""
    for body in REHEARSALS:
        _check(store, "", parsing.job_request(parsing.decode(body, store.settings)))


def _check(store: Store, owner: str, request: JobRequest) -> tuple[dict[str, list[str]], int]:
    """The columns that the job reads from each table, and how many cells those hold."""
    summaries = {dataset: _summary(store, owner, dataset) for dataset in jobs.dataset_ids(request)}
    inline = None if request.data is None else from_python(request.data, store.settings)
    if inline:
        summaries[INLINE] = summarize(inline)
    columns = jobs.check(request, summaries, store.settings)
    if inline and len(summaries) == 1:
        # All its data is at hand, so whatever is wrong with it is refused now.
        jobs.plan(request, {INLINE: inline}, store.settings)
    return columns, sum(summaries[table].rows * len(names) for table, names in columns.items())


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


@lru_cache(maxsize=32)
def _summary(store: Store, owner: str, dataset_id: str) -> TableSummary:
    """A summary never changes, and the script that stores the job checks that the dataset is still there."""
    return datasets.get(store, owner, dataset_id)
